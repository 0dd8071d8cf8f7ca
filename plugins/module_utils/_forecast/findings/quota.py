# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Where a replacement fits its namespace's quota by our count, and may be refused all the same."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._admission.quota import quota_refusal, reported_usage, total_charge
from ..._model.cluster import Cluster
from ..._model.finding import WARNING, Finding
from ..._model.pod import Pod
from ..._model.policy import Policy
from ..._model.text import listed
from ..._scheduler.cluster import SimulatedCluster
from ..move import HAND_OVER, Move
from .notes import Note, about_move

_REMEDY = "Raise the ResourceQuota, or scale the namespace's workloads down."


def quota_findings(
    simulated: SimulatedCluster, moves: list[Move], loses_quota: Collection[str], policy: Policy
) -> Iterator[Finding]:
    if not simulated.cluster.quotas:
        return
    for move in {move.workload: move for move in moves if move.workload.key in loses_quota}.values():
        yield about_move(move, policy, _loses_quota(simulated, move))
    for move in {move.workload: move for move in moves if move.method == HAND_OVER and move.handover_first}.values():
        if move.replacement_spec and (refusal := _stale_quota_refusal(simulated.cluster, move.replacement())):
            message = f"The hand-over of {move.pod.key} may wait five minutes for a quota to recount: {refusal}."
            yield about_move(move, policy, ("tight_quota", WARNING, message, _REMEDY))


def _loses_quota(simulated: SimulatedCluster, move: Move) -> Note:
    """Returns the warning that missing pods may take the quota that the replacement needs.

    A refused controller retries only now and then, but one retry at the wrong moment is enough.
    """
    held_back = (demand.pod for demand in simulated.missing.get(move.pod.namespace, ()) if not demand.fits_quota)
    pods = (pod for pod in held_back if pod.owner_uid != move.pod.owner_uid or move.workload.is_parallel_set)
    competitors = [simulated.cluster.workload_of(pod) for pod in pods]
    others = listed(competitor.key for competitor in competitors)
    message = (
        f"The replacement of {move.pod.key} may never be created: the namespace's quota is full, "
        f"and what the drain frees of it may go to the missing pods of {others}."
    )
    return "tight_quota", WARNING, message, _REMEDY


def _stale_quota_refusal(cluster: Cluster, replacement: Pod) -> str:
    """Returns a quota's refusal of the replacement, if only its stale count causes it.

    A create that fails after admission stays charged, until a pod leaves the namespace or the quota resyncs.
    """
    reported = reported_usage(cluster.quotas.values(), replacement.namespace)
    refusal = quota_refusal(reported, replacement, ())
    pods = cluster.index.namespaces[replacement.namespace]
    if refusal and quota_refusal([(quota, total_charge(quota, pods)) for quota, _ in reported], replacement, ()):
        return ""
    return refusal
