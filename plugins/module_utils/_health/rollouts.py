# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The rollouts that are a roll's doing: those whose template changed during work that can change any workload.

That is the work on a node of the control plane, where kubeadm and kubespray apply the add-ons, and kubespray's plays.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .._model.annotations import RollRecord
from .._model.cluster import Cluster
from .._model.finding import BLOCKER, Finding, blockers
from .._model.pod import CRITICAL_PRIORITY, Pod
from .._model.workload import Workload
from .starting import is_failing

_KUBE_PROXY = "DaemonSet kube-system/kube-proxy"  # Kubespray restarts it during the work on a worker.


@dataclass
class Rollouts:
    templates: dict[str, str] | None = None  # by workload, its template's digest at the last look
    ours: set[str] = field(default_factory=set)  # until they are complete, or someone else changes them again
    awaited: set[str] = field(default_factory=set)  # those of ours that no check has given up waiting for

    def note(self, cluster: Cluster, home_record: RollRecord | None = None, *, follows_work: bool) -> None:
        """Notes which templates have changed since the last look, and which rollouts are complete."""
        workloads = {item.key: item for item in cluster.workloads.values() if item.pod_template_digest}
        earlier, self.templates = self.templates, {key: item.pod_template_digest for key, item in workloads.items()}
        if earlier is None:
            started = left_by_earlier_run(cluster, home_record)
        else:
            changed = {key for key, digest in self.templates.items() if earlier.get(key) != digest}
            self.ours -= changed
            started = changed if follows_work else changed & {_KUBE_PROXY}
        self.ours = {key for key in self.ours | started if key in workloads and _is_unfinished(cluster, workloads[key])}
        self.awaited = (self.awaited | started) & self.ours


def left_by_earlier_run(cluster: Cluster, home_record: RollRecord | None) -> set[str]:
    """Finds the rollouts with a new pod that is down, since such work began and no check has passed after it."""
    records = [node.roll for node in cluster.nodes.values() if node.control_plane]
    since = min((record.since for record in (*records, home_record) if record), default="")
    if not since:
        return set()
    down = (pod for pod in cluster.pods.values() if not pod.ready and pod.created >= since)
    return {workload.key for workload in map(cluster.workload_of, down) if workload.rolling_out}


def counts_against_its_rollout(pod: Pod) -> bool:
    """Says whether a pod that is down is a failure. An application's may just be slow, while its old pods serve."""
    return is_failing(pod) or pod.daemon or pod.spec.priority >= CRITICAL_PRIORITY


class RolloutProgress:
    """How far the awaited rollouts have come, over the looks of one check."""

    def __init__(self, rollouts: Rollouts) -> None:
        self._rollouts = rollouts
        self._fewest: dict[str, int] = {}  # by workload, the fewest outdated pods so far

    def unfinished(self, cluster: Cluster) -> list[Finding]:
        """Gives a blocker for each rollout that is under way, since its harm may be yet to come."""
        return [
            Finding("workload_degraded", BLOCKER, w.kind, w.namespace, w.name, f"{w.key} is being rolled out.")
            for w in self._awaited(cluster)
            if w.rolling_out and not (w.paused or w.partition)
        ]

    def has_advanced(self, cluster: Cluster, findings: Iterable[Finding]) -> bool:
        """Says whether a rollout has come further than ever. That counts for nothing while one of their pods fails."""
        blocking = {(finding.workload, finding.node) for finding in blockers(findings)}
        awaited = list(self._awaited(cluster))
        if any(is_failing(pod) and (w.key, pod.node) in blocking for w in awaited for pod in cluster.members(w)):
            return False
        counts = {workload.key: workload.outdated for workload in awaited if workload.outdated is not None}
        fewer = {key: count for key, count in counts.items() if count < self._fewest.get(key, count + 1)}
        self._fewest.update(fewer)
        return bool(fewer)

    def _awaited(self, cluster: Cluster) -> Iterator[Workload]:
        return (workload for workload in cluster.workloads.values() if workload.key in self._rollouts.awaited)


def _is_unfinished(cluster: Cluster, workload: Workload) -> bool:
    is_down = any(not (pod.ready or pod.finished) for pod in cluster.members(workload))
    return workload.rolling_out or is_down or cluster.ready_count(workload) < (workload.replicas or 0)
