# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Why a filter turns a pod away from a node."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .cluster import NodeInfo


class Reason(NamedTuple):
    text: str  # the scheduler's own words
    detail: str
    remedy: str
    by_design: bool = False  # the workload asked to be kept apart from itself


Reasons = tuple[Reason, ...]
Check = Callable[[NodeInfo], Reasons]
