# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Waves: the largest sets of nodes that can go together, with placements carried from each to the next."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import NamedTuple

from .._forecast.forecast import SimulatedDrain, busy_nodes, findings_of, simulate_drain, simulated_cluster_of
from .._forecast.move import Move, is_drained
from .._forecast.placer import SchedulingOrder, place_waiting_pod
from .._forecast.rebalance import open_workers
from .._forecast.shortfalls import Shortfall
from .._forecast.trials import ALL_TRIALS, NO_TRIALS, Trials, problems_of
from .._model.cluster import Cluster
from .._model.endpoints import is_leader
from .._model.finding import Finding, blockers
from .._model.node import Node
from .._model.pod import Pod
from .._model.policy import Policy
from .._scheduler.load import BEARABLE_LOAD
from .._scheduler.spread import keeps_to_zones
from .canary import canary_candidates
from .pools import Pool, wave_width
from .spread import SpreadOutlook
from .wave_search import MOST_REJECTIONS, WaveSearch, put_unlike_nodes_first

# The next two are shared out over the plan, so that a small one is searched in depth and a large one ends soon.
_TRIAL_MOVES = 6000  # simulated moves for trying other orders
_EFFORT_WHEN_FULL = 800  # simulated node drains for filling a wave once the room has run out
_NARROWING = 0.9
_MOST_LOAD_CELLS = 60_000
# Nodes that an earlier run left out come first. Those that it did long ago come late, so that a roll gets round.
_RESUMED, _FRESH, _LAPSED, _OFFLINE = range(4)


@dataclass
class Wave:
    nodes: list[str]
    role: str  # control plane, etcd, canary or workers
    moves: list[Move]
    findings: list[Finding]
    shortfalls: list[Shortfall]
    loads: dict[str, float]  # each node's fullest resource, as a share, while this wave is out
    pool: str = ""
    zone: str = ""


class _Turn(NamedTuple):
    """A set of nodes that a wave stays within."""

    rank: tuple[int, int, bool]  # Turns of one rank are zones of one pool, and may go in any order.
    pool: Pool
    zone: str
    queue: deque[str]


def _fitting_size(drain: SimulatedDrain) -> int:
    """Says how many nodes to try after these were too many, by the share of their pods that found a place."""
    placed = 1 - sum(move.unschedulable for move in drain.moves) / max(1, len(drain.moves))
    return max(1, int(len(drain.nodes) * min(placed, _NARROWING)))


def _finished_at(node: Node) -> int:
    return node.finished.at if node.finished else 0


def _stage(node: Node) -> int:
    if node.is_in_maintenance:
        return _RESUMED
    if not node.ready:
        return _OFFLINE
    return _LAPSED if node.finished else _FRESH


def _is_stranded(move: Move) -> bool:
    return move.unschedulable and move.pod.ready and not move.pinned_reason


def stranded_on_the_way(waves: Sequence[Wave]) -> int:
    """Counts the pods that block a wave for lack of room, which another order may leave them."""
    return sum(_is_stranded(move) for wave in waves if blockers(wave.findings) for move in wave.moves)


class WavePlanner:
    def __init__(
        self,
        cluster: Cluster,
        due: Sequence[str],
        policy: Policy,
        members: Mapping[str, bool],
        on_progress: Callable[[int], None],
    ) -> None:
        """`members` are the nodes that hold the datastore, and whether each is healthy.

        `on_progress` is told, again and again, how many nodes have their wave.
        """
        self._cluster, self._due, self._policy = cluster, due, policy
        self._members = members
        self._simulated = simulated_cluster_of(cluster)
        self._busy = [name for name in busy_nodes(cluster) if name not in due]
        self._problems_alone: dict[tuple[str, Trials], set[tuple[str, str]]] = {}
        pods = sum(len(self._simulated.node_infos[name].pods) for name in due)
        self._trials = Trials(max(1, min(ALL_TRIALS.most, _TRIAL_MOVES // max(1, pods))))
        self._on_progress = on_progress
        self._waves: list[Wave] = []
        self._planned = 0
        self._postponed: set[str] = set()
        self._leaders = {name: sum(is_leader(cluster, pod) for pod in self._drained_pods(name)) for name in due}
        self.spread = SpreadOutlook(self._simulated, policy)
        self.narrowed_zones: list[str] = []  # whose waves are narrower than asked for, so that pods can stay in them

    def each_alone(self, batches: Sequence[Sequence[str]] = ()) -> list[Wave]:
        """Forecasts each batch and each other node on today's cluster, for a roll whose order is not ours."""
        batched = {name for batch in batches for name in batch}
        for nodes in (*([name] for name in self._due if name not in batched), *batches):
            role = "control plane" if self._cluster.nodes[nodes[0]].control_plane else "workers"
            self._record(self._remove(list(nodes)), role)
            self._simulated.roll_back(0)
            resumed = [name for name in nodes if self._cluster.nodes[name].cordon]
            if resumed and batches:  # they are back in service before the next batch goes
                self._reopen(resumed)
                self._simulated.commit()
        return self._waves

    def plan(self, pools: Sequence[Pool], widths: Sequence[str], *, by_zone: bool) -> list[Wave]:
        """Plans the waves. `widths` bound those of a pool with no width of its own in turn, and the last the rest."""
        nodes = self._cluster.nodes
        for name in self._due:
            self._simulated.node_infos[name].awaits_upgrade = True
            self._simulated.rerank(self._simulated.node_infos[name])
        serial = [name for name in self._due if nodes[name].control_plane or name in self._members]
        for name in sorted(serial, key=self._serial_order):
            self._finish(self._remove([name]), "control plane" if nodes[name].control_plane else "etcd")
        first, with_canary = len(self._waves), set()
        turns = self._turns(set(self._due) - set(serial), pools, by_zone=by_zone)
        while turns:
            earlier_waves, turn = len(self._waves), turns[0]
            head = nodes[turn.queue[0]]
            if turn.pool.canary and turn.pool.name not in with_canary and (head.ready or head.cordon):
                with_canary.add(turn.pool.name)
                canary = self._canary([other for other in turns if other.rank == turn.rank])
                turn = next(other for other in turns if canary in other.queue)  # Its zone goes first.
                turn.queue.remove(canary)
                self._finish(self._remove([canary]), "canary")
            turns.remove(turn)
            _, pool, zone, queue = turn
            own = [pool.max_parallel] if pool.max_parallel else widths[len(self._waves) - first :] or widths[-1:]
            self._plan_workers(
                queue, self._with_room_in(zone, queue, [wave_width(width, len(pool.nodes)) for width in own])
            )
            for wave in self._waves[earlier_waves:]:
                wave.pool, wave.zone = pool.name, zone
        return self._waves

    def _turns(self, workers: Collection[str], pools: Sequence[Pool], *, by_zone: bool) -> list[_Turn]:
        nodes = self._cluster.nodes
        turns: dict[tuple[object, ...], _Turn] = {}
        for place, pool in enumerate(pools):
            zones = {name: nodes[name].zone if by_zone else "" for name in pool.nodes}
            begun = {zone for name, zone in zones.items() if name not in workers or nodes[name].cordon}
            leaders: Counter[str] = Counter()
            for name in zones.keys() & workers:
                leaders[zones[name]] += self._leaders[name]
            for name in sorted(
                zones.keys() & workers, key=lambda name: (_finished_at(nodes[name]), self._leaders[name], name)
            ):
                stage, zone = _stage(nodes[name]), zones[name]
                rank = (stage, place, zone not in begun)
                key = (*rank, not zone, leaders[zone], zone, name if stage == _OFFLINE else "")
                turns.setdefault(key, _Turn(rank, pool, zone, deque())).queue.append(name)
        return [turns[key] for key in sorted(turns)]

    def _with_room_in(self, zone: str, queue: Collection[str], widths: list[int]) -> list[int]:
        """Narrows the waves that would take a whole zone, if a workload there is to keep its place in that zone."""
        in_service = sum(node_info.node.zone == zone for node_info in open_workers(self._simulated))
        if not zone or in_service < 2 or min(len(queue), max(widths)) < in_service:
            return widths
        if not any(keeps_to_zones(self._cluster, pod) for name in queue for pod in self._drained_pods(name)):
            return widths
        self.narrowed_zones.append(zone)
        return [min(width, in_service - 1) for width in widths]

    def _plan_workers(self, queue: deque[str], widths: Sequence[int]) -> None:
        earlier_waves, fitting = len(self._waves), len(self._due)
        while queue:
            limit = min(fitting, widths[min(len(self._waves) - earlier_waves, len(widths) - 1)])
            drain = self._largest(queue, limit)
            if self._postpone_stranding_nodes(drain, queue):
                continue
            # In a full cluster, the next wave will be about as wide.
            fitting = max(len(drain.nodes) + 1, limit // 2) if self._is_full() else len(self._due)
            self._finish(drain, "workers")

    def _postpone_stranding_nodes(self, drain: SimulatedDrain, queue: deque[str]) -> bool:
        """Takes the wave back if a pod of it has no room yet, since later waves leave whole nodes empty."""
        stranding = {move.pod.node for move in drain.moves if _is_stranded(move)} - self._postponed
        if not (stranding and queue):
            return False
        self._simulated.roll_back(0)
        self._postponed |= stranding
        queue.extendleft(name for name in reversed(drain.nodes) if name not in stranding)
        queue.extend(sorted(stranding))
        return True

    def _serial_order(self, name: str) -> tuple[bool, bool, int, int]:
        """Returns the sort key of a node that goes alone.

        A member that is out or down comes first, since the quorum can spare no other until it is back. Nodes of one
        rank keep the order in which they were given, as kubespray needs its first control-plane host to lead.
        """
        node = self._cluster.nodes[name]
        # Servers that run only etcd go before the API servers. A worker goes after, or its kubelet would overtake them.
        rank = 1 if node.control_plane else 0 if node.shows_datastore else 2
        return not node.cordon, self._members.get(name, node.ready), rank, self._due.index(name)

    def _canary(self, turns: Sequence[_Turn]) -> str:
        """Chooses the first of the best candidates whose drain has no problem."""
        queues = [[self._cluster.nodes[name] for name in turn.queue] for turn in turns]
        candidates = canary_candidates(queues, self._drained_pods, self._leaders)
        # The nodes with the fewest pods often have the largest, so some from all over the list are tried too.
        candidates = candidates[:MOST_REJECTIONS] + candidates[:: max(1, len(candidates) // MOST_REJECTIONS)]
        fit = (node for node in candidates if node.cordon or not self._alone(node.name, self._trials))
        return next(fit, candidates[0]).name

    def _drained_pods(self, name: str) -> list[Pod]:
        return [pod for pod in self._simulated.node_infos[name].pods if is_drained(pod, self._policy)]

    def _largest(self, queue: deque[str], limit: int) -> SimulatedDrain:
        """Takes a wave from the queue. The search goes by the likeliest order, and only its result gets the others."""
        put_unlike_nodes_first(queue, limit, cache(self._owners_on), self._leaders)
        search = WaveSearch(queue, limit)
        while search.goes_on():
            batch = search.next_batch()
            nodes, is_last = search.wave + batch, search.is_completed_by(batch)
            trials = self._trials._replace(after_failure=len(nodes) == 1) if is_last else NO_TRIALS
            drain = self._remove(nodes, trials._replace(until_one_differs=len(nodes) > 1))
            # A wave takes its first node whatever that one's problems.
            suspects = self._problems(drain) if len(nodes) > 1 else {}
            if is_last and not suspects and (len(nodes) == 1 or not drain.at_risk):
                search.put_back()
                return drain
            is_full = bool(suspects) and self._is_full()
            self._simulated.roll_back(0)
            offenders = self._offenders(suspects, trials if drain.at_risk else NO_TRIALS, is_full=is_full)
            if offenders and is_full:
                search.limit_effort(_EFFORT_WHEN_FULL // len(self._due))
            if offenders and is_full and len(batch) > 1:
                search.cut_down(batch, _fitting_size(drain))
            else:
                search.settle(batch, offenders)
        drain = self._narrowed(search)
        search.put_back()
        return drain

    def _owners_on(self, name: str) -> list[str]:
        return [pod.owner_uid for pod in self._drained_pods(name) if pod.owner]

    def _narrowed(self, search: WaveSearch) -> SimulatedDrain:
        """Drops from the search's wave the nodes that another order of scheduling would treat badly."""
        while True:
            drain = self._remove(search.wave)
            if len(search.wave) == 1 or not drain.at_risk:
                return drain
            is_full = self._is_full()
            self._simulated.roll_back(0)
            offenders = self._offenders(self._problems(drain), self._trials, is_full=is_full)
            if not offenders:
                return self._remove(search.wave)
            offenders_last = sorted(search.wave, key=lambda name: name in offenders)
            search.drop(offenders_last[_fitting_size(drain) :])

    def _offenders(self, suspects: Mapping[str, set[tuple[str, str]]], trials: Trials, *, is_full: bool) -> set[str]:
        """Finds the nodes with a problem that they would not have alone. In a full cluster, the first will do."""
        offenders = (name for name, problems in suspects.items() if problems - self._alone(name, trials))
        return set(islice(offenders, 1 if is_full else None))

    def _is_full(self) -> bool:
        """Says whether most of the nodes that take pods are near their limit, as the simulation stands."""
        ranking = self._simulated.ranking
        return 2 * sum(max(node_info.shares()) > BEARABLE_LOAD for *_, node_info in ranking) > len(ranking)

    def _remove(self, nodes: list[str], trials: Trials | None = None) -> SimulatedDrain:
        self._on_progress(self._planned)
        return simulate_drain(self._simulated, sorted(nodes), self._policy, self._busy, trials or self._trials)

    @staticmethod
    def _problems(drain: SimulatedDrain) -> dict[str, set[tuple[str, str]]]:
        """Gives each node's problems. A pod that waits for its node is one only if its workload has too few."""
        found: dict[str, set[tuple[str, str]]] = {}
        for shortfall in drain.shortfalls:
            for name in shortfall.nodes if len(shortfall.nodes) > 1 else ():
                found.setdefault(name, set()).add(("short", shortfall.workload.key))
        for move in drain.moves:
            problems = [problem for problem in problems_of(move) if problem != "waits"]
            if move.workload.key in drain.at_risk:
                problems.append("tight")
            for problem in problems:
                found.setdefault(move.pod.node, set()).add((problem, move.workload.key))
        for move in drain.crowded_out:
            found.setdefault(drain.nodes[-1], set()).add(("stranded", move.workload.key))
        return found

    def _alone(self, name: str, trials: Trials) -> set[tuple[str, str]]:
        """Gives the problems that a node has with no company, which a smaller wave would not fix."""
        key = (name, trials._replace(after_failure=False))
        if key not in self._problems_alone:
            self._problems_alone[key] = self._problems(self._remove([name], key[1])).get(name, set())
            self._simulated.roll_back(0)
        return self._problems_alone[key]

    def _record(self, drain: SimulatedDrain, role: str) -> None:
        node_infos = self._simulated.node_infos
        findings = findings_of(self._simulated, drain, self._policy, explain_pinned=False)
        findings += self.spread.quorum_findings(drain.moves)
        drawable = (len(self._waves) + 1) * len(node_infos) <= _MOST_LOAD_CELLS
        loads = {name: max(node_info.shares()) for name, node_info in node_infos.items()} if drawable else {}
        self._waves.append(Wave(drain.nodes, role, drain.moves, findings, drain.shortfalls, loads))
        self._planned += len(drain.nodes)

    def _reopen(self, nodes: Sequence[str]) -> None:
        """Reopens the nodes, and places the pods that have been Pending since an earlier run drained them."""
        for name in nodes:
            self._simulated.reopen(name)
        displaced = {key for name in nodes for key in self._cluster.nodes[name].displaced}
        for pod in list(self._simulated.unscheduled) if displaced else ():
            if self._cluster.workload_of(pod).key in displaced:
                place_waiting_pod(self._simulated, pod, SchedulingOrder(), ready=True)

    def _finish(self, drain: SimulatedDrain, role: str) -> None:
        self._record(drain, role)
        if not self._policy.permanent:
            self._reopen(drain.nodes)
        victims = [victim for move in drain.moves for victim in move.victims]
        for move in (*drain.moves, *victims):
            if move.unschedulable:
                waiting = move.replacement()
                waiting.ready = False
                self._simulated.add(waiting)
                place_waiting_pod(self._simulated, waiting, SchedulingOrder(), ready=move.pod.ready)
        self._simulated.commit()
        self._problems_alone.clear()
