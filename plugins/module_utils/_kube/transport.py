# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The one seam between the collection and the network."""

from __future__ import annotations

import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

CONNECT_TIMEOUT = 5.0


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # lower-case names
    chunks: Iterator[bytes]  # raises UnreachableError if the connection breaks
    abort: Callable[[], None]  # safe to call from another thread


class Transport(Protocol):
    def open(self, method: str, path: str, headers: dict[str, str], body: bytes | None, timeout: float) -> Response:
        """Raises UnreachableError. `timeout` bounds each wait for the server."""

    def close(self) -> None: ...


def shut_down(sock: socket.socket | None) -> None:
    """Wakes a thread that is blocked reading, which closing does not."""
    if sock is not None:
        with suppress(OSError):
            socket.socket.shutdown(sock, socket.SHUT_RDWR)
