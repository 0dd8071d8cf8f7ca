"""What probes of the API server and the kubelets report."""

from __future__ import annotations

from typing import NamedTuple


class Readiness(NamedTuple):
    failing: tuple[str, ...]  # the names of the /readyz checks that fail


class Disk(NamedTuple):
    name: str
    available: int
    capacity: int


class ApiInUse(NamedTuple):
    group: str
    version: str
    resource: str
    removed_in: str
