"""How many of a workload's pods serve right now, against how many should."""

from __future__ import annotations

from typing import NamedTuple

from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.raw import epoch
from .._model.workload import Workload
from .journey import RELEASE, REMOVE, Convoy, Journey

# kube-proxy applies at most one change a second. If the old pod stopped right after the new one was added, its
# withdrawal would wait out that second, and connections would go to a server that has exited.
_PROXY_SYNC = 1.5
_MOST_DISCARDS = 3


class Strength(NamedTuple):
    workload: Workload  # as it is now
    goal: int
    serving: int  # without the pods in hand-over
    standing_in: list[str]  # the UIDs of those, in the order in which they may go
    starting: list[Pod]

    @property
    def total(self) -> int:
        return self.serving + len(self.standing_in)

    def can_spare(self, released: str) -> bool:
        """Counts, not pairs of old and new pod: that holds after a crash, and beside another drain."""
        ahead = self.standing_in.index(released) + 1 if released in self.standing_in else 0
        return self.total - ahead >= self.goal


def is_available(pod: Pod, workload: Workload, now: float) -> bool:
    return pod.healthy and (
        not workload.min_ready_seconds or epoch(pod.ready_since) + workload.min_ready_seconds <= now
    )


def is_routed(cluster: Cluster, convoy: Convoy, pod: Pod) -> bool:
    return all(pod.uid in cluster.endpoints.get(service, ()) for service in convoy.services)


def _never_returns(cluster: Cluster, journey: Journey) -> bool:
    move, node = journey.move, cluster.nodes.get(journey.move.pod.node)
    # A StatefulSet waits for the old pod to go, which a dead kubelet never confirms.
    held_back = move.workload.kind == "StatefulSet" and node is not None and not node.ready and not journey.gone_at
    return move.serves and (move.stranded or held_back)


def _is_going(journey: Journey) -> bool:
    return bool(journey.how or journey.gone_at) or REMOVE in (journey.sent, journey.in_doubt)


def _is_serving(cluster: Cluster, convoy: Convoy, workload: Workload, pod: Pod, now: float) -> bool:
    if pod.ready and pod.uid in convoy.known:
        return True
    has_traffic = is_routed(cluster, convoy, pod) and now >= convoy.routed_at.get(pod.uid, 0) + _PROXY_SYNC
    return has_traffic and is_available(pod, workload, now)


def _goal(cluster: Cluster, convoy: Convoy, workload: Workload) -> int:
    if workload.deleting or (workload.known and workload.uid not in cluster.workloads):
        return 0
    if not convoy.owed and not any(journey.move.serves for journey in convoy.journeys):
        return 0
    goal = convoy.ready - sum(_is_going(journey) and _never_returns(cluster, journey) for journey in convoy.journeys)
    return goal if workload.replicas is None else min(goal, workload.replicas)


def strength_of(cluster: Cluster, convoy: Convoy, now: float) -> Strength:
    workload = cluster.workloads.get(convoy.workload.uid, convoy.workload)
    going = {journey.move.pod.uid for journey in convoy.journeys if _is_going(journey)}
    releasing = {journey.move.pod.uid for journey in convoy.journeys if RELEASE in (journey.sent, journey.in_doubt)}
    serving, standing_in, starting = 0, [], []
    for pod in cluster.members(workload):
        if pod.uid in going or pod.deletion_due or pod.finished:
            continue
        if pod.released or pod.uid in releasing:
            if pod.ready:
                standing_in.append(pod.uid)
        elif _is_serving(cluster, convoy, workload, pod, now):
            serving += 1
        else:
            starting.append(pod)
    return Strength(workload, _goal(cluster, convoy, workload), serving, sorted(standing_in), starting)


def parked_pod(convoy: Convoy, strength: Strength) -> Pod | None:
    """A replacement that pod affinity tied to the old pods, which have since gone.

    From Kubernetes 1.32 the scheduler overlooks that it is free, and tries it again only after five minutes.
    """
    if len(convoy.discarded) >= _MOST_DISCARDS or not all(journey.gone_at for journey in convoy.journeys):
        return None
    refused = (pod for pod in strength.starting if pod.unschedulable and pod.uid not in convoy.discarded)
    return next((pod for pod in refused if pod.spec.affinity), None)


def why_short(cluster: Cluster, strength: Strength) -> str:
    """Why a workload lacks a Ready pod."""
    if strength.starting:
        pod = max(strength.starting, key=lambda pod: pod.version)
        return f"new pod {pod.name}: {pod.trouble or 'Ready, but not yet available and in its Services'}"
    owners = (cluster.workloads.get(uid) for uid in cluster.families(strength.workload))
    return next((owner.failure for owner in owners if owner and owner.failure), "no new pod has been created yet")
