"""The scheduler's part in a simulated drain: which node each replacement gets, if any."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from .._admission.quota import Bid, quota_refusal
from .._model.pod import Pod
from .._scheduler.cluster import Host, World
from .._scheduler.scheduler import Fit, Misfit, refused
from .move import Move


class Course:
    """The choices that are the cluster's to make. This one takes the likeliest."""

    def order(self, moves: list[Move]) -> list[Move]:
        return moves

    def choose(self, fit: Fit) -> Host | None:
        return next(fit.hosts(), None)

    def dawdles(self) -> bool:
        """Whether the next pod leaves before the last one's replacement is placed."""
        return False

    def hurries(self, move: Move) -> bool:
        """Whether a workload's last pod goes in its turn, and not once all else has moved."""
        return False

    def rivals(self, world: World) -> Iterable[Pod]:
        """Pending pods that may get in before a replacement does."""
        return ()

    def yields_to(self, bid: Bid) -> bool:
        """Whether these missing pods get at the quota before a replacement does."""
        return bid.due


class Placer:
    def __init__(self, world: World, course: Course) -> None:
        self._world, self._course = world, course
        # By family, the pods placed in this course that no Ready count includes, and whom they replace.
        self._spares: dict[str, list[tuple[Pod, Move | None]]] = {}
        self._pending: dict[Move, Pod] = {}  # replacements that were created, so take quota, and have no node

    def admit_rivals(self, *, preempting: bool = False) -> None:
        for rival in self._course.rivals(self._world):
            placed = place_waiting_pod(self._world, rival, self._course)
            if preempting and not placed:
                placed = self._preempt_for(rival)
            if placed:
                self._spares.setdefault(placed.family, []).append((placed, None))

    def place(self, move: Move, *, evicted: bool) -> bool:
        """Where there is no node, an evicted pod's replacement stays Pending, and a hand-over is not begun."""
        successor = move.successor()
        if not self._creation_refusal(move, successor):
            host = self._course.choose(Fit(self._world, successor))
            if host:
                self._land(move, successor, host)
            elif successor.spec.unpredictable:  # given the benefit of the doubt, and a warning
                self._world.add(replace(successor, node="?"))
                move.target = "?"
            elif evicted and move not in self._pending:
                self._pending[move] = successor
                self._world.reserve(successor)
        return bool(move.target) or self._take_spare(move)

    def preempt(self, move: Move) -> bool:
        successor = move.successor()
        if successor.spec.priority <= self._world.lowest_priority or self._creation_refusal(move, successor):
            return False
        option = Fit(self._world, successor).preemption()
        if option:
            move.victims = tuple(option[1])
            for victim in move.victims:
                self._world.remove(victim)
            self._land(move, successor, option[0])
        return option is not None

    def misfit(self, move: Move) -> Misfit:
        refusal = self._creation_refusal(move, move.successor())
        return refused(refusal) if refusal else misfit_of(self._world, move)

    def judge_stranded(self, moves: Iterable[Move]) -> None:
        """Notes which of them only wait for their own node."""
        tied: dict[str, str] = {}
        for move in sorted(moves, key=lambda move: move.workload.ordinal(move.pod.name)):
            successor = move.successor()
            refusal = self._creation_refusal(move, successor)
            if refusal:
                move.misfit = refused(refusal)
                move.tie = refusal if tied.get(f"{move.pod.namespace}/{self._unready_before(move)}") else ""
            else:
                move.tie = Fit(self._world, successor).tie(move.pod.node)
            tied[move.pod.key] = move.tie

    def finish(self) -> None:
        while self._pending:
            self._world.reserve(self._pending.popitem()[1], -1)

    def _preempt_for(self, rival: Pod) -> Pod | None:
        """The victims' own replacements go wherever they fit."""
        world = self._world
        option = Fit(world, rival).preemption()
        if option is None:
            return None
        host, victims = option
        for pod in (rival, *victims):
            world.remove(pod)
        placed = replace(rival, node=host.name)
        world.add(placed)
        for victim in victims:
            refuge = victim.owner and self._course.choose(Fit(world, replace(victim, node="")))
            if refuge:
                world.add(replace(victim, node=refuge.name))
        return placed

    def _land(self, move: Move, successor: Pod, host: Host) -> None:
        if move in self._pending:
            self._world.reserve(self._pending.pop(move), -1)
        successor.node = move.target = host.name
        self._world.add(successor)
        if not successor.ready and move.workload.kind != "StatefulSet":  # whose pods are not alike
            self._spares.setdefault(successor.family, []).append((successor, move))

    def _take_spare(self, move: Move) -> bool:
        """A new sibling that took the last place serves the workload as well as this replacement would have."""
        world, spares = self._world, self._spares.get(move.pod.family, [])
        for spare, replaced in spares:
            if (move.pod.ready or replaced is None) and spare in world.hosts[spare.node].pods:
                spares.remove((spare, replaced))
                world.remove(spare)
                world.add(replace(spare, ready=move.pod.ready))
                move.target = spare.node
                if replaced:
                    replaced.target = ""
                return True
        return False

    def _creation_refusal(self, move: Move, successor: Pod) -> str:
        if move in self._pending:
            return ""
        refusal = move.blueprint.refusal if move.blueprint else ""
        if not refusal and (usage := self._world.quotas(successor.namespace)):
            refusal = quota_refusal(usage, successor, self._bids_before(move, successor))
        if refusal:
            return f"it cannot be created: {refusal}"
        earlier = self._unready_before(move)
        return earlier and f"the StatefulSet does not create it until {earlier} is Ready"

    def _bids_before(self, move: Move, successor: Pod) -> Iterator[Bid]:
        bids = [bid for bid in self._world.missing.get(successor.namespace, ()) if self._course.yields_to(bid)]
        yield from (bid for bid in bids if bid.pod.family != successor.family)  # a sibling would serve as well
        if move.workload.is_parallel_set:
            members = self._world.cluster.members(move.workload, self._world.index)
            present = {pod.name for pod in (*members, *self._pending.values()) if pod.family == successor.family}
            # It starts at its lowest ordinal, but skips one whose pod is still stopping.
            lower = [Bid(name, successor, 1) for name in _lower_ordinals(move) if name not in present]
            missing = sum(bid.copies for bid in bids if bid.pod.family == successor.family)
            yield from (*lower, Bid("its missing higher ordinals", successor, missing - len(lower)))

    def _unready_before(self, move: Move) -> str:
        if not move.workload.ordered:
            return ""
        ready = {pod.name for pod in self._world.cluster.members(move.workload, self._world.index) if pod.healthy}
        return next((name for name in _lower_ordinals(move) if name not in ready), "")


def _lower_ordinals(move: Move) -> Iterator[str]:
    workload = move.workload
    return (f"{workload.name}-{n}" for n in range(workload.first_ordinal, workload.ordinal(move.pod.name)))


def misfit_of(world: World, move: Move) -> Misfit:
    return Fit(world, move.successor()).explain()


def place_waiting_pod(world: World, pod: Pod, course: Course, *, ready: bool = False) -> Pod | None:
    """Schedules a pod that exists already. Returns it as placed, if it fits anywhere."""
    nominated = world.hosts.get(pod.nominated_node)
    host = nominated if nominated and not nominated.cordoned else course.choose(Fit(world, pod))
    if host is None:
        return None
    placed = replace(pod, node=host.name, ready=ready)
    world.remove(pod)
    world.add(placed)
    return placed
