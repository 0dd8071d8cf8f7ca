# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The scheduler's part in a simulated drain: which node each replacement gets, if any."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from .._admission.quota import QuotaDemand, quota_refusal
from .._model.pod import Pod
from .._scheduler.cluster import NodeInfo, SimulatedCluster
from .._scheduler.scheduler import FitError, PodScheduler, refused
from .move import Move, move_of


class SchedulingOrder:
    """The choices that are the cluster's to make. This one takes the likeliest."""

    is_likeliest = True

    def order(self, moves: list[Move]) -> list[Move]:
        return moves

    def choose(self, scheduler: PodScheduler) -> NodeInfo | None:
        return next(scheduler.feasible_nodes(), None)

    def delays_scheduling(self) -> bool:
        """Says whether the next pod leaves before the last one's replacement is placed."""
        return False

    def evicts_last_pod_early(self, move: Move) -> bool:
        """Says whether a workload's last pod goes in its turn, and not once all else has moved."""
        return False

    def pending_pods(self, simulated: SimulatedCluster) -> Iterable[Pod]:
        """Returns the Pending pods that may get in before a replacement does."""
        return ()

    def loses_quota_to(self, demand: QuotaDemand) -> bool:
        """Says whether these missing pods get at the quota before a replacement does."""
        return demand.fits_quota


class Placer:
    def __init__(self, simulated: SimulatedCluster, scheduling: SchedulingOrder) -> None:
        self._simulated, self._scheduling = simulated, scheduling
        # By owner, the pods placed in this order that no Ready count includes, and whom they replace.
        self._spares: dict[str, list[tuple[Pod, Move | None]]] = {}
        self._pending: dict[Move, Pod] = {}  # replacements that were created, so take quota, and have no node

    def schedule_pending_pods(self, *, preempting: bool = False) -> None:
        for pending_pod in self._scheduling.pending_pods(self._simulated):
            placed = place_waiting_pod(self._simulated, pending_pod, self._scheduling)
            if preempting and not placed:
                placed = self._preempt_for(pending_pod)
            if placed:
                self._spares.setdefault(placed.owner_uid, []).append((placed, None))

    def place(self, move: Move, *, evicted: bool) -> bool:
        """Places the pod's replacement, and says whether it found a place.

        Where there is no node, an evicted pod's replacement stays Pending, and a hand-over is not begun.
        """
        replacement = move.replacement()
        if not self._creation_refusal(move, replacement):
            scheduler = PodScheduler(self._simulated, replacement)
            if node_info := self._scheduling.choose(scheduler):
                self._land(move, replacement, self._steered(move, scheduler, node_info))
            elif replacement.spec.unpredictable or self._simulated.cluster.has_no_nodes:  # the benefit of the doubt
                self._simulated.add(replace(replacement, node="?"))
                move.target = "?"
            elif evicted and move not in self._pending:
                self._pending[move] = replacement
                self._simulated.reserve(replacement)
        return bool(move.target) or self._take_spare(move)

    def preempt(self, move: Move) -> bool:
        replacement = move.replacement()
        if replacement.spec.priority <= self._simulated.lowest_priority or self._creation_refusal(move, replacement):
            return False
        option = PodScheduler(self._simulated, replacement).preemption()
        if option is None:
            return False
        victims = [move_of(self._simulated, pod) for pod in option[1]]
        for victim in victims:
            self._simulated.remove(victim.pod)
            victim.outage = victim.serves and not self._simulated.ready(victim.workload)
        self._land(move, replacement, option[0])
        for victim in victims:
            if victim.replacement_spec and not self.place(victim, evicted=True):
                self.preempt(victim)
        move.victims = (*victims, *(further for victim in victims for further in victim.victims))
        return True

    def can_create(self, move: Move) -> bool:
        return not self._creation_refusal(move, move.replacement())

    def fit_error(self, move: Move) -> FitError:
        refusal = self._creation_refusal(move, move.replacement())
        return refused(refusal) if refusal else fit_error_of(self._simulated, move)

    def explain_unschedulable(self, moves: Iterable[Move]) -> None:
        """Notes which of them only wait for their own node."""
        pinned_reasons: dict[str, str] = {}
        for move in sorted(moves, key=lambda move: move.workload.ordinal(move.pod.name)):
            replacement = move.replacement()
            refusal = self._creation_refusal(move, replacement)
            if refusal:
                move.fit_error = refused(refusal)
                move.pinned_reason = (
                    refusal if pinned_reasons.get(f"{move.pod.namespace}/{self._unready_before(move)}") else ""
                )
            else:
                move.pinned_reason = PodScheduler(self._simulated, replacement).pinned_reason(move.pod.node)
            pinned_reasons[move.pod.key] = move.pinned_reason

    def finish(self) -> None:
        while self._pending:
            self._simulated.reserve(self._pending.popitem()[1], -1)

    def _preempt_for(self, pending_pod: Pod) -> Pod | None:
        """Places a Pending pod by preemption, and returns it or None. The victims' replacements go where they fit."""
        simulated = self._simulated
        option = PodScheduler(simulated, pending_pod).preemption()
        if option is None:
            return None
        node_info, victims = option
        for pod in (pending_pod, *victims):
            simulated.remove(pod)
        placed = replace(pending_pod, node=node_info.name)
        simulated.add(placed)
        for victim in victims:
            elsewhere = victim.owner and self._scheduling.choose(PodScheduler(simulated, replace(victim, node="")))
            if elsewhere:
                simulated.add(replace(victim, node=elsewhere.name))
        return placed

    def _steered(self, move: Move, scheduler: PodScheduler, chosen: NodeInfo) -> NodeInfo:
        """Returns the node that a drain's taints lead a pod to, where it has a reason to prefer some."""
        simulated = self._simulated
        if not chosen.node.is_balanced and any(port.is_from_outside for port in simulated.ports_of(scheduler.pod)):
            return next((other for other in scheduler.feasible_nodes() if other.node.is_balanced), chosen)
        if scheduler.pod.spec.prefers_zones_apart and self._scheduling.is_likeliest:
            zone = simulated.node_infos[move.pod.node].node.zone
            return next(scheduler.feasible_nodes(zone), chosen) if zone else chosen
        return chosen

    def _land(self, move: Move, replacement: Pod, node_info: NodeInfo) -> None:
        if move in self._pending:
            self._simulated.reserve(self._pending.pop(move), -1)
        replacement.node = move.target = node_info.name
        self._simulated.add(replacement)
        if not replacement.ready and move.workload.kind != "StatefulSet":  # whose pods are not alike
            self._spares.setdefault(replacement.owner_uid, []).append((replacement, move))

    def _take_spare(self, move: Move) -> bool:
        """Counts a new sibling as the pod's replacement, and says whether there was one.

        A sibling that took the last place serves the workload as well as this replacement would have.
        """
        simulated, spares = self._simulated, self._spares.get(move.pod.owner_uid, [])
        for spare, replaced in spares:
            if (move.pod.ready or replaced is None) and spare in simulated.node_infos[spare.node].pods:
                spares.remove((spare, replaced))
                simulated.remove(spare)
                simulated.add(replace(spare, ready=move.pod.ready))
                move.target = spare.node
                if replaced:
                    replaced.target = ""
                return True
        return False

    def _creation_refusal(self, move: Move, replacement: Pod) -> str:
        if move in self._pending:
            return ""
        refusal = move.replacement_spec.refusal if move.replacement_spec else ""
        if not refusal and (usage := self._simulated.quotas(replacement.namespace)):
            refusal = quota_refusal(usage, replacement, self._demands_before(move, replacement))
        if refusal:
            return f"it cannot be created: {refusal}"
        earlier = self._unready_before(move)
        return earlier and f"the StatefulSet does not create it until {earlier} is Ready"

    def _demands_before(self, move: Move, replacement: Pod) -> Iterator[QuotaDemand]:
        demands = [
            demand
            for demand in self._simulated.missing.get(replacement.namespace, ())
            if self._scheduling.loses_quota_to(demand)
        ]
        yield from (
            demand for demand in demands if demand.pod.owner_uid != replacement.owner_uid
        )  # a sibling would serve as well
        if move.workload.is_parallel_set:
            members = self._simulated.cluster.members(move.workload, self._simulated.index)
            present = {
                pod.name for pod in (*members, *self._pending.values()) if pod.owner_uid == replacement.owner_uid
            }
            # It starts at its lowest ordinal, but skips one whose pod is still stopping.
            lower = [QuotaDemand(name, replacement, 1) for name in _lower_ordinals(move) if name not in present]
            missing = sum(demand.copies for demand in demands if demand.pod.owner_uid == replacement.owner_uid)
            yield from (*lower, QuotaDemand("its missing higher ordinals", replacement, missing - len(lower)))

    def _unready_before(self, move: Move) -> str:
        if not move.workload.ordered:
            return ""
        ready = {
            pod.name for pod in self._simulated.cluster.members(move.workload, self._simulated.index) if pod.healthy
        }
        return next((name for name in _lower_ordinals(move) if name not in ready), "")


def _lower_ordinals(move: Move) -> Iterator[str]:
    workload = move.workload
    return (f"{workload.name}-{n}" for n in range(workload.first_ordinal, workload.ordinal(move.pod.name)))


def fit_error_of(simulated: SimulatedCluster, move: Move) -> FitError:
    return PodScheduler(simulated, move.replacement()).explain()


def place_waiting_pod(
    simulated: SimulatedCluster, pod: Pod, scheduling: SchedulingOrder, *, ready: bool = False
) -> Pod | None:
    """Schedules a pod that exists already. Returns it as placed, if it fits anywhere."""
    nominated = simulated.node_infos.get(pod.nominated_node)
    node_info = nominated if nominated and not nominated.cordoned else scheduling.choose(PodScheduler(simulated, pod))
    if node_info is None:
        return None
    placed = replace(pod, node=node_info.name, ready=ready)
    simulated.remove(pod)
    simulated.add(placed)
    return placed
