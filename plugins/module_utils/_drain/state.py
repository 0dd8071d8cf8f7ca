# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a drain remembers between decisions. Everything else it reads from the live cluster."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._forecast.move import AWAIT, HAND_OVER, STAY, Move
from .._forecast.withdrawal import is_for_some_pods
from .._model.cluster import Cluster
from .._model.network import ServicePort
from .._model.workload import Workload
from .pod_requests import Refusal

# A stage starts when those before it are clear. What may fail and can be undone comes before what cannot be.
WEBHOOK_HANDOVERS, HANDOVERS, WEBHOOKS, APPLICATIONS, CRITICAL = range(5)
REMOVE, RELEASE, ADOPT, WITHDRAW, PUT_BACK = "remove", "release", "adopt", "withdraw", "put back"


@dataclass(eq=False)
class PodDrain:
    move: Move
    stage: int
    volumes: tuple[str, ...]
    sent: str = ""  # the request that is on its way
    in_doubt: str = ""  # the request whose reply never came
    attempts: int = 0
    refusal: Refusal | None = None
    refused_on: str = ""  # the version of the budget that refused
    retry_at: float = 0.0
    outcome: str = ""  # evicted, deleted or handed_over, once the server has agreed
    manifest: str = ""
    had_finished: bool = False  # when its eviction was last asked for
    released_at: float = 0.0
    withdrawn_at: float = 0.0  # when it was first seen in none of its Services
    removed_at: float = 0.0
    gone_at: float = 0.0

    @property
    def started(self) -> bool:
        return bool(self.outcome or self.sent or self.in_doubt)

    @property
    def is_leaving(self) -> bool:
        """Whether it gets no more requests, though the cluster may not show that yet."""
        return bool(self.outcome or self.gone_at or {REMOVE, WITHDRAW} & {self.sent, self.in_doubt})


@dataclass
class Downtime:
    """For how long something has had no Ready pod."""

    since: float = 0.0
    earlier: float = 0.0  # the seconds of the spells that are over

    def note(self, has_a_ready_pod: bool, now: float) -> None:
        if has_a_ready_pod:
            self.earlier, self.since = self.seconds(now), 0.0
        else:
            self.since = self.since or now

    def seconds(self, now: float) -> float:
        return self.earlier + (now - self.since if self.since else 0)


@dataclass(eq=False)
class WorkloadDrain:
    """The pods of one workload, and the Ready count that it must get back to."""

    workload: Workload
    ready: int
    known: frozenset[str]  # its pods at the start: only newer ones have anything to prove
    pod_drains: list[PodDrain] = field(default_factory=list)
    services: tuple[str, ...] = ()  # a new pod counts only once these route to it
    routed_at: dict[str, float] = field(default_factory=dict)  # when each pod was first seen in all of them
    traffic_delay: float = 0.0
    patch_refusal: str = ""  # why its pods' labels may not be changed, as admission has shown
    discarded: set[str] = field(default_factory=set)  # Pending pods that were evicted, for fresh ones
    replacement_ready: bool = False  # a replacement has come up
    is_owed: bool = False  # an interrupted drain or a preemption may leave it short, with no pod of its own moving
    preempted_for: str = ""  # the node whose pod's replacement is expected to preempt one of its pods
    downtime: Downtime = field(default_factory=Downtime)

    @property
    def withdraws(self) -> bool:
        return not self.patch_refusal and any(pod_drain.move.withdrawn_labels for pod_drain in self.pod_drains)


def _stage(cluster: Cluster, move: Move, leaving: set[str]) -> int:
    hooks = {webhook.service for webhook in cluster.webhooks}
    endpoints = [cluster.endpoints.get(s.key, set()) for s in cluster.services_of(move.pod) if s.key in hooks]
    last_endpoint = move.pod.ready and any(ready and ready <= leaving for ready in endpoints)
    if move.method == HAND_OVER and move.handover_first:
        return WEBHOOK_HANDOVERS if last_endpoint else HANDOVERS
    if last_endpoint:
        return WEBHOOKS
    return CRITICAL if move.evict_last else APPLICATIONS


def services_to_join(cluster: Cluster, move: Move) -> tuple[str, ...]:
    """Returns the keys of the Services in which the pod's replacement is to take its place."""
    services = cluster.services_of(move.pod)
    return tuple(service.key for service in services if not is_for_some_pods(cluster, move, service))


class DrainState:
    def __init__(self, cluster: Cluster, nodes: list[str], traffic_delay: float = 0) -> None:
        self._cluster, self._traffic_delay = cluster, traffic_delay
        self.pod_drains: dict[str, PodDrain] = {}
        self.workload_drains: dict[str, WorkloadDrain] = {}
        self.ports_down: dict[
            ServicePort, tuple[Move, Downtime]
        ] = {}  # those that were foreseen to lose their endpoint
        self._resumed: dict[str, int] = {}  # by workload, the Ready count that an interrupted drain had to reach
        for node in (cluster.nodes[name] for name in nodes):
            if node.cordon and node.cordon.phase == "draining":
                self._resumed.update({key: counts.meanwhile for key, counts in node.displaced.items()})
        for workload in cluster.workloads.values():
            if workload.key in self._resumed:
                self._workload_drain(workload).is_owed = True

    def _workload_drain(self, workload: Workload) -> WorkloadDrain:
        if workload.uid not in self.workload_drains:
            members = self._cluster.members(workload)
            promised = (pod.released.ready for pod in members if pod.released)
            ready = max(self._cluster.ready_count(workload), self._resumed.get(workload.key, 0), *promised)
            # In a hand-over that is taken up again, any sibling may be the replacement.
            known = () if any(pod.released for pod in members) else (pod.uid for pod in members if pod.ready)
            workload_drain = WorkloadDrain(workload, ready, frozenset(known), traffic_delay=self._traffic_delay)
            self.workload_drains[workload.uid] = workload_drain
        return self.workload_drains[workload.uid]

    def take(self, moves: list[Move]) -> None:
        """Adds a forecast's moves. A pod that has not started yet follows the newest forecast."""
        leaving = {move.pod.uid for move in moves}
        for move in moves:
            workload_drain = self._workload_drain(move.workload)
            stage = _stage(self._cluster, move, leaving)
            known = self.pod_drains.get(move.pod.uid)
            if known is None:
                self._add(workload_drain, move, stage)
            elif not (known.started or move.pod.released or move.pod.deletion_due or known.move.method == STAY):
                known.move, known.stage = move, stage
            for port in () if move.outage else move.ports_down:
                self.ports_down.setdefault(port, (move, Downtime()))
            for victim in move.victims:
                preempted = self._workload_drain(victim.workload)
                preempted.preempted_for = move.pod.node
                preempted.is_owed |= victim.serves and bool(victim.target)
            if stage in (WEBHOOK_HANDOVERS, WEBHOOKS) or move.method == HAND_OVER or move.withdrawn_labels:
                workload_drain.services = services_to_join(self._cluster, move)

    def _add(self, workload_drain: WorkloadDrain, move: Move, stage: int) -> None:
        if move.method != AWAIT and any(other.outcome for other in workload_drain.pod_drains):
            move.method = STAY  # it came back to the node, and would again
        claims = self._cluster.claims
        volumes = tuple(claims[key].volume for key in move.pod.claims if key in claims)
        self.pod_drains[move.pod.uid] = PodDrain(move, stage, volumes)
        workload_drain.pod_drains.append(self.pod_drains[move.pod.uid])

    def displaced(self, node: str) -> dict[str, list[int]]:
        """Returns, for the node's mark, each workload's Ready count and what it can have while the node is out."""
        counts = {}
        for workload_drain in self.workload_drains.values():
            moves = [pod_drain.move for pod_drain in workload_drain.pod_drains if pod_drain.move.serves]
            if any(move.pod.node == node for move in moves):
                counts[workload_drain.workload.key] = [
                    workload_drain.ready,
                    workload_drain.ready - sum(move.unschedulable for move in moves),
                ]
        return counts
