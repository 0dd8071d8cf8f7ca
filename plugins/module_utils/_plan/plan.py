# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A whole upgrade: which nodes are due, and in which waves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._health.kubelet_config import Change, setting_changes
from .._model.annotations import Finished
from .._model.cluster import Cluster
from .._model.control_plane import lagging_api_server
from .._model.finding import Finding
from .._model.node import Node
from .._model.policy import Policy
from .._model.raw import Json, timestamp
from .._model.version import Version, version_in
from .kubespray.outlook import Outlook
from .readiness.facts import Row
from .waves import Wave

RESUME_WITHIN = 3 * 86400
RESUME_PAUSED_WITHIN = 30 * 86400


class NotDue(NamedTuple):
    code: str  # drained, version, settings, finished or needless
    reason: str


NEEDS_NOTHING = NotDue("needless", "it has nothing to install and needs no reboot")


@dataclass
class Plan:
    target: Version | None
    changes: dict[str, list[Change]]  # for every node that is due
    skipped: dict[str, NotDue]
    control_plane: set[str]
    waves: list[Wave]
    findings: list[Finding]
    readiness: list[Row]
    seconds: float  # an estimate
    kubespray: Outlook = field(default_factory=Outlook)
    cluster_uid: str = ""  # that of the namespace kube-system, which is the same by every address
    other_nodes: Sequence[str] = ()  # those that it was not asked about, as under --limit
    longest_waits: float = 0  # what Jobs and long grace periods can add to the estimate
    moves_to_rebalance: int = 0
    notes: Sequence[str] = ()  # on how the waves were chosen


@dataclass(frozen=True)
class Resumption:
    """Which finished marks count: those of this roll and this work that have not lapsed."""

    roll: str = ""
    digest: str = ""
    now: float = 0
    within: float | None = None  # None: the default for the mark

    def accepts(self, mark: Finished) -> bool:
        """Says whether the mark is recent and of the same work. A missing digest or time is not held against it."""
        is_same_work = mark.roll == self.roll and (mark.digest == self.digest or not (mark.digest and self.digest))
        default = RESUME_PAUSED_WITHIN if mark.paused else RESUME_WITHIN
        return is_same_work and (not mark.at or mark.at >= self.now - (default if self.within is None else self.within))


@dataclass(frozen=True)
class Goal:
    """What makes a node up to date."""

    version: Version | None = None
    settings: Json = field(default_factory=dict)
    resumption: Resumption = Resumption()
    outdated: set[str] = field(default_factory=set)  # the nodes whose finished marks no longer count
    skips_matching: bool = True  # the version and the settings suffice, with no finished mark
    is_least: bool = False  # a newer version meets it too


def due_nodes(
    cluster: Cluster, names: Sequence[str], goal: Goal, live_settings: Mapping[str, Json | str], policy: Policy
) -> tuple[dict[str, list[Change]], dict[str, NotDue]]:
    """Returns the changes of the nodes that are due, and the reasons of those that are not."""
    changes, skipped = {}, {}
    for name in names:
        node = cluster.nodes[name]
        wanted = _changes(cluster, name, goal, live_settings.get(name))
        if node.cordon and node.cordon.manual and not policy.on(name).adopt_cordon:
            reason = f"taken out with safe_drain at {node.cordon.at}, and stays cordoned until you return it"
            skipped[name] = NotDue("drained", reason)
        elif goal.is_least and _is_past(node, goal, wanted):
            skipped[name] = NotDue("version", f"already at {goal.version} or later")
        elif node.cordon or wanted:  # what a roll cordoned has yet to be verified and returned, whatever it reports
            changes[name] = wanted
        elif goal.settings and goal.skips_matching:
            skipped[name] = NotDue("settings", "already as wanted")
        elif goal.version and goal.skips_matching:
            skipped[name] = NotDue("version", f"already at {goal.version}")
        elif node.finished and name not in goal.outdated and goal.resumption.accepts(node.finished):
            skipped[name] = finished_earlier(node.finished)
        else:
            changes[name] = []
    return changes, skipped


def finished_earlier(mark: Finished) -> NotDue:
    when = f" on {timestamp(mark.at)[:10]}" if mark.at else ""
    return NotDue("finished", f"finished by an earlier run of this roll{when}")


def _is_past(node: Node, goal: Goal, wanted: Sequence[Change]) -> bool:
    """Says whether the node is at the goal's version or later.

    A cordoned node is so only if it had the version before its cordon: then the work was for a later one.
    """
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
    """Returns the waves' findings. A pod that moves twice has the same problem twice, and only the first is kept."""
    first: dict[tuple[str, ...], Finding] = {}
    for finding in (finding for wave in waves for finding in wave.findings):
        subject = (finding.code, finding.severity, finding.kind, finding.namespace, finding.name, finding.workload)
        first.setdefault((*subject, finding.message.replace(finding.node, "")), finding)
    return list(first.values())
