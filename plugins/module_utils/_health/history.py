# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a roll remembers from one look at the cluster to the next."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._model.cluster import Cluster
from .._model.endpoints import leader_services
from .._model.node import Node
from .._model.pod import Pod
from .._model.raw import epoch, timestamp
from .rollouts import Rollouts
from .starting import cannot_start

_DAY = 86400
_SLOWEST_START = 600
_FIRST_MINUTES = 600  # after a node's return, in which a soak would have seen a crash
_MEMORY = 1800  # for how long a failure counts


@dataclass
class History:
    """Times are API timestamps, which compare as text."""

    replicas: dict[str, int] = field(default_factory=dict)  # by workload, when the roll began
    leader_services: dict[str, str] = field(default_factory=dict)  # with the workload whose leader each had then
    unsteady: list[str] = field(default_factory=list)  # what had failed in the day before that
    restart_at_start: list[str] = field(default_factory=list)  # the workloads whose pods did so before the roll
    fail_elsewhere: list[str] = field(default_factory=list)  # those that have failed on a node without the work
    joined: list[str] = field(default_factory=list)  # the nodes from before the roll, and those that have come up since
    returned: dict[str, str] = field(default_factory=dict)  # the nodes that have had the work, and since when
    on_trial: list[str] = field(default_factory=list)  # the canaries that have had the work, and have yet to pass
    suspects: list[str] = field(default_factory=list)  # those with the work that the last look's blockers point at
    boot_ids: dict[str, list[str]] = field(default_factory=dict)  # by a node's UID, its return and its boot ID then
    first_ready: dict[str, str] = field(default_factory=dict)  # by the UID of a canary's pod, as the first look saw it
    crashed_earlier: list[str] = field(default_factory=list)  # the pods that did so soon after an earlier run's work
    counts_from: str = ""
    passed_at: str = ""  # the last look that found nothing wrong
    failures: dict[str, list[str]] = field(default_factory=dict)  # by the UID of a pod or a node, its recoveries
    not_blamed: dict[str, str] = field(default_factory=dict)  # by workload, what is wrong with it
    gates_passed: dict[str, int] = field(default_factory=dict)  # by gate, the objects that passed at the last look
    never_passed: list[str] | None = None  # the keys of the gates' issues that every look has found
    last_unmet: dict[str, list[str]] = field(default_factory=dict)  # by gate and object, when its state was last known
    excused: dict[str, str] = field(default_factory=dict)  # by object, a sentence on the gate that it never passed
    rollouts: Rollouts = field(default_factory=Rollouts)

    def note(self, cluster: Cluster, *, expects_failures: bool) -> None:
        """Notes what has failed since the last look.

        Work on the control plane, or on every node at once, makes pods restart for a while: that is `expects_failures`.
        """
        now = timestamp(cluster.now)
        if not self.counts_from:
            self._begin(cluster, now)
        if expects_failures:
            self.counts_from, self.failures, self.first_ready = now, {}, {}
        for name in self.on_trial:
            self.returned.setdefault(name, now)
        tried = [pod for name in self.on_trial for pod in cluster.pods_on(name)]
        self.first_ready = {
            pod.uid: ready_since for pod in tried if (ready_since := self.first_ready.get(pod.uid, pod.ready_since))
        }
        for name, returned in self.returned.items():
            if node := cluster.nodes.get(name):
                self._note_boot_id(node, returned)
                if not node.cordon:
                    self._note_recoveries(cluster, node, max(returned, self.counts_from))
        self._note_failures_elsewhere(cluster)
        oldest = timestamp(cluster.now - _MEMORY)
        self.failures = {
            uid: kept for uid, times in self.failures.items() if (kept := [t for t in times if t > oldest])
        }
        for pod in tried:
            if pod.uid in self.crashed_earlier:
                self.failures.setdefault(pod.uid, [pod.ready_since or now])

    def has_rebooted(self, node: Node) -> bool:
        """Says whether a node has rebooted in service since its return."""
        return node.uid in self.boot_ids and node.boot_id not in ("", self.boot_ids[node.uid][1])

    def has_surely_failed(self, pod: Pod) -> bool:
        """Says whether a canary's pod has failed there, and was not just slow to start or restarted by the work."""
        if pod.uid in self.crashed_earlier or (pod.restarts and pod.scheduled >= self.returned[pod.node]):
            return True
        return self._has_lost_readiness(pod)

    def is_unbroken(self, key: str) -> bool:
        """Says whether every look has found a gate's issue. What has recovered once is not excused a second time."""
        return self.never_passed is None or key in self.never_passed

    def _begin(self, cluster: Cluster, now: str) -> None:
        self.counts_from = self.passed_at = now
        self.replicas = {w.key: w.replicas for w in cluster.workloads.values() if w.replicas and w.kind != "ReplicaSet"}
        self.leader_services |= {
            service.key: cluster.workload_of(pod).key
            for pod in cluster.pods.values()
            for service in leader_services(cluster, pod)
        }
        self.returned = {name: now for name, node in cluster.nodes.items() if node.finished or node.roll}
        untouched = [pod for pod in cluster.pods.values() if self._lacks_the_work(pod)]
        yesterday = timestamp(cluster.now - _DAY)
        recent = (pod for pod in untouched if not pod.ready or pod.ready_since > yesterday)
        self.unsteady = sorted({_subject(cluster, pod) for pod in recent if pod.restarts or _got_ready_late(pod)})
        restarted = (pod for pod in untouched if pod.restarts and not _got_ready_late(pod))
        self.restart_at_start = sorted({family_of(cluster, pod) for pod in restarted})
        crashed = (pod for pod in cluster.pods.values() if _crashed_after_the_work(cluster, pod))
        self.crashed_earlier = [pod.uid for pod in crashed if _subject(cluster, pod) not in self.unsteady]

    def _lacks_the_work(self, pod: Pod) -> bool:
        return pod.node not in self.returned and pod.node not in self.on_trial

    def _note_boot_id(self, node: Node, returned: str) -> None:
        if node.unschedulable:  # Whoever has cordoned the node may reboot it.
            self.boot_ids.pop(node.uid, None)
        elif node.boot_id and returned not in self.boot_ids.get(node.uid, ()):
            self.boot_ids[node.uid] = [returned, node.boot_id]

    def _note_recoveries(self, cluster: Cluster, node: Node, since: str) -> None:
        recoveries = {node.uid: node.ready_since} if node.ready else {}
        for pod in cluster.pods_on(node.name, lambda pod: pod.healthy and self._has_failed(pod)):
            if _subject(cluster, pod) not in self.unsteady:
                recoveries[pod.uid] = pod.ready_since
        for uid, ready_since in recoveries.items():
            if ready_since > since and ready_since not in self.failures.get(uid, ()):
                self.failures.setdefault(uid, []).append(ready_since)

    def _has_failed(self, pod: Pod) -> bool:
        """Says whether a pod seems to be down or to have recovered, as opposed to starting for the first time."""
        if pod.runs_once or pod.finished or pod.deletion_due:
            return False
        was_down_since = not pod.ready or self.passed_at < pod.ready_since
        return pod.restarts > 0 or self._has_lost_readiness(pod) or (pod.scheduled < self.passed_at and was_down_since)

    def _has_lost_readiness(self, pod: Pod) -> bool:
        return self.first_ready.get(pod.uid, pod.ready_since) != pod.ready_since

    def _note_failures_elsewhere(self, cluster: Cluster) -> None:
        failing = [pod for pod in cluster.pods.values() if not pod.ready and cannot_start(pod, cluster.now)]
        for uid in self.failures.keys() & cluster.pods.keys():
            pod = cluster.pods[uid]
            since = max(self.returned.get(pod.node, ""), self.counts_from)
            siblings = filter(self._has_failed, cluster.members(cluster.workload_of(pod)))
            failing += [other for other in siblings if other.node and (not other.ready or other.ready_since > since)]
        # A node that a roll has cordoned may be in the middle of its work.
        out = {name for name, node in cluster.nodes.items() if node.cordon}
        families = {family_of(cluster, pod) for pod in failing if self._lacks_the_work(pod) and pod.node not in out}
        self.fail_elsewhere = sorted(families.union(self.fail_elsewhere))


def family_of(cluster: Cluster, pod: Pod) -> str:
    """Names the pod's workload, or the CronJob of which that is one run."""
    workload = cluster.workload_of(pod)
    if workload.kind == "Job" and workload.owner:
        return f"{workload.owner.kind} {workload.namespace}/{workload.owner.name}"
    return workload.key


def _subject(cluster: Cluster, pod: Pod) -> str:
    workload = cluster.workload_of(pod).key
    return f"{workload} on {pod.node}" if pod.daemon else workload


def _crashed_after_the_work(cluster: Cluster, pod: Pod) -> bool:
    """Says whether a pod came to a finished node, crashed and recovered, all in the node's first minutes."""
    node = cluster.nodes.get(pod.node)
    if not (node and node.finished and pod.restarts and pod.healthy) or pod.runs_once:
        return False
    returned, latest = timestamp(node.finished.at), timestamp(node.finished.at + _FIRST_MINUTES)
    return returned <= pod.scheduled and pod.ready_since <= latest


def _got_ready_late(pod: Pod) -> bool:
    return bool(pod.scheduled) and epoch(pod.ready_since) > epoch(pod.scheduled) + _SLOWEST_START
