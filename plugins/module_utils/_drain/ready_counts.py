# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""How many of a workload's pods serve right now, against how many should."""

from __future__ import annotations

from typing import NamedTuple

from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.raw import epoch
from .._model.workload import Workload
from .state import RELEASE, REMOVE, PodDrain, WorkloadDrain

_MOST_DISCARDS = 3
NO_NEW_POD = "no new pod has been created yet"


class ReadyCounts(NamedTuple):
    workload: Workload  # as it is now
    desired: int
    serving: int  # without the pods in hand-over
    in_handover: list[str]  # the UIDs of those, in the order in which they may go
    starting: list[Pod]

    @property
    def total(self) -> int:
        return self.serving + len(self.in_handover)

    def can_spare(self, released: str) -> bool:
        """Counts, not pairs of old and new pod: that holds after a crash, and beside another drain."""
        ahead = self.in_handover.index(released) + 1 if released in self.in_handover else 0
        return self.total - ahead >= self.desired


def is_available(pod: Pod, workload: Workload, now: float) -> bool:
    return pod.healthy and (
        not workload.min_ready_seconds or epoch(pod.ready_since) + workload.min_ready_seconds <= now
    )


def is_routed(cluster: Cluster, workload_drain: WorkloadDrain, pod: Pod) -> bool:
    return all(pod.uid in cluster.endpoints.get(service, ()) for service in workload_drain.services)


def _never_returns(cluster: Cluster, pod_drain: PodDrain) -> bool:
    move, node = pod_drain.move, cluster.nodes.get(pod_drain.move.pod.node)
    # A StatefulSet waits for the old pod to go, which a dead kubelet never confirms.
    held_back = move.workload.kind == "StatefulSet" and node is not None and not node.ready and not pod_drain.gone_at
    return move.serves and (move.unschedulable or held_back)


def _is_going(pod_drain: PodDrain) -> bool:
    return bool(pod_drain.outcome or pod_drain.gone_at) or REMOVE in (pod_drain.sent, pod_drain.in_doubt)


def _is_serving(cluster: Cluster, workload_drain: WorkloadDrain, pod: Pod, now: float, delay: float) -> bool:
    if pod.ready and pod.uid in workload_drain.known:
        return True
    has_traffic = is_routed(cluster, workload_drain, pod) and now >= workload_drain.routed_at.get(pod.uid, 0) + delay
    return has_traffic and is_available(pod, cluster.workload_of(pod), now)


def _desired(cluster: Cluster, workload_drain: WorkloadDrain, workload: Workload) -> int:
    if workload.deleting or (workload.known and workload.uid not in cluster.workloads):
        return 0
    if not workload_drain.is_owed and not any(pod_drain.move.serves for pod_drain in workload_drain.pod_drains):
        return 0
    desired = workload_drain.ready - sum(
        _is_going(pod_drain) and _never_returns(cluster, pod_drain) for pod_drain in workload_drain.pod_drains
    )
    return desired if workload.replicas is None else min(desired, workload.replicas)


def ready_counts_of(cluster: Cluster, workload_drain: WorkloadDrain, now: float) -> ReadyCounts:
    workload = cluster.workloads.get(workload_drain.workload.uid, workload_drain.workload)
    going = {pod_drain.move.pod.uid for pod_drain in workload_drain.pod_drains if pod_drain.is_leaving}
    releasing = {
        pod_drain.move.pod.uid
        for pod_drain in workload_drain.pod_drains
        if RELEASE in (pod_drain.sent, pod_drain.in_doubt)
    }
    # An old pod that is withdrawn waits out the delay itself, and goes on serving those who still send to it.
    delay = 0 if workload_drain.withdraws else workload_drain.traffic_delay
    serving, in_handover, starting = 0, [], []
    for pod in cluster.members(workload):
        if pod.uid in going or pod.deletion_due or pod.finished or pod.is_withdrawn:
            continue
        if pod.released or pod.uid in releasing:
            if pod.ready:
                in_handover.append(pod.uid)
        elif _is_serving(cluster, workload_drain, pod, now, delay):
            serving += 1
        else:
            starting.append(pod)
    return ReadyCounts(workload, _desired(cluster, workload_drain, workload), serving, sorted(in_handover), starting)


def stuck_pending_pod(workload_drain: WorkloadDrain, counts: ReadyCounts) -> Pod | None:
    """Returns a Pending replacement that pod affinity tied to the old pods, which have since gone.

    From Kubernetes 1.32 the scheduler overlooks that it is free, and tries it again only after five minutes.
    """
    if len(workload_drain.discarded) >= _MOST_DISCARDS or not all(
        pod_drain.gone_at for pod_drain in workload_drain.pod_drains
    ):
        return None
    refused = (pod for pod in counts.starting if pod.unschedulable and pod.uid not in workload_drain.discarded)
    return next((pod for pod in refused if pod.spec.affinity), None)


def why_short(cluster: Cluster, counts: ReadyCounts) -> str:
    """Returns why a workload lacks a Ready pod."""
    if counts.starting:
        pod = max(counts.starting, key=lambda pod: pod.version)
        return f"new pod {pod.name}: {pod.not_ready_reason or 'Ready, but not yet available and in its Services'}"
    owners = (cluster.workloads.get(uid) for uid in cluster.owner_uids(counts.workload))
    return next((owner.failure for owner in owners if owner and owner.failure), NO_NEW_POD)
