# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which pods to move to a canary, to see that pods run there."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from .._model.cluster import Cluster
from .._model.endpoints import is_leader
from .._model.pod import Pod
from .._model.policy import Policy
from .._model.workload import Workload
from .._scheduler.cluster import SimulatedCluster
from .._scheduler.load import load_of
from .._scheduler.scheduler import PodScheduler
from .findings.volumes import data_volumes
from .handover import permission_for, why_no_handover
from .move import EVICT, Move, moves_from
from .withdrawal import spreads_that_count

_MOST_PODS = 3


class Trial(NamedTuple):
    pods: list[Pod]
    rivals: list[str]  # the other nodes that would take them, the emptiest first


def application_pods(cluster: Cluster, nodes: Collection[str]) -> list[Pod]:
    pods = (pod for name in nodes for pod in cluster.pods_on(name))
    return [pod for pod in pods if pod.healthy and not (pod.daemon or pod.static or pod.runs_once)]


def trial_for(simulated: SimulatedCluster, canaries: Collection[str], donor: str, policy: Policy) -> Trial:
    """Chooses pods that a broken canary would not take down: those that are handed over, or else have siblings."""
    cluster = simulated.cluster
    chosen: dict[Workload, Pod] = {}
    rivals: set[str] = set()

    def risk(move: Move) -> tuple[bool, bool]:
        return bool(why_no_handover(cluster, move, policy)), simulated.ready(move.workload) == 1 or bool(
            simulated.ports_held_by(move.pod)
        )

    moves = [
        move
        for move in moves_from(simulated, [donor], policy)
        if _is_light(cluster, move, policy) and not all(risk(move))
    ]
    for move in sorted(moves, key=risk):
        feasible = {node_info.name for node_info in PodScheduler(simulated, move.replacement()).feasible_nodes()}
        if len(chosen) < _MOST_PODS and feasible.intersection(canaries):
            chosen[move.workload] = move.pod
            rivals |= feasible - {donor, *canaries}
    return Trial(list(chosen.values()), sorted(rivals, key=lambda name: (load_of(cluster, [name]), name)))


def _is_light(cluster: Cluster, move: Move, policy: Policy) -> bool:
    objection, _ = permission_for(move, policy)
    has_a_cost = move.evict_last or objection or data_volumes(move.pod) or spreads_that_count(cluster, move)
    return move.method == EVICT and move.serves and not has_a_cost and not is_leader(cluster, move.pod)
