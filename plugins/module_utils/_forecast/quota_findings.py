"""Where a replacement fits its namespace's quota by our count, and may be refused all the same."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .._model.finding import WARNING, Finding
from .._model.policy import Policy
from .._model.text import listed
from .move import HAND_OVER, Move
from .pod_findings import about_pod
from .quota import quota_refusal, reported_usage, total_charge
from .world import World

_CURE = "Raise the ResourceQuota, or scale the namespace's workloads down."


def quota_findings(world: World, moves: list[Move], outbid: Collection[str], policy: Policy) -> Iterator[Finding]:
    doubts = {}
    for move in moves if world.cluster.quotas else ():
        if move.workload not in doubts:
            doubt = _outbid(world, move) if move.workload.key in outbid else _overcounted(world, move)
            if doubt:
                doubts[move.workload] = about_pod(move, policy, ("tight_quota", WARNING, doubt, _CURE))
    yield from doubts.values()


def _outbid(world: World, move: Move) -> str:
    held_back = (bid.pod for bid in world.missing.get(move.pod.namespace, ()) if not bid.due)
    rivals = listed(world.cluster.workload_of(pod).key for pod in held_back if pod.family != move.pod.family)
    return (
        f"The replacement of {move.pod.key} may never be created: the namespace's quota is full, "
        f"and what the drain frees of it may go to the missing pods of {rivals}."
    )


def _overcounted(world: World, move: Move) -> str:
    """A create that fails after admission stays charged, until a pod leaves the namespace or the quota resyncs."""
    if not (move.method == HAND_OVER and move.early and move.blueprint):
        return ""
    cluster, successor = world.cluster, move.successor()
    reported = reported_usage(cluster.quotas.values(), successor.namespace)
    refusal = quota_refusal(reported, successor, ())
    pods = cluster.index.namespaces[successor.namespace]
    if not refusal or quota_refusal([(quota, total_charge(quota, pods)) for quota, _ in reported], successor, ()):
        return ""
    return f"The hand-over of {move.pod.key} may wait five minutes for a quota that has miscounted its pods: {refusal}."
