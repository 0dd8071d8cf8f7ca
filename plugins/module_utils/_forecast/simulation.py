"""One possible course of a drain, in which a budget refills only if the replacement can be placed."""

from __future__ import annotations

from dataclasses import replace

from .._admission.budgets import Arithmetic, arithmetic_of
from .._admission.operators import holder_of
from .._model.budget import Budget
from .._model.marks import HASH_LABEL
from .._model.policy import Policy
from .._scheduler.cluster import Cache, World
from .handover import consent_to, handover_mode, obstacle_to
from .move import AWAIT, DELETE, EVICT, HAND_OVER, Move
from .placer import Course, Placer

_NO_ROOM = "a second pod has no room while the old one runs"
_EXPLANATIONS = 20  # each reads every node, and in a full cluster they all say the same
_BUDGET_STATUSES: Cache[Budget, Arithmetic] = Cache()


def sums_of(world: World, budget: Budget) -> Arithmetic:
    known = world.cached(_BUDGET_STATUSES)
    if budget not in known:
        known[budget] = arithmetic_of(world.cluster, budget)
    return known[budget]


class Simulation:
    def __init__(self, world: World, moves: list[Move], policy: Policy, course: Course) -> None:
        self._world, self._policy, self._course = world, policy, course
        self._placer = Placer(world, course)
        self._waiting = course.order([move.fresh() for move in moves])
        self._pending: list[Move] = []  # replacements that have found no place so far
        self._untried: list[Move] = []  # ... and those that the scheduler has yet to look at
        self._explanations = _EXPLANATIONS
        self._started: list[Move] = []

    def run(self) -> list[Move]:
        """The moves in the order in which they start. The world is left as the drain would leave it."""
        self._waiting = [move for move in self._waiting if not self._settle_at_once(move)]
        # The scheduler retries a Pending pod only now and then, so one may fit already, or be able to preempt.
        self._placer.admit_rivals(preempting=True)
        self._waiting = [move for move in self._waiting if not self._hand_over_early(move)]
        while self._waiting or self._pending or self._untried:
            before = len(self._waiting)
            self._waiting = [move for move in self._waiting if not self._start(move)]
            if self._place_pending() or len(self._waiting) < before or self._preempt():
                continue
            if not self._waiting:
                break
            self._force()
        stranded = [move for move in self._started if move.stranded]
        self._placer.judge_stranded(stranded)
        self._placer.finish()
        for move in stranded:
            move.down = move.serves and not self._serves_on(move)
        return self._started

    def _settle_at_once(self, move: Move) -> bool:
        if move.method == EVICT and not move.pod.finished:
            return False
        if move.method in (AWAIT, HAND_OVER) and not move.pod.finished:
            self._world.remove(move.pod)
        move.early = move.method == HAND_OVER
        self._started.append(move)
        return True

    def _is_shut(self, move: Move) -> bool:
        if len(move.budgets) != 1:  # the server refuses an overlap outright, which is a finding of its own
            return False
        budget = move.budgets[0]
        return not sums_of(self._world, budget).lets_through(move.pod, self._world.healthy(budget))

    def _is_last(self, move: Move) -> bool:
        return move.serves and self._world.ready(move.workload) <= 1

    def _must_wait(self, move: Move) -> bool:
        return self._is_shut(move) or self._is_last(move)

    def _hand_over_early(self, move: Move) -> bool:
        wanted = handover_mode(move, self._policy) == "always" or len(move.budgets) > 1 or self._must_wait(move)
        move.early = wanted and self._hand_over(move)
        return move.early

    def _start(self, move: Move) -> bool:
        must_wait = self._must_wait(move)
        if must_wait and move.obstacle and self._course.hurries(move) and not self._is_shut(move):
            must_wait, move.outage = False, True
        if must_wait and self._untried:
            self._schedule(self._untried)
            self._untried = []
            must_wait = self._must_wait(move)
        if must_wait:
            return self._hand_over(move)
        self._evict(move)
        return True

    def _evict(self, move: Move) -> None:
        if len(move.budgets) > 1:
            move.method = DELETE
        self._world.remove(move.pod)
        self._started.append(move)
        self._placer.admit_rivals()
        if not move.blueprint:
            return
        if self._course.dawdles():
            self._untried.append(move)
        else:
            self._schedule([move])

    def _schedule(self, moves: list[Move]) -> None:
        for move in moves:
            if not self._placer.place(move, evicted=True):
                move.deferred = True
                self._pending.append(move)

    def _force(self) -> None:
        """Nothing can move, so go on as if allowed to: the user is owed every blocker at once."""
        forced: set[object] = set()
        waiting, self._waiting = self._waiting, []
        # What the drain does anyway comes first: it may be all that a shut budget is waiting for.
        anyway = {move for move in waiting if not self._is_shut(move) or self._holder(move)}
        for move in waiting:
            shares = {move.workload, *move.budgets}
            if shares & forced or (anyway and move not in anyway):
                self._waiting.append(move)
                continue
            forced |= shares
            if self._is_shut(move):
                move.holder = self._holder(move)
                move.blocked = not move.holder
                move.method = DELETE if move.blocked else EVICT
            move.outage = self._is_last(move)
            self._evict(move)

    def _holder(self, move: Move) -> str:
        sums = sums_of(self._world, move.budgets[0])
        return holder_of(self._world.cluster, sums, move.pod, self._policy.operator_budgets)

    def _hand_over(self, move: Move) -> bool:
        world, pod = self._world, move.pod
        if not pod.ready:
            return False
        objection, consent = consent_to(move, self._policy)
        obstacle = obstacle_to(world.cluster, move, self._policy) or self._futility(move) or objection
        if obstacle:
            move.obstacle = obstacle
            return False
        start = world.checkpoint()
        released = replace(pod, labels={key: value for key, value in pod.labels.items() if key != HASH_LABEL})
        world.remove(pod)
        world.add(released)
        if not self._placer.place(move, evicted=False):
            if not move.obstacle.startswith(_NO_ROOM):
                self._explanations -= 1
                why = f": {self._placer.misfit(move).message}" if self._explanations >= 0 else ""
                move.obstacle = f"{_NO_ROOM}{why}"
            world.roll_back(start)
            return False
        world.remove(released)
        self._placer.admit_rivals()
        move.method, move.consent, move.obstacle = HAND_OVER, consent, ""
        self._started.append(move)
        return True

    def _futility(self, move: Move) -> str:
        if len(move.budgets) == 1:
            budget = move.budgets[0]
            if sums_of(self._world, budget).allowed(self._world.healthy(budget) + 1) == 0:
                return "one more Ready pod would not open the budget"
        return ""

    def _place_pending(self) -> bool:
        waiting, self._pending, self._untried = self._pending + self._untried, [], []
        self._schedule(waiting)
        return len(self._pending) < len(waiting)

    def _preempt(self) -> bool:
        move = next(filter(self._placer.preempt, self._pending), None)
        if move:
            self._pending.remove(move)
        return move is not None

    def _serves_on(self, move: Move) -> bool:
        if self._world.ready(move.workload) > 0:
            return True
        # An operator may run each member as a workload of its own, as Rook does, under one budget.
        cluster, named = self._world.cluster, self._policy.operator_budgets
        return any(
            self._world.healthy(budget) > 0 and holder_of(cluster, sums_of(self._world, budget), move.pod, named)
            for budget in move.budgets
        )
