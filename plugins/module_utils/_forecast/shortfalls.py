# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The workloads that have too few pods for as long as some nodes are out, whether those pods left or stayed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._admission.budgets import least_healthy
from .._model.budget import Budget
from .._model.pod import Pod
from .._model.workload import Workload
from .._scheduler.cluster import Cache, SimulatedCluster
from .move import Move
from .simulation import cached_status_of

_SERVING_DAEMONS: Cache[str, bool] = Cache()


class Shortfall(NamedTuple):
    workload: Workload
    pods: list[Pod]  # those that are out with the nodes
    ready: int  # how many it has meanwhile
    least: int
    budget: Budget | None  # that asks for so many
    stays: bool  # some of those pods stay on the nodes

    @property
    def nodes(self) -> set[str]:
        return {pod.node for pod in self.pods}


def pods_left_on(simulated: SimulatedCluster, nodes: Sequence[str]) -> list[Pod]:
    """Returns the Ready pods that a drain has left, and that someone would miss."""
    pods = (pod for name in nodes for pod in simulated.node_infos[name].pods if pod.healthy and not pod.static)
    return [pod for pod in pods if not pod.daemon or _serves_others(simulated, pod)]


def _serves_others(simulated: SimulatedCluster, pod: Pod) -> bool:
    known = simulated.cached(_SERVING_DAEMONS)
    if pod.owner_uid not in known:
        known[pod.owner_uid] = bool(
            pod.spec.has_ports or simulated.cluster.services_of(pod) or simulated.budgets_of(pod)
        )
    return known[pod.owner_uid]


def shortfalls_of(simulated: SimulatedCluster, moves: Sequence[Move], left: Sequence[Pod]) -> list[Shortfall]:
    """Returns the workloads and budgets that have too few Ready pods. `simulated` is as the drain has left it."""
    waiting = [move.pod for move in moves if move.unschedulable and move.serves and not move.is_node_helper]
    out: dict[Workload, list[Pod]] = {}
    for pod in (*waiting, *left):
        out.setdefault(simulated.cluster.workload_of(pod), []).append(pod)
    stayed = Counter(map(simulated.cluster.workload_of, left))
    shortfalls = list(_of_budgets(simulated, waiting, left))
    for workload, pods in out.items():
        ready = simulated.ready(workload) - stayed[workload]
        if ready < (least := _least(simulated, workload, pods[0], ready + len(pods))):
            shortfalls.append(Shortfall(workload, pods, ready, least, None, bool(stayed[workload])))
    return shortfalls


def _least(simulated: SimulatedCluster, workload: Workload, pod: Pod, ready_before: int) -> int:
    """Returns the fewest Ready pods that the workload may have.

    As in a drain, a budget replaces the workload's own pace, unless its pods start in order.
    """
    if workload.kind == "DaemonSet" or (simulated.budgets_of(pod) and not workload.ordered):
        return 1
    pace = 1 if workload.ordered else workload.pace(ready_before)
    return max(1, (workload.replicas or ready_before) - pace)


def _of_budgets(simulated: SimulatedCluster, waiting: Sequence[Pod], left: Sequence[Pod]) -> Iterator[Shortfall]:
    """Yields the budgets that pods left on the nodes would break. The API server guards only those that are evicted."""
    stayed: dict[Budget, list[Pod]] = {}
    for pod in left:
        for budget in simulated.budgets_of(pod):
            stayed.setdefault(budget, []).append(pod)
    for budget, pods in stayed.items():
        ready, least = simulated.healthy(budget) - len(pods), least_healthy(cached_status_of(simulated, budget))
        if ready < least:
            out = [*pods, *(pod for pod in waiting if budget in simulated.budgets_of(pod))]
            yield Shortfall(simulated.cluster.workload_of(pods[0]), out, ready, least, budget, True)
