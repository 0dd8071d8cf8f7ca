# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A whole upgrade: which nodes are due, and in which waves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._health.kubelet_config import Change, setting_changes
from .._model.annotations import Finished
from .._model.cluster import Cluster
from .._model.control_plane import lagging_api_server
from .._model.finding import Finding
from .._model.node import Node
from .._model.policy import Policy
from .._model.raw import Json, timestamp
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


@dataclass(frozen=True)
class Goal:
    """What makes a node up to date."""

    version: Version | None = None
    settings: Json = field(default_factory=dict)
    # With neither of those, a finished mark of this roll and this task file that is no older than `not_before`.
    roll: str = ""
    digest: str = ""
    not_before: float = 0
    is_least: bool = False  # a newer version meets it too

    def accepts(self, mark: Finished) -> bool:
        """A mark of release 0.1.0 has no digest, and in a snapshot no time either."""
        is_same_work = mark.roll == self.roll and (mark.digest == self.digest or not (mark.digest and self.digest))
        return is_same_work and (not mark.at or mark.at >= self.not_before)


def due_nodes(
    cluster: Cluster, names: Sequence[str], goal: Goal, live_settings: Mapping[str, Json | str], policy: Policy
) -> tuple[dict[str, list[Change]], dict[str, str]]:
    """The changes of the nodes that are due, and the reasons of those that are not."""
    changes, skipped = {}, {}
    for name in sorted(names):
        node = cluster.nodes[name]
        wanted = _changes(cluster, name, goal, live_settings.get(name))
        if node.cordon and node.cordon.manual and not policy.on(name).adopt_cordon:
            skipped[name] = f"taken out with safe_drain at {node.cordon.at}, and stays cordoned until you return it"
        elif goal.is_least and _is_past(node, goal, wanted):
            skipped[name] = f"already at {goal.version} or later"
        elif node.cordon or wanted:  # what a roll cordoned has yet to be verified and returned, whatever it reports
            changes[name] = wanted
        elif goal.settings:
            skipped[name] = "already as wanted"
        elif goal.version:
            skipped[name] = f"already at {goal.version}"
        elif node.finished and goal.accepts(node.finished):
            when = f" on {timestamp(node.finished.at)[:10]}" if node.finished.at else ""
            skipped[name] = f"finished by an earlier run of this roll{when}"
        else:
            changes[name] = []
    return changes, skipped


def _is_past(node: Node, goal: Goal, wanted: Sequence[Change]) -> bool:
    """A cordoned node is past the version if it had it before its cordon: then the work was for a later one."""
    reported = node.cordon.kubelet_version if node.cordon else node.kubelet_version
    live = version_in(reported)
    if goal.version is None or live is None or any(change.setting == "kube-apiserver" for change in wanted):
        return False
    return goal.version.is_met_by(reported) or goal.version.is_passed_by(live)


def _changes(cluster: Cluster, name: str, goal: Goal, live_settings: Json | str | None) -> list[Change]:
    changes = []
    kubelet = cluster.nodes[name].kubelet_version
    if goal.version and not goal.version.is_met_by(kubelet):
        changes.append(Change("kubelet", kubelet, str(goal.version)))
    elif goal.version and (server := lagging_api_server(cluster, name, goal.version)):
        changes.append(Change("kube-apiserver", str(server), str(goal.version)))
    if isinstance(live_settings, dict):
        changes += setting_changes(live_settings, goal.settings)
    elif goal.settings:
        unread = [change._replace(old="(unknown)") for change in setting_changes({}, goal.settings)]
        changes += unread or [Change("kubelet settings", "(unknown)", "as wanted")]
    return changes


def findings_of_waves(waves: Sequence[Wave]) -> list[Finding]:
    """A pod that moves twice has the same problem twice, and only the first is kept."""
    first: dict[tuple[str, ...], Finding] = {}
    for finding in (finding for wave in waves for finding in wave.findings):
        subject = (finding.code, finding.severity, finding.kind, finding.namespace, finding.name, finding.workload)
        first.setdefault((*subject, finding.message.replace(finding.node, "")), finding)
    return list(first.values())
