"""The scheduler is greedy and its order is not ours, so a close fit is tried in many orders."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

from .._admission.quota import Bid
from .._model.constraints import puts_off
from .._model.pod import Pod
from .._model.policy import Policy
from .._scheduler.cluster import Host, World
from .._scheduler.scheduler import Fit
from .move import EVICT, Move
from .placer import Course
from .simulation import Simulation

_SPARE_HOSTS = 6  # with this many still open to every replacement afterwards, order cannot matter much
_TRIAL_MOVES = 1200  # the work to spend on trials, in simulated moves
_MOST_TRIALS = 80
_CHOICES = 12
_RIVALS = 20

Troubles = Counter[tuple[str, str]]


class _Packing(Course):
    """Looks for a packing: the hardest pods first, each on the fullest host that takes it."""

    def __init__(self, world: World) -> None:
        self._world = world

    def order(self, moves: list[Move]) -> list[Move]:
        def ease(move: Move) -> tuple[int, ...]:
            spec = move.blueprint.spec if move.blueprint else move.pod.spec
            return len(self._world.eligible(spec)), -spec.requests.get("cpu", 0), -spec.requests.get("memory", 0)

        return _regrouped(moves, sorted(moves, key=ease))

    def choose(self, fit: Fit) -> Host | None:
        hosts = _choices(fit)
        return hosts[-1] if hosts else None


class _Random(Course):
    """Any order, and any host that might be picked. With a victim: it goes last, and the others take its room."""

    def __init__(self, seed: int, victim: Move | None, wanted: set[Host], outages: set[Pod]) -> None:
        self._seed, self._victim, self._wanted, self._outages = seed, victim, wanted, outages
        self._random = Random(seed)

    def order(self, moves: list[Move]) -> list[Move]:
        self._random.seed(self._seed)
        shuffled = self._random.sample(moves, len(moves))
        victim = self._victim.workload if self._victim else None
        return _regrouped(moves, sorted(shuffled, key=lambda move: move.workload is victim))

    def choose(self, fit: Fit) -> Host | None:
        hosts = _choices(fit)
        return self._random.choice([host for host in hosts if host in self._wanted] or hosts) if hosts else None

    def dawdles(self) -> bool:
        return self._seed % 3 == 0 and self._random.random() < 0.7

    def hurries(self, move: Move) -> bool:
        """A drain evicts such a pod at once, but one that is slow to stop is still replaced last."""
        return self._seed % 4 < 2 and move.pod in self._outages

    def rivals(self, world: World) -> Iterable[Pod]:
        return list(islice((pod for pod in world.unscheduled if not pod.spec.unpredictable), _RIVALS))


class _Outbid(Course):
    """Whatever quota is freed goes to the pods that were waiting for it."""

    def yields_to(self, bid: Bid) -> bool:
        return True


def _choices(fit: Fit) -> list[Host]:
    """Hosts that the scheduler might pick. Its scores are not modelled, but for the one that outweighs the others."""
    hosts = list(islice(fit.hosts(), _CHOICES))
    tolerations = fit.pod.spec.tolerations
    return [host for host in hosts if not (host.shunned and puts_off(host.node.taints, tolerations))] or hosts


def _regrouped(moves: list[Move], wanted: list[Move]) -> list[Move]:
    """The workloads take turns as in `wanted`. Within one, the order stays: that much a drain controls."""
    queues: dict[object, list[Move]] = {}
    for move in reversed(moves):
        queues.setdefault(move.workload, []).append(move)
    return [queues[move.workload].pop() for move in wanted]


def troubles_of(move: Move) -> Iterator[str]:
    if move.stranded and move.pod.ready:
        yield "waits" if move.tie and not move.down else "stranded"
    if move.blocked:
        yield "blocked"
    # The scheduler can overlook for minutes that a victim's anti-affinity has gone with it.
    if any(victim.ready or victim.spec.anti_affinity for victim in move.victims):
        yield "preempts"
    if move.outage:
        yield "outage"


def _tally(moves: list[Move]) -> Troubles:
    return Counter((trouble, move.workload.key) for move in moves for trouble in troubles_of(move))


def _badness(troubles: Troubles) -> tuple[int, int]:
    grave = sum(count for (trouble, _), count in troubles.items() if trouble in ("stranded", "blocked"))
    return grave, sum(troubles.values())


def _is_roomy(world: World, moves: list[Move]) -> bool:
    """Whether every replacement has nodes to spare, wherever the others land."""
    placed = [move for move in moves if move.blueprint and (move.target or move.stranded)]
    if len(placed) <= 1 and not world.unscheduled:
        return True
    if any(move.victims or (move.stranded and not move.tie) for move in placed):
        return False
    needed = min(len(placed) + len(world.unscheduled), _SPARE_HOSTS)
    return _have_spare_nodes(world, placed, needed)


def _have_spare_nodes(world: World, moves: list[Move], needed: int) -> bool:
    moving = {move.pod.family for move in moves}
    one_of_each = {move.blueprint.spec: move for move in moves if move.blueprint and move.target}
    shapes_with_room = set()
    for move in one_of_each.values():
        fit = Fit(world, move.successor())
        if moving & fit.depends_on():
            return False
        if fit.only_needs_room and fit.shape in shapes_with_room:
            continue
        if len(list(islice(fit.hosts(), needed))) < needed:
            return False
        shapes_with_room.add(fit.shape)
    return True


def _other_courses(world: World, moves: list[Move], outages: set[Pod]) -> Iterator[Course]:
    yield _Packing(world)
    victims = list({move.workload: move for move in moves if move.blueprint and move.method == EVICT}.values())
    for seed in range(max(1, min(_TRIAL_MOVES // len(moves), _MOST_TRIALS))):
        victim = victims[seed // 2 % len(victims)] if victims and seed % 2 else None
        yield _Random(seed, victim, set(Fit(world, victim.successor()).hosts() if victim else ()), outages)


def outbid_workloads(world: World, moves: list[Move], policy: Policy) -> set[str]:
    """Those that fare worse if missing pods take the quota that the drain frees."""
    namespaces = {move.pod.namespace for move in moves} if world.missing else ()
    if all(bid.due for namespace in namespaces for bid in world.missing.get(namespace, ())):
        return set()
    start, tallies = world.checkpoint(), []
    for course in (_Outbid(), Course()):
        tallies.append(_tally(Simulation(world, moves, policy, course).run()))
        world.roll_back(start)
    return {workload for _, workload in tallies[0] - tallies[1]}


def simulate(world: World, moves: list[Move], policy: Policy, *, thorough: bool = True) -> tuple[list[Move], set[str]]:
    """The best course that was found, applied to the world, and the workloads that another course treats worse.

    Unless it is `thorough`, it takes a failure of the likeliest course for an answer.
    """
    start = world.checkpoint()
    likeliest = Simulation(world, moves, policy, Course()).run()
    if (not thorough and _badness(_tally(likeliest))[0]) or _is_roomy(world, likeliest):
        return likeliest, set()
    tried = [(Course(), _tally(likeliest))]
    world.roll_back(start)
    for course in _other_courses(world, moves, {move.pod for move in likeliest if move.outage}):
        tried.append((course, _tally(Simulation(world, moves, policy, course).run())))
        world.roll_back(start)
    best, least = min(tried, key=lambda trial: _badness(trial[1]))
    at_risk = {workload for _, troubles in tried for _, workload in troubles - least}
    return Simulation(world, moves, policy, best).run(), at_risk
