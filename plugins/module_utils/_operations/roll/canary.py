# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Sees that pods start on a canary, and takes a canary out that has failed."""

from __future__ import annotations

from dataclasses import replace

from ..._drain import node_writes
from ..._drain.canary_pod import remove_leftover_pods, start_pod_on
from ..._drain.run import DrainRun
from ..._forecast.canary import application_pods, trial_for
from ..._forecast.forecast import simulated_cluster_of
from ..._kube.kinds import FOR_FORECAST
from ..._kube.reader import Reader, on_nodes, read_nodes
from ..._model.annotations import Finished
from ..._model.errors import UserError
from ..cluster_health_check import HealthRequest
from ..cordoning import held_by_others
from ..drain import Drainer, DrainResult
from ..drain_plan import DrainRequest
from ..operation import where_matcher_for
from .session import Session
from .take_out import Attempts, NodeClaim, TakeOut, take_out

# The scheduler favours an empty node anyway, so only a second attempt steers it with many taints.
_TAINTS_BY_ATTEMPT = (8, 200)
_LEAST_START_TIME = 30


def try_canary(session: Session, canaries: list[str], health: HealthRequest, donors: DrainRequest) -> DrainResult | str:
    """Moves application pods to the canaries, or else starts a short-lived one.

    Returns a drain that has failed, or why neither could be tried, or nothing.
    """

    def has_pods() -> bool:
        return bool(application_pods(Reader(session.api).read(("Pod",), {"Pod": on_nodes(canaries)}), canaries))

    remove_leftover_pods(session.api, canaries)
    for taints in _TAINTS_BY_ATTEMPT:
        if has_pods() or not (request := _partial_drain(session, canaries, donors, taints)):
            break
        # The donor is cordoned meanwhile, so that a killed run is undone as any drain is.
        drain = take_out(session, TakeOut(replace(health, timeout=0), [Attempts(request)])).drain
        if not drain.has_failed:
            _return_donor(session, request.nodes[0], canaries[0])
        elif not drain.is_refused:
            return drain
    if has_pods():
        return ""
    node = read_nodes(session.api, canaries[:1]).nodes.get(canaries[0])
    timeout = max(health.timeout, _LEAST_START_TIME)
    return start_pod_on(session.api, session.call.controller, node, timeout) if node else "it has left the cluster"


def _return_donor(session: Session, donor: str, canary: str) -> None:
    """Uncordons the donor. Its record goes to the canary, since any harm from here on is the work's."""
    node_writes.uncordon(session.api, donor)
    nodes = read_nodes(session.api, [donor, canary]).nodes
    if donor in nodes and (record := nodes[donor].roll) and canary in nodes and not nodes[canary].roll:
        node_writes.set_mark(session.api, canary, record)
        node_writes.remove_record(session.api, nodes[donor])


def _partial_drain(session: Session, canaries: list[str], donors: DrainRequest, taints: int) -> DrainRequest | None:
    """Returns a drain of a few pods from the first donor that has any for the canaries."""
    cluster = Reader(session.api, where_matcher_for(session.call, donors.policy, None)).read(FOR_FORECAST)
    simulated = simulated_cluster_of(cluster)
    for name in (name for name in donors.nodes if name in cluster.nodes and not cluster.nodes[name].unschedulable):
        pods, rivals = trial_for(simulated, canaries, name, donors.policy)
        if pods:
            return replace(donors, nodes=[name], policy=donors.policy.moving_only(pods), avoid=rivals[:taints])
    return None


def take_suspect_out(session: Session, health: HealthRequest, request: DrainRequest) -> DrainResult:
    """Cordons a canary as a roll's, so that the next run begins there, and drains it unless that is refused."""
    call, api, nodes, claim = session.call, session.api, request.nodes, NodeClaim(session, health)
    cluster = Reader(api).read(("Node", "Pod", "DaemonSet", "CSINode"), {"Pod": on_nodes(nodes)})
    cluster.require_nodes(nodes)
    if busy := held_by_others(call, cluster, nodes):
        raise UserError(busy[0].message)
    DrainRun(api, call.controller, request.policy, "").cordon(cluster, nodes, None, claim.records(cluster, nodes))
    for name in nodes:
        node_writes.remove_mark(api, name, Finished)
    return Drainer(call, api, request, claim).drain()
