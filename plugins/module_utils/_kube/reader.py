# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads a live cluster, in pages, keeping only what the model needs."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from .._model.cluster import Cluster
from .._model.raw import Json
from .._model.replica_set_owners import REPLICA_SET_OWNERS
from .._model.version import version_in
from .api import Api
from .errors import ApiError
from .kinds import KINDS, path_of

# For each pod, the `where` expressions that hold for it.
WhereMatcher = Callable[[Sequence[Json]], Sequence[frozenset[str]]]
T = TypeVar("T")
R = TypeVar("R")
_MOST_BY_NAME = 20


def parallel_map(work: Callable[[T], R], items: Iterable[T], most: int = 8) -> list[R]:
    with ThreadPoolExecutor(most) as pool:
        return list(pool.map(work, items))


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pauses the garbage collector.

    Reading and planning make millions of objects and no garbage cycles, and the collector would double the time.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            # Moves the new objects to the oldest generation, or the next collection would walk them all.
            gc.freeze()
            gc.unfreeze()
            gc.enable()


def put_all(cluster: Cluster, kind: str, items: Sequence[Json], where_matcher: WhereMatcher | None) -> None:
    tags = where_matcher(items) if where_matcher and kind == "Pod" else [frozenset()] * len(items)
    for item, matched in zip(items, tags):
        cluster.put(kind, item, matched)


def remember_node(api: Api, raw: Json) -> None:
    """Remembers the node for a later write, without its status, which is most of its size and decides no write."""
    api.remember(path_of("Node", name=raw["metadata"]["name"]), {**raw, "status": {}})


class Reader:
    def __init__(self, api: Api, where_matcher: WhereMatcher | None = None, namespace: str = "") -> None:
        self._api, self._where_matcher, self._namespace = api, where_matcher, namespace
        self._lock = threading.Lock()
        self.cluster = Cluster()
        self.versions: dict[str, str] = {}  # where each kind's watch starts
        self.finished_at = 0.0  # by the monotonic clock

    def read(self, kinds: Sequence[str], queries: Mapping[str, Sequence[Mapping[str, str]]] | None = None) -> Cluster:
        """Reads these kinds of object. Pods come before their owners, so that no pod seems to have lost its own."""

        def fetch(kind: str) -> None:
            self._list(kind, (queries or {}).get(kind, ({},)))

        self.cluster.server_version = version_in(self._api.server_version())
        first = [kind for kind in ("Node", "Pod") if kind in kinds]
        with gc_paused():
            for kind in first:
                fetch(kind)
            parallel_map(fetch, [kind for kind in kinds if kind not in first and self._may_exist(kind)], 4)
        self.cluster.now, self.finished_at = self._api.now(), time.monotonic()
        return self.cluster

    def _may_exist(self, kind: str) -> bool:
        """Another project's kind is read only if a pod points to it, so that nobody else needs the right to."""
        pods = self.cluster.pods.values()
        if kind == "VirtualMachineInstance":
            return any(pod.runs_a_virtual_machine for pod in pods)
        if kind in REPLICA_SET_OWNERS and not KINDS[kind].required:
            label = REPLICA_SET_OWNERS[kind].hash_label
            return any(label in pod.labels or (pod.released and pod.released.kind == kind) for pod in pods)
        return True

    def complete(self, kinds: Sequence[str]) -> Cluster:
        """Reads those of the kinds that have not been read yet."""
        return self.read([kind for kind in kinds if kind not in self.versions])

    def _list(self, kind: str, queries: Sequence[Mapping[str, str]], restarts: int = 2) -> None:
        try:
            for page in (page for query in queries for page in self._api.pages(path_of(kind, self._namespace), query)):
                with self._lock:
                    put_all(self.cluster, kind, page["items"] or (), self._where_matcher)
                for raw in (page["items"] or ()) if kind == "Node" else ():
                    remember_node(self._api, raw)
                self.versions[kind] = page["metadata"]["resourceVersion"]
                self._api.interrupt()
        except ApiError as error:
            if error.code == 410 and restarts:  # the snapshot that the pages share has expired
                with self._lock:
                    for key in self.cluster.keys(kind):
                        self.cluster.drop(kind, key)
                self._list(kind, queries, restarts - 1)
            elif KINDS[kind].required or error.code not in (403, 404):
                raise
            elif error.code == 403:
                self.cluster.unread[kind] = f"Missing permission: list {KINDS[kind].resource}."


def read_leader_leases(api: Api, cluster: Cluster) -> None:
    """Adds the Leases that programs elect their leaders with. They only decide an order, so they may be missing."""
    lease = KINDS["Lease"]
    with suppress(ApiError):
        query = {"fieldSelector": f"metadata.namespace!={lease.namespace}"}
        put_all(cluster, "Lease", api.items(f"/apis/{lease.api}/{lease.resource}", query), None)


def by_name(names: Sequence[str]) -> list[dict[str, str]]:
    return [{"fieldSelector": f"metadata.name={name}"} for name in names]


def on_nodes(names: Sequence[str]) -> list[dict[str, str]]:
    return [{"fieldSelector": f"spec.nodeName={name}"} for name in names]


def read_nodes(api: Api, names: Sequence[str]) -> Cluster:
    """Reads at least these nodes. A task that runs once for each node must not list all, unless to suggest a name."""
    if 0 < len(names) <= _MOST_BY_NAME:
        cluster = Reader(api).read(("Node",), {"Node": by_name(names)})
        if cluster.nodes.keys() >= set(names):
            return cluster
    return Reader(api).read(("Node",))
