"""A whole upgrade: which nodes are due, and in which waves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._health.kubelet_config import Change, setting_changes
from .._model.cluster import Cluster
from .._model.finding import Finding
from .._model.raw import Json
from .._model.version import Version, version_in
from .waves import Wave


@dataclass
class Plan:
    target: Version | None
    changes: dict[str, list[Change]]  # for every node that is due
    skipped: dict[str, str]  # and why
    control_plane: set[str]
    waves: list[Wave]
    findings: list[Finding]


def due_nodes(
    cluster: Cluster,
    names: Sequence[str],
    target: Version | None,
    settings: Json,
    live_settings: Mapping[str, Json | str],
    roll: str,
) -> tuple[dict[str, list[Change]], dict[str, str]]:
    """The changes of the nodes that are due, and the reasons of those that are not."""
    changes, skipped = {}, {}
    for name in sorted(names):
        node, live = cluster.nodes[name], live_settings.get(name)
        wanted = []
        if target and version_in(node.kubelet_version) != target:
            wanted.append(Change("kubelet", node.kubelet_version, str(target)))
        if isinstance(live, dict):
            wanted += setting_changes(live, settings)
        elif settings:
            wanted += [change._replace(old="(unknown)") for change in setting_changes({}, settings)] or [
                Change("kubelet settings", "(unknown)", "as wanted")
            ]
        # A node that we cordoned has yet to be verified and returned, whatever it reports.
        if node.cordon or wanted:
            changes[name] = wanted
        elif target or settings:
            skipped[name] = f"already at {target}" if not settings else "already as wanted"
        elif roll and node.finished and node.finished.roll == roll:
            skipped[name] = "finished by an earlier run of this roll"
        else:
            changes[name] = []
    return changes, skipped
