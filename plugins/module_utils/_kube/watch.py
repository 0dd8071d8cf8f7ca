# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Watches that survive drops, expiry and restarts. Threads only listen: the cluster changes on the caller's thread."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple
from urllib.parse import urlencode

from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.raw import Json
from .api import Api
from .errors import ApiError
from .kinds import path_of
from .reader import remember_node
from .transport import Response

_WATCH_SECONDS = 20  # also how long a connection that died in silence can go unnoticed
_RENEWAL_WAIT = 10


class WatchSpec(NamedTuple):
    kind: str
    query: Mapping[str, str] = {}
    holds: Callable[[str], bool] = lambda key: True  # whether a known object is this watch's to keep up to date
    takes: Callable[[Json], bool] = lambda raw: True


def _raise(error: Exception) -> None:
    raise error


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(None, lines)


class Watcher:
    def __init__(self, api: Api, cluster: Cluster) -> None:
        self._api, self._cluster = api, cluster
        self._inbox: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._closed = threading.Event()
        self._streams: dict[int, Response] = {}
        self._broken: dict[int, str] = {}
        self._count = 0
        self._refused_since = 0.0

    @property
    def problem(self) -> str:
        """Why the picture of the cluster may be out of date. Empty while every watch is connected."""
        return next(iter(self._broken.values()), "")

    def follow(self, scope: WatchSpec, version: str) -> None:
        """Starts to watch a scope in a thread of its own. With no version, it lists the objects first."""
        self._count += 1
        self._broken[self._count] = "connecting"
        threading.Thread(target=self._listen, args=(self._count, scope, version), daemon=True).start()

    def post(self, work: Callable[[], object]) -> None:
        """Queues work for `apply_events` to run. Any thread may call this."""
        self._inbox.put(work)

    def apply_events(self, timeout: float) -> None:
        """Waits for news, then applies all that there is."""
        try:
            self._inbox.get(timeout=timeout)()
        except Empty:
            return
        for _ in range(self._inbox.qsize()):
            self._inbox.get()()

    def close(self) -> None:
        self._closed.set()
        for stream in list(self._streams.values()):
            stream.abort()

    def _listen(self, number: int, scope: WatchSpec, version: str) -> None:
        while not self._closed.is_set():
            try:
                version = version or self._relist(scope)
                for reached in self._stream(number, scope, version):
                    version = reached
            except (UserError, ValueError) as error:
                expired = isinstance(error, ApiError) and error.code in (410, 504)
                version = "" if expired else version
                self.post(partial(self._broken.__setitem__, number, str(error)))
                self._note_refusal(error)
                self._closed.wait(0.05 if expired else max(0.3, min(getattr(error, "retry_after", 0), 5)))
            else:
                self._closed.wait(0.05)

    def _note_refusal(self, error: Exception) -> None:
        """Credentials that stay refused end the work, after a while in which someone may renew them."""
        if not isinstance(error, ApiError) or error.code != 401:
            return
        self._refused_since = self._refused_since or time.monotonic()
        if time.monotonic() > self._refused_since + _RENEWAL_WAIT:
            self.post(partial(_raise, error))

    def _stream(self, number: int, scope: WatchSpec, version: str) -> Iterator[str]:
        """Posts each event, and yields the version to resume from."""
        query = {
            "watch": 1,
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": _WATCH_SECONDS,
        }
        path = f"{path_of(scope.kind)}?{urlencode({**scope.query, **query})}"
        stream = self._streams[number] = self._api.open("GET", path, timeout=_WATCH_SECONDS + 5)
        if self._closed.is_set():
            stream.abort()
        self._refused_since = 0.0
        self.post(partial(self._broken.pop, number, None))
        for line in _lines(stream.chunks):
            event = json.loads(line)
            raw = event["object"]
            if event["type"] == "ERROR":
                stream.abort()
                raise ApiError(f"a watch of {scope.kind}", raw.get("code", 500), raw, 0)
            if event["type"] != "BOOKMARK" and scope.takes(raw):
                self.post(partial(self._apply, scope.kind, event["type"], raw))
            yield raw["metadata"]["resourceVersion"]

    def _relist(self, scope: WatchSpec) -> str:
        pages = list(self._api.pages(path_of(scope.kind), scope.query))
        self.post(partial(self._replace, scope, [item for page in pages for item in page["items"] or ()]))
        return str(pages[-1]["metadata"]["resourceVersion"])

    def _apply(self, kind: str, change: str, raw: Json) -> None:
        if change == "DELETED":
            self._cluster.drop(kind, Cluster.identity(kind, raw))
        else:
            self._cluster.put(kind, raw)
            if kind == "Node":
                remember_node(self._api, raw)

    def _replace(self, scope: WatchSpec, items: list[Json]) -> None:
        present = {Cluster.identity(scope.kind, raw) for raw in items}
        for key in self._cluster.keys(scope.kind):
            if key not in present and scope.holds(key):
                self._cluster.drop(scope.kind, key)
        for raw in filter(scope.takes, items):
            self._cluster.put(scope.kind, raw)
