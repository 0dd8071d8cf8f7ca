# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""KubeVirt's VirtualMachineInstances. Their pods do not show whether an eviction migrates them."""

from __future__ import annotations

from typing import NamedTuple

from .raw import Json, condition, dig


class VirtualMachine(NamedTuple):
    eviction_strategy: str
    why_not_migratable: str


def parse_virtual_machine(raw: Json) -> VirtualMachine:
    migratable = condition(raw, "LiveMigratable")
    reason = "" if migratable.get("status") == "True" else migratable.get("message") or "it is not LiveMigratable"
    return VirtualMachine(dig(raw, "spec", "evictionStrategy") or "", reason)
