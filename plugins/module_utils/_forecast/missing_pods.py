"""Pods that a controller wants and has not created. Under a quota, they compete with the replacements."""

from __future__ import annotations

from .._admission.quota import Bid, grant
from .._model.pod import Pod
from .._model.raw import Owner
from .._model.workload import Workload
from .._scheduler.cluster import World
from .replacement import blueprint_of

_COUNTED_KINDS = ("ReplicaSet", "ReplicationController", "StatefulSet")


def missing_pods(world: World) -> dict[str, list[Bid]]:
    """By namespace. Those that the quota has room for already are `due`, and come first."""
    limited = {quota.namespace for quota in world.cluster.quotas.values()}
    wanted: dict[str, list[Bid]] = {}
    for owner in world.cluster.workloads.values():
        if owner.namespace in limited and owner.kind in _COUNTED_KINDS and (bid := _bid_of(world, owner)):
            wanted.setdefault(owner.namespace, []).append(bid)
    return {
        namespace: _split(world, namespace, sorted(bids, key=lambda bid: bid.name))
        for namespace, bids in wanted.items()
    }


def _bid_of(world: World, owner: Workload) -> Bid | None:
    pods = world.index.families.get(owner.uid, ())
    # A StatefulSet's pod keeps its ordinal until it is gone.
    copies = (owner.replicas or 0) - sum(owner.kind == "StatefulSet" or not pod.deletion_due for pod in pods)
    if copies <= 0 or owner.template is None or owner.deleting or (owner.ordered and not all(p.healthy for p in pods)):
        return None
    blueprint = blueprint_of(world.cluster, owner)
    if blueprint.refusal:
        return None
    reference = Owner(owner.kind, owner.name, owner.uid, "")
    pod = Pod("", owner.namespace, "", blueprint.labels, blueprint.spec, blueprint.spec.requests, reference)
    return Bid(f"the missing pods of {world.cluster.workload_of(pod).key}", pod, copies)


def _split(world: World, namespace: str, bids: list[Bid]) -> list[Bid]:
    usage = [(quota, dict(used)) for quota, used in world.quotas(namespace)]
    due = [bid._replace(copies=grant(usage, bid)) for bid in bids]
    held_back = [bid._replace(copies=bid.copies - part.copies, due=False) for bid, part in zip(bids, due)]
    return [bid for bid in (*due, *held_back) if bid.copies]
