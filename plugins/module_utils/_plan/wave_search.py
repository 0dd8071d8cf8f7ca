# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which nodes to try next for one wave, within a bounded effort."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping
from itertools import islice

MOST_REJECTIONS = 16  # nodes in a row that cannot join a wave before it is closed
_EFFORT = 6  # simulated node drains for each place in a wave, which keeps planning linear
_LEAST_EFFORT = 300
_LOOK_AHEAD = 12


def put_unlike_nodes_first(
    queue: deque[str], count: int, owners_on: Callable[[str], Collection[str]], leaders: Mapping[str, int]
) -> None:
    """Moves `count` nodes that share few workloads to the front of the queue.

    A workload's pods move one after another, so a wave of such nodes is quickest. Nodes with leaders stay behind.
    """
    chosen: list[str] = []
    owners: Counter[str] = Counter()

    def shared(name: str) -> tuple[int, int]:
        return leaders[name], sum(filter(None, map(owners.get, owners_on(name))))

    while queue and len(chosen) < count:
        name = min(islice(queue, _LOOK_AHEAD), key=shared)
        queue.remove(name)
        chosen.append(name)
        owners.update(owners_on(name))
    queue.extendleft(reversed(chosen))


class WaveSearch:
    """A batch that fails loses its offenders, or else is cut down."""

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
        return not self.wave or (self._misses < MOST_REJECTIONS and self._effort > 0)

    def is_completed_by(self, batch: list[str]) -> bool:
        if len(self.wave) + len(batch) == self._limit or self._effort <= 0:
            return bool(batch or self.wave)
        return not (self._queue or self._retry)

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

    def cut_down(self, batch: list[str], size: int) -> None:
        """Puts the batch back and shrinks the next. In a full cluster, how many go matters more than which."""
        self._queue.extendleft(reversed(batch))
        self._batch_size = max(1, min(size - len(self.wave), len(batch) - 1))

    def limit_effort(self, effort: int) -> None:
        self._effort = min(self._effort, effort)

    def drop(self, nodes: list[str]) -> None:
        self.wave = [name for name in self.wave if name not in nodes]
        self._rejected += nodes

    def put_back(self) -> None:
        self._queue.extendleft(reversed([*self._retry, *self._rejected]))
