"""Where a replacement fits its namespace's quota by our count, and may be refused all the same."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._admission.quota import quota_refusal, reported_usage, total_charge
from ..._model.cluster import Cluster
from ..._model.finding import WARNING, Finding
from ..._model.pod import Pod
from ..._model.policy import Policy
from ..._model.text import listed
from ..._scheduler.cluster import World
from ..move import HAND_OVER, Move
from .pods import Note, about_move

_CURE = "Raise the ResourceQuota, or scale the namespace's workloads down."


def quota_findings(world: World, moves: list[Move], outbid: Collection[str], policy: Policy) -> Iterator[Finding]:
    if not world.cluster.quotas:
        return
    for move in {move.workload: move for move in moves if move.workload.key in outbid}.values():
        yield about_move(move, policy, _outbid(world, move))
    for move in {move.workload: move for move in moves if move.method == HAND_OVER and move.early}.values():
        if move.blueprint and (refusal := _miscounted(world.cluster, move.successor())):
            message = f"The hand-over of {move.pod.key} may wait five minutes for a quota to recount: {refusal}."
            yield about_move(move, policy, ("tight_quota", WARNING, message, _CURE))


def _outbid(world: World, move: Move) -> Note:
    """A refused controller retries only now and then, but one retry at the wrong moment is enough."""
    held_back = (bid.pod for bid in world.missing.get(move.pod.namespace, ()) if not bid.due)
    pods = (pod for pod in held_back if pod.family != move.pod.family or move.workload.is_parallel_set)
    rivals = [world.cluster.workload_of(pod) for pod in pods]
    message = (
        f"The replacement of {move.pod.key} may never be created: the namespace's quota is full, "
        f"and what the drain frees of it may go to the missing pods of {listed(rival.key for rival in rivals)}."
    )
    return "tight_quota", WARNING, message, _CURE


def _miscounted(cluster: Cluster, successor: Pod) -> str:
    """A create that fails after admission stays charged, until a pod leaves the namespace or the quota resyncs."""
    reported = reported_usage(cluster.quotas.values(), successor.namespace)
    refusal = quota_refusal(reported, successor, ())
    pods = cluster.index.namespaces[successor.namespace]
    if refusal and quota_refusal([(quota, total_charge(quota, pods)) for quota, _ in reported], successor, ()):
        return ""
    return refusal
