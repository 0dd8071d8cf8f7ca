# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""One possible order of a drain, in which a budget refills only if the replacement can be placed."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial
from math import ceil

from .._admission.budgets import BudgetStatus, budget_status_of
from .._admission.operators import opener_of
from .._model.budget import Budget
from .._model.ecosystem import NODE_HELPER_APPS
from .._model.endpoints import endpoints_of
from .._model.network import ServicePort
from .._model.policy import Policy
from .._scheduler.cluster import Cache, SimulatedCluster
from .._scheduler.scheduler import PINNED_BY_SELECTOR
from .handover import handover_mode, permission_for, release_label, why_no_handover
from .move import AWAIT, DELETE, EVICT, HAND_OVER, Move
from .placer import Placer, SchedulingOrder
from .withdrawal import spreads_that_count, withdrawal_of

_NO_ROOM = "a second pod has no room while the old one runs"
_EXPLANATIONS = 20  # each reads every node, and in a full cluster they all say the same
_MANY_ROUNDS = 6
_BUDGET_STATUSES: Cache[Budget, BudgetStatus] = Cache()


def cached_status_of(simulated: SimulatedCluster, budget: Budget) -> BudgetStatus:
    known = simulated.cached(_BUDGET_STATUSES)
    if budget not in known:
        known[budget] = budget_status_of(simulated.cluster, budget)
    return known[budget]


class Simulation:
    def __init__(
        self, simulated: SimulatedCluster, moves: list[Move], policy: Policy, scheduling: SchedulingOrder
    ) -> None:
        self._simulated, self._policy, self._scheduling = simulated, policy, scheduling
        self._placer = Placer(simulated, scheduling)
        self._waiting = scheduling.order([move.fresh() for move in moves])
        self._leaving = Counter(move.workload for move in moves)
        self._pending: list[Move] = []  # replacements that have found no place so far
        self._untried: list[Move] = []  # ... and those that the scheduler has yet to look at
        self._explanations = _EXPLANATIONS
        self._started: list[Move] = []
        self._to_withdraw: set[Move] = set()  # those that should leave their Services before they stop

    def run(self) -> list[Move]:
        """Returns the moves in the order in which they start, and leaves the simulated cluster as the drain would."""
        self._waiting = [move for move in self._waiting if not self._settle_at_once(move)]
        # The scheduler retries a Pending pod only now and then, so one may fit already, or be able to preempt.
        self._placer.schedule_pending_pods(preempting=True)
        self._waiting = [move for move in self._waiting if not self._hand_over_early(move)]
        while self._waiting or self._pending or self._untried:
            before = len(self._waiting)
            self._waiting = [move for move in self._waiting if not self._start(move)]
            if self._place_pending() or len(self._waiting) < before or self._preempt():
                continue
            if not self._waiting:
                break
            self._force()
        unschedulable = [move for move in self._started if move.unschedulable]
        self._placer.explain_unschedulable(unschedulable)
        self._placer.finish()
        for move in unschedulable:
            move.is_node_helper = self._is_node_helper(move)
            move.down_until_uncordon = move.serves and not move.is_node_helper and not self._serves_on(move)
        return self._started

    def _settle_at_once(self, move: Move) -> bool:
        if move.method == EVICT and not move.pod.finished:
            return False
        if move.method in (AWAIT, HAND_OVER) and not move.pod.finished:
            self._simulated.remove(move.pod)
        move.handover_first = move.method == HAND_OVER
        if move.handover_first:  # one that an earlier drain began
            move.withdrawn_labels = withdrawal_of(self._simulated.cluster, move, self._policy).labels
        self._started.append(move)
        return True

    def _budget_refuses(self, move: Move) -> bool:
        if len(move.budgets) != 1:  # the server refuses an overlap outright, which is a finding of its own
            return False
        budget = move.budgets[0]
        return not cached_status_of(self._simulated, budget).allows_eviction(move.pod, self._simulated.healthy(budget))

    def _is_last(self, move: Move) -> bool:
        return move.serves and self._simulated.ready(move.workload) <= 1

    def _must_wait(self, move: Move) -> bool:
        return (
            self._budget_refuses(move)
            or self._is_last(move)
            or any(map(partial(self._keeps, move), self._held_ports(move)))
        )

    def _held_ports(self, move: Move) -> list[ServicePort]:
        """Returns the ports of Services that have no Ready endpoint but this pod."""
        simulated = self._simulated
        if not (simulated.cluster.services and move.serves):
            return []
        # No simulated pod takes up a role, such as that of a replica, so only the real ones can be counted for that.
        return [
            port
            for port in simulated.ports_held_by(move.pod)
            if self._keeps(move, port) or list(endpoints_of(simulated.cluster, port)) == [move.pod]
        ]

    def _keeps(self, move: Move, port: ServicePort) -> bool:
        return move.replacement_spec is not None and port in self._simulated.ports_of(move.replacement())

    def _is_quicker_by_surge(self, move: Move) -> bool:
        """Says whether the pod's budget would let the pods go only in several rounds, and maxSurge in fewer."""
        if not move.budgets or self._leaving[move.workload] < _MANY_ROUNDS:
            return False
        allowed = self._allowed(move.budgets[0])
        return allowed < move.workload.max_surge and allowed * _MANY_ROUNDS <= self._leaving[move.workload]

    def _is_eviction_better(self, move: Move) -> bool:
        """Tells whether a hand-over would upset a spread that an eviction keeps, or would take more rounds."""
        if spreads_that_count(self._simulated.cluster, move):
            return True
        workload, leaving = move.workload, self._leaving[move.workload]
        if leaving <= workload.max_surge or not workload.max_surge:
            return False
        ready = self._simulated.ready(workload)
        at_once = self._allowed(move.budgets[0]) if move.budgets else workload.pace(ready)
        return ceil(leaving / max(1, min(at_once, ready - 1))) < ceil(leaving / workload.max_surge)

    def _allowed(self, budget: Budget) -> int:
        return cached_status_of(self._simulated, budget).allowed(self._simulated.healthy(budget))

    def _hand_over_early(self, move: Move) -> bool:
        needed = handover_mode(move, self._policy) == "always" or len(move.budgets) > 1 or self._must_wait(move)
        if not needed and withdrawal_of(self._simulated.cluster, move, self._policy).labels:
            self._to_withdraw.add(move)
        is_useful = move in self._to_withdraw or self._is_quicker_by_surge(move)
        wanted = needed or (is_useful and not self._is_eviction_better(move))
        move.handover_first = wanted and self._hand_over(move)
        move.is_optional = move.handover_first and not needed
        return move.handover_first

    def _start(self, move: Move) -> bool:
        must_wait = self._must_wait(move)
        if (
            must_wait
            and move.no_handover_reason
            and self._scheduling.evicts_last_pod_early(move)
            and not self._budget_refuses(move)
        ):
            must_wait, move.outage = False, True
        if must_wait and self._untried:
            self._schedule(self._untried)
            self._untried = []
            must_wait = self._must_wait(move)
        if must_wait:
            return self._hand_over(move)
        if move in self._to_withdraw and not move.outage:
            self._withdraw_first(move)
        self._evict(move)
        return True

    def _withdraw_first(self, move: Move) -> None:
        """Has the pod withdrawn before its eviction, if it may run beside its replacement for the delay."""
        cluster, policy = self._simulated.cluster, self._policy
        reason = why_no_handover(cluster, move, policy) or permission_for(move, policy)[0]
        if not reason and not self._placer.can_create(move):
            reason = "its replacement cannot be created while it runs"
        if not reason:
            move.withdrawn_labels, reason = withdrawal_of(cluster, move, policy, is_first=True)
        move.no_handover_reason = reason

    def _evict(self, move: Move) -> None:
        if len(move.budgets) > 1:
            move.method = DELETE
        move.ports_down = tuple(self._held_ports(move))
        self._simulated.remove(move.pod)
        self._started.append(move)
        self._placer.schedule_pending_pods()
        if not move.replacement_spec:
            return
        if self._scheduling.delays_scheduling():
            self._untried.append(move)
        else:
            self._schedule([move])

    def _schedule(self, moves: list[Move]) -> None:
        for move in moves:
            if not self._placer.place(move, evicted=True):
                move.deferred = True
                self._pending.append(move)

    def _force(self) -> None:
        """Goes on as if allowed to when nothing can move, since the user is owed every blocker at once."""
        forced: set[object] = set()
        waiting, self._waiting = self._waiting, []
        # What the drain does anyway comes first: it may be all that a closed budget is waiting for.
        anyway = {move for move in waiting if not self._budget_refuses(move) or self._opener(move)}
        for move in waiting:
            shares = {move.workload, *move.budgets}
            if shares & forced or (anyway and move not in anyway):
                self._waiting.append(move)
                continue
            forced |= shares
            if self._budget_refuses(move):
                move.opened_by = self._opener(move)
                move.blocked = not move.opened_by
                move.method = DELETE if move.blocked else EVICT
            move.outage = self._is_last(move)
            self._evict(move)

    def _opener(self, move: Move) -> str:
        status = cached_status_of(self._simulated, move.budgets[0])
        return opener_of(self._simulated.cluster, status, move.pod, self._policy.operator_budgets)

    def _hand_over(self, move: Move) -> bool:
        simulated, pod = self._simulated, move.pod
        if not pod.ready:
            return False
        objection, permitting_rules = permission_for(move, self._policy)
        no_handover_reason = why_no_handover(simulated.cluster, move, self._policy) or self._futility(move) or objection
        if no_handover_reason:
            move.no_handover_reason = no_handover_reason
            return False
        start = simulated.checkpoint()
        label, held = release_label(simulated.cluster, move), self._held_ports(move)
        released = replace(pod, labels={key: value for key, value in pod.labels.items() if key != label})
        simulated.remove(pod)
        simulated.add(released)
        if not self._placer.place(move, evicted=False):
            if not move.no_handover_reason.startswith(_NO_ROOM):
                self._explanations -= 1
                why = f": {self._placer.fit_error(move).message}" if self._explanations >= 0 else ""
                move.no_handover_reason = f"{_NO_ROOM}{why}"
            simulated.roll_back(start)
            return False
        simulated.remove(released)
        move.ports_down = tuple(port for port in held if not simulated.endpoints(port))
        self._placer.schedule_pending_pods()
        move.method, move.permitting_rules, move.no_handover_reason = HAND_OVER, permitting_rules, ""
        move.withdrawn_labels = withdrawal_of(simulated.cluster, move, self._policy).labels
        self._started.append(move)
        return True

    def _futility(self, move: Move) -> str:
        if len(move.budgets) == 1:
            budget = move.budgets[0]
            if cached_status_of(self._simulated, budget).allowed(self._simulated.healthy(budget) + 1) == 0:
                return "one more Ready pod would not open the PDB"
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

    def _is_node_helper(self, move: Move) -> bool:
        """Says whether an operator runs such a pod on each node, with no data and nothing that routes to it."""
        pod, cluster = move.pod, self._simulated.cluster
        if move.pinned_reason != PINNED_BY_SELECTOR or move.budgets or pod.spec.volumes.has_claims:
            return False
        if pod.labels.get("app") in NODE_HELPER_APPS:
            return True
        operator = move.workload.owner
        if operator is None or "app" not in pod.labels or cluster.services_of(pod):
            return False
        peers = (other for other in cluster.index.namespaces[pod.namespace] if other.node != pod.node)
        return any(
            other.labels.get("app") == pod.labels["app"] and cluster.workload_of(other).owner == operator
            for other in peers
        )

    def _serves_on(self, move: Move) -> bool:
        if self._simulated.ready(move.workload) > 0:
            return True
        # An operator may run each member as a workload of its own, as Rook does, under one budget.
        cluster, named = self._simulated.cluster, self._policy.operator_budgets
        return any(
            self._simulated.healthy(budget) > 0
            and opener_of(cluster, cached_status_of(self._simulated, budget), move.pod, named)
            for budget in move.budgets
        )
