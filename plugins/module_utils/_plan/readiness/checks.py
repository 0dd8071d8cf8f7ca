# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether the cluster will still work at the wanted version."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from . import add_ons, certificates, etcd_space, helm, removed_apis
from .facts import NOT_CHECKED, Facts, Row

READINESS_CHECKS: list[Callable[[Facts], Iterable[Row]]] = [
    add_ons.add_ons_supported,
    removed_apis.no_removed_api_called,
    helm.helm_releases_fit,
    certificates.certificates_last,
    etcd_space.etcd_has_space,
]


def readiness_of(facts: Facts) -> list[Row]:
    """Returns the rows of all the readiness checks. What was not checked comes last."""
    rows = (row for check in READINESS_CHECKS for row in check(facts))
    return sorted(rows, key=lambda row: row.state == NOT_CHECKED)
