# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The scheduler is greedy and its order is not ours, so a close fit is tried in many orders."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

from .._admission.quota import QuotaDemand
from .._model.constraints import has_untolerated_soft_taint
from .._model.pod import Pod
from .._model.policy import Policy
from .._scheduler.cluster import NodeInfo, SimulatedCluster
from .._scheduler.scheduler import PodScheduler
from .move import EVICT, Move, is_lost_to_preemption
from .placer import SchedulingOrder
from .simulation import Simulation

_SPARE_NODES = 6  # with this many still open to every replacement afterwards, order cannot matter much
_TRIAL_MOVES = 1200  # the work to spend on trials, in simulated moves
_MOST_TRIALS = 80
_CHOICES = 12
_MOST_PENDING_PODS = 20

Problems = Counter[tuple[str, str]]


class Trials(NamedTuple):
    """How many orders are tried besides the likeliest."""

    most: int = _MOST_TRIALS
    after_failure: bool = True  # whether to look for an order that works when the likeliest does not
    until_one_differs: bool = False  # A search only needs to know that the order matters.


ALL_TRIALS, NO_TRIALS = Trials(), Trials(0)


class _Packing(SchedulingOrder):
    """Looks for a packing: the hardest pods first, each on the fullest node that takes it."""

    is_likeliest = False

    def __init__(self, simulated: SimulatedCluster) -> None:
        self._simulated = simulated

    def order(self, moves: list[Move]) -> list[Move]:
        def ease(move: Move) -> tuple[int, ...]:
            spec = move.replacement_spec.spec if move.replacement_spec else move.pod.spec
            return len(self._simulated.eligible(spec)), -spec.requests.get("cpu", 0), -spec.requests.get("memory", 0)

        return _regrouped(moves, sorted(moves, key=ease))

    def choose(self, scheduler: PodScheduler) -> NodeInfo | None:
        node_infos = _choices(scheduler)
        return node_infos[-1] if node_infos else None


class _Random(SchedulingOrder):
    """Any order, and any node that might be picked. A starved move goes last, and the others take its room."""

    is_likeliest = False

    def __init__(self, seed: int, starved_move: Move | None, wanted: set[NodeInfo], outages: set[Pod]) -> None:
        self._seed, self._starved_move, self._wanted, self._outages = seed, starved_move, wanted, outages
        self._random = Random(seed)

    def order(self, moves: list[Move]) -> list[Move]:
        self._random.seed(self._seed)
        shuffled = self._random.sample(moves, len(moves))
        starved = self._starved_move.workload if self._starved_move else None
        return _regrouped(moves, sorted(shuffled, key=lambda move: move.workload is starved))

    def choose(self, scheduler: PodScheduler) -> NodeInfo | None:
        node_infos = _choices(scheduler)
        return (
            self._random.choice([node_info for node_info in node_infos if node_info in self._wanted] or node_infos)
            if node_infos
            else None
        )

    def delays_scheduling(self) -> bool:
        return self._seed % 3 == 0 and self._random.random() < 0.7

    def evicts_last_pod_early(self, move: Move) -> bool:
        """Says whether this trial evicts a workload's last pod in its turn.

        A drain evicts such a pod at once, but one that is slow to stop is still replaced last.
        """
        return self._seed % 4 < 2 and move.pod in self._outages

    def pending_pods(self, simulated: SimulatedCluster) -> Iterable[Pod]:
        return list(islice((pod for pod in simulated.unscheduled if not pod.spec.unpredictable), _MOST_PENDING_PODS))


class _MissingPodsFirst(SchedulingOrder):
    """Whatever quota is freed goes to the pods that were waiting for it."""

    def loses_quota_to(self, demand: QuotaDemand) -> bool:
        return True


def _choices(scheduler: PodScheduler) -> list[NodeInfo]:
    """Returns the nodes that the scheduler might pick. Of its scores, only the one that outweighs the rest is used."""
    node_infos = list(islice(scheduler.feasible_nodes(), _CHOICES))
    tolerations = scheduler.pod.spec.tolerations
    return [
        node_info
        for node_info in node_infos
        if not (node_info.has_soft_taint and has_untolerated_soft_taint(node_info.node.taints, tolerations))
    ] or node_infos


def _regrouped(moves: list[Move], wanted: list[Move]) -> list[Move]:
    """Reorders the moves so that workloads take turns as in `wanted`. Each keeps its own order, which a drain sets."""
    queues: dict[object, list[Move]] = {}
    for move in reversed(moves):
        queues.setdefault(move.workload, []).append(move)
    return [queues[move.workload].pop() for move in wanted]


def problems_of(move: Move) -> Iterator[str]:
    if move.unschedulable and move.pod.ready:
        yield "waits" if move.pinned_reason and not move.down_until_uncordon else "stranded"
    if move.blocked:
        yield "blocked"
    # The scheduler can overlook for minutes that a victim's anti-affinity has gone with it.
    if any(victim.pod.ready or victim.pod.spec.anti_affinity for victim in move.victims):
        yield "preempts"
    if any(map(is_lost_to_preemption, move.victims)):
        yield "stranded"
    if move.outage or move.ports_down:
        yield "outage"


def _tally(moves: list[Move]) -> Problems:
    return Counter((problem, move.workload.key) for move in moves for problem in problems_of(move))


def _badness(problems: Problems) -> tuple[int, int]:
    grave = sum(count for (problem, _), count in problems.items() if problem in ("stranded", "blocked"))
    return grave, sum(problems.values())


def _order_cannot_matter(simulated: SimulatedCluster, moves: list[Move]) -> bool:
    """Says whether every replacement has nodes to spare, wherever the others land."""
    placed = [move for move in moves if move.replacement_spec and (move.target or move.unschedulable)]
    if len(placed) <= 1 and not simulated.unscheduled:
        return True
    if any(move.victims or (move.unschedulable and not move.pinned_reason) for move in placed):
        return False
    needed = min(len(placed) + len(simulated.unscheduled), _SPARE_NODES)
    return _have_spare_nodes(simulated, placed, needed)


def _have_spare_nodes(simulated: SimulatedCluster, moves: list[Move], needed: int) -> bool:
    moving = {move.pod.owner_uid for move in moves}
    one_of_each = {move.replacement_spec.spec: move for move in moves if move.replacement_spec and move.target}
    shapes_with_room = set()
    for move in one_of_each.values():
        scheduler = PodScheduler(simulated, move.replacement())
        if moving & scheduler.depends_on():
            return False
        if scheduler.only_needs_room and scheduler.shape in shapes_with_room:
            continue
        if len(list(islice(scheduler.feasible_nodes(), needed))) < needed:
            return False
        shapes_with_room.add(scheduler.shape)
    return True


def _other_orders(
    simulated: SimulatedCluster, moves: list[Move], outages: set[Pod], most: int
) -> Iterator[SchedulingOrder]:
    yield _Packing(simulated)
    evictions = list({move.workload: move for move in moves if move.replacement_spec and move.method == EVICT}.values())
    for seed in range(max(1, min(_TRIAL_MOVES // len(moves), most))):
        starved = evictions[seed // 2 % len(evictions)] if evictions and seed % 2 else None
        wanted = set(PodScheduler(simulated, starved.replacement()).feasible_nodes()) if starved else set()
        yield _Random(seed, starved, wanted, outages)


def workloads_losing_quota(simulated: SimulatedCluster, moves: list[Move], policy: Policy) -> set[str]:
    """Returns the workloads that fare worse if missing pods take the quota that the drain frees."""
    namespaces = {move.pod.namespace for move in moves} if simulated.missing else ()
    if all(demand.fits_quota for namespace in namespaces for demand in simulated.missing.get(namespace, ())):
        return set()
    start, tallies = simulated.checkpoint(), []
    for scheduling in (_MissingPodsFirst(), SchedulingOrder()):
        tallies.append(_tally(Simulation(simulated, moves, policy, scheduling).run()))
        simulated.roll_back(start)
    return {workload for _, workload in tallies[0] - tallies[1]}


def simulate(
    simulated: SimulatedCluster, moves: list[Move], policy: Policy, trials: Trials = ALL_TRIALS
) -> tuple[list[Move], set[str]]:
    """Applies the best order that was found. Returns its moves, and the workloads that another order treats worse."""
    start = simulated.checkpoint()
    likeliest = Simulation(simulated, moves, policy, SchedulingOrder()).run()
    if not trials.most or (not trials.after_failure and _badness(_tally(likeliest))[0]):
        return likeliest, set()
    if _order_cannot_matter(simulated, likeliest):
        return likeliest, set()
    tried = [(SchedulingOrder(), _tally(likeliest))]
    simulated.roll_back(start)
    for scheduling in _other_orders(simulated, moves, {move.pod for move in likeliest if move.outage}, trials.most):
        tried.append((scheduling, _tally(Simulation(simulated, moves, policy, scheduling).run())))
        simulated.roll_back(start)
        if trials.until_one_differs and tried[-1][1] - tried[0][1]:
            break
    best, least = min(tried, key=lambda trial: _badness(trial[1]))
    at_risk = {workload for _, problems in tried for _, workload in problems - least}
    return Simulation(simulated, moves, policy, best).run(), at_risk
