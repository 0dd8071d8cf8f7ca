# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Waves: the largest sets of nodes that can go together, with placements carried from each to the next."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from .._forecast.forecast import SimulatedDrain, busy_nodes, findings_of, simulate_drain, simulated_cluster_of
from .._forecast.move import Move, is_drained
from .._forecast.placer import SchedulingOrder, place_waiting_pod
from .._forecast.trials import problems_of
from .._model.cluster import Cluster
from .._model.finding import Finding
from .._model.policy import Policy

_REJECTIONS = 16  # nodes in a row that cannot join a wave before it is closed
_EFFORT = 6  # simulated node drains for each place in a wave, which keeps planning linear
_LEAST_EFFORT = 300
_MOST_LOAD_CELLS = 60_000


@dataclass
class Wave:
    nodes: list[str]
    role: str  # control plane, etcd, canary or workers
    moves: list[Move]
    findings: list[Finding]
    loads: dict[str, float]  # each node's fullest resource, as a share, while this wave is out


class _WaveSearch:
    """Which nodes to try next for one wave. A batch that fails loses its offenders, or else is halved."""

    def __init__(self, queue: deque[str], limit: int) -> None:
        self.wave: list[str] = []
        self._queue, self._limit = queue, limit
        self._retry: deque[str] = deque()  # offenders in a batch, which may yet pass one at a time
        self._rejected: list[str] = []
        self._batch_size = limit
        self._misses = 0
        self._effort = max(_LEAST_EFFORT, _EFFORT * limit)

    def goes_on(self) -> bool:
        if self.is_completed_by([]):
            return False
        return not self.wave or (self._misses < _REJECTIONS and self._effort > 0)

    def is_completed_by(self, batch: list[str]) -> bool:
        return len(self.wave) + len(batch) == self._limit or not (self._queue or self._retry)

    def next_batch(self) -> list[str]:
        if self._queue:
            size = min(self._batch_size, self._limit - len(self.wave), len(self._queue))
            batch = [self._queue.popleft() for _ in range(size)]
        else:
            batch = [self._retry.popleft()]
        self._effort -= len(self.wave) + len(batch)
        return batch

    def settle(self, batch: list[str], offenders: set[str]) -> None:
        innocent = [name for name in batch if name not in offenders]
        if not offenders:
            self.wave += batch
            self._misses = 0
        elif len(batch) == 1:
            self._rejected += batch
            self._misses += 1
        elif 0 < len(innocent) < len(batch):
            self._retry.extend(name for name in batch if name in offenders)
            self._queue.extendleft(reversed(innocent))
            if self._effort <= 0:
                self._batch_size = len(innocent)
        else:
            self._queue.extendleft(reversed(batch))
            self._batch_size = len(batch) // 2

    def put_back(self) -> None:
        self._queue.extendleft(reversed([*self._retry, *self._rejected]))


class WavePlanner:
    def __init__(
        self, cluster: Cluster, due: Sequence[str], policy: Policy, members: Mapping[str, bool] | None = None
    ) -> None:
        """`members` are the nodes that hold the datastore, and whether each is healthy."""
        self._cluster, self._due, self._policy = cluster, due, policy
        self._members = members or {}
        self._simulated = simulated_cluster_of(cluster)
        self._busy = [name for name in busy_nodes(cluster) if name not in due]
        self._problems_alone: dict[str, set[tuple[str, str]]] = {}
        self._waves: list[Wave] = []

    def each_alone(self, batches: Sequence[Sequence[str]] = ()) -> list[Wave]:
        """Every batch, and every other node, against the cluster as it is today, for a roll whose order is not ours."""
        batched = {name for batch in batches for name in batch}
        for nodes in (*([name] for name in self._due if name not in batched), *batches):
            role = "control plane" if self._cluster.nodes[nodes[0]].control_plane else "workers"
            self._record(self._remove(list(nodes)), role)
            self._simulated.roll_back(0)
        return self._waves

    def plan(self, max_parallel: int) -> list[Wave]:
        nodes = self._cluster.nodes
        for name in self._due:
            self._simulated.node_infos[name].awaits_upgrade = True
            self._simulated.rerank(self._simulated.node_infos[name])
        serial = [name for name in self._due if nodes[name].control_plane or name in self._members]
        for name in sorted(serial, key=self._serial_order):
            self._finish(self._remove([name]), "control plane" if nodes[name].control_plane else "etcd")
        self._plan_workers(sorted(set(self._due) - set(serial)), max_parallel)
        return self._waves

    def _plan_workers(self, workers: list[str], max_parallel: int) -> None:
        resumed: deque[str] = deque()  # back in service before any other node goes
        queue: deque[str] = deque()
        offline = []
        for name in workers:
            node = self._cluster.nodes[name]
            if node.cordon:
                resumed.append(name)
            elif node.ready:
                queue.append(name)
            else:
                offline.append(name)
        if first := resumed or queue:
            canary = self._canary(first)
            first.remove(canary)
            self._finish(self._remove([canary]), "canary")
        for waiting in (resumed, queue):
            while waiting:
                self._finish(self._largest(waiting, max_parallel), "workers")
        for name in offline:
            self._finish(self._remove([name]), "workers")

    def _serial_order(self, name: str) -> tuple[bool, bool, int, str]:
        """A member that is out or down comes first, since the quorum can spare no other until it is back."""
        node = self._cluster.nodes[name]
        # Servers that run only etcd go before the API servers. A worker goes after, or its kubelet would overtake them.
        rank = 1 if node.control_plane else 0 if node.shows_datastore else 2
        return not node.cordon, self._members.get(name, node.ready), rank, name

    def _canary(self, queue: Collection[str]) -> str:
        """The worker with the fewest pods, but some: its pods are the ones that must move twice."""

        def size(name: str) -> tuple[bool, bool, int]:
            pods = sum(is_drained(pod, self._policy) for pod in self._simulated.node_infos[name].pods)
            return not self._cluster.nodes[name].cordon, pods == 0, pods

        candidates = sorted(queue, key=size)[:_REJECTIONS]
        resumed = (name for name in candidates if self._cluster.nodes[name].cordon or not self._alone(name))
        return next(resumed, candidates[0])

    def _largest(self, queue: deque[str], limit: int) -> SimulatedDrain:
        """Takes a wave from the queue."""
        search = _WaveSearch(queue, limit)
        while search.goes_on():
            batch = search.next_batch()
            is_first = len(search.wave) + len(batch) == 1  # a wave takes its first node whatever that one's problems
            drain = self._remove(search.wave + batch, thorough=is_first)
            suspects = {} if is_first else self._problems(drain)
            if not suspects and search.is_completed_by(batch):
                search.put_back()
                return drain
            self._simulated.roll_back(0)
            search.settle(batch, {name for name, problems in suspects.items() if problems - self._alone(name)})
        search.put_back()
        return self._remove(search.wave)

    def _remove(self, nodes: list[str], *, thorough: bool = True) -> SimulatedDrain:
        return simulate_drain(self._simulated, sorted(nodes), self._policy, self._busy, thorough=thorough)

    @staticmethod
    def _problems(drain: SimulatedDrain) -> dict[str, set[tuple[str, str]]]:
        """By node. A pod that waits for its node while its workload serves on is no reason to split a wave."""
        found: dict[str, set[tuple[str, str]]] = {}
        for move in drain.moves:
            problems = [problem for problem in problems_of(move) if problem != "waits"]
            if move.workload.key in drain.at_risk:
                problems.append("tight")
            for problem in problems:
                found.setdefault(move.pod.node, set()).add((problem, move.workload.key))
        for move in drain.crowded_out:
            found.setdefault(drain.nodes[-1], set()).add(("stranded", move.workload.key))
        return found

    def _alone(self, name: str) -> set[tuple[str, str]]:
        """The problems that a node has with no company, which a smaller wave would not fix."""
        if name not in self._problems_alone:
            self._problems_alone[name] = self._problems(self._remove([name], thorough=False)).get(name, set())
            self._simulated.roll_back(0)
        return self._problems_alone[name]

    def _record(self, drain: SimulatedDrain, role: str) -> None:
        node_infos = self._simulated.node_infos
        findings = findings_of(self._simulated, drain, self._policy, explain_pinned=False)
        drawable = (len(self._waves) + 1) * len(node_infos) <= _MOST_LOAD_CELLS
        loads = {name: max(node_info.shares()) for name, node_info in node_infos.items()} if drawable else {}
        self._waves.append(Wave(drain.nodes, role, drain.moves, findings, loads))

    def _finish(self, drain: SimulatedDrain, role: str) -> None:
        self._record(drain, role)
        if not self._policy.permanent:
            for name in drain.nodes:
                self._simulated.reopen(name)
        for move in drain.moves:
            if move.unschedulable:
                waiting = move.replacement()
                waiting.ready = False
                self._simulated.add(waiting)
                place_waiting_pod(self._simulated, waiting, SchedulingOrder(), ready=move.pod.ready)
        self._simulated.commit()
        self._problems_alone.clear()
