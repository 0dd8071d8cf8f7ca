# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a roll remembers from one look at the cluster to the next."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from .._model.cluster import Cluster
from .._model.gate import GateReading
from .._model.pod import Pod
from .._model.raw import Json, epoch, timestamp

_DAY = 86400
_SLOWEST_START = 600
_MEMORY = 1800  # for how long a failure counts


@dataclass
class History:
    """Times are API timestamps, which compare as text."""

    replicas: dict[str, int] = field(default_factory=dict)  # by workload, when the roll began
    unsteady: list[str] = field(default_factory=list)  # what had failed in the day before that
    returned: dict[str, str] = field(default_factory=dict)  # the nodes that have had the work, and since when
    on_trial: list[str] = field(default_factory=list)  # the canaries that have had the work, and have yet to pass
    suspects: list[str] = field(default_factory=list)  # those with the work that the last look's blockers point at
    counts_from: str = ""
    passed_at: str = ""  # the last look that found nothing wrong
    failures: dict[str, list[str]] = field(default_factory=dict)  # by the UID of a pod or a node, its recoveries
    not_blamed: dict[str, str] = field(default_factory=dict)  # by workload, what is wrong with it
    gates_passed: dict[str, int] = field(default_factory=dict)  # by gate, the objects that passed at the last look
    never_passed: list[str] | None = None  # the keys of the gates' issues that every look has found
    excused: dict[str, str] = field(default_factory=dict)  # by object, a sentence on the gate that it never passed

    def as_dict(self) -> Json:
        return asdict(self)

    def note(self, cluster: Cluster, *, expects_failures: bool) -> None:
        """Work on the control plane, or on every node at once, makes pods restart for a while."""
        now = timestamp(cluster.now)
        if not self.counts_from:
            self._begin(cluster, now)
        if expects_failures:
            self.counts_from, self.failures = now, {}
        for name, returned in self.returned.items():
            node = cluster.nodes.get(name)
            if node and not node.cordon:
                since = max(returned, self.counts_from)
                self._note_recovery(node.uid, node.ready_since if node.ready else "", since)
                for pod in cluster.pods_on(name, self._has_recovered):
                    if _subject(cluster, pod) not in self.unsteady:
                        self._note_recovery(pod.uid, pod.ready_since, since)
        oldest = timestamp(cluster.now - _MEMORY)
        self.failures = {
            uid: kept for uid, times in self.failures.items() if (kept := [t for t in times if t > oldest])
        }

    def is_unbroken(self, key: str) -> bool:
        """What has recovered since the roll began is not excused a second time."""
        return self.never_passed is None or key in self.never_passed

    def note_gates(self, readings: Iterable[GateReading], keys: list[str]) -> None:
        self.never_passed = keys
        self.gates_passed = {
            reading.gate.name: sum(not item.unmet for item in reading.objects)
            for reading in readings
            if reading.objects
        }

    def _begin(self, cluster: Cluster, now: str) -> None:
        self.counts_from = self.passed_at = now
        self.replicas = {w.key: w.replicas for w in cluster.workloads.values() if w.replicas and w.kind != "ReplicaSet"}
        self.returned = {name: now for name, node in cluster.nodes.items() if node.finished or node.roll}
        yesterday = timestamp(cluster.now - _DAY)
        recent = (pod for pod in cluster.pods.values() if not pod.ready or pod.ready_since > yesterday)
        failed = (pod for pod in recent if pod.node not in self.returned and (pod.restarts or _got_ready_late(pod)))
        self.unsteady = sorted({_subject(cluster, pod) for pod in failed})

    def _has_recovered(self, pod: Pod) -> bool:
        """As opposed to getting Ready for the first time."""
        return (
            pod.healthy and not pod.runs_once and (pod.restarts > 0 or pod.scheduled < self.passed_at < pod.ready_since)
        )

    def _note_recovery(self, uid: str, ready_since: str, since: str) -> None:
        if ready_since > since and ready_since not in self.failures.get(uid, ()):
            self.failures.setdefault(uid, []).append(ready_since)


def _subject(cluster: Cluster, pod: Pod) -> str:
    workload = cluster.workload_of(pod).key
    return f"{workload} on {pod.node}" if pod.daemon else workload


def _got_ready_late(pod: Pod) -> bool:
    return bool(pod.scheduled) and epoch(pod.ready_since) > epoch(pod.scheduled) + _SLOWEST_START
