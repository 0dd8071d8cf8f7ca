# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The one seam between the collection and the network."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from .._model.errors import UserError

CONNECT_TIMEOUT = 5.0


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # lower-case names
    chunks: Iterator[bytes]  # raises UnreachableError if the connection breaks
    abort: Callable[[], None]  # safe to call from another thread


def kubeconfig_paths(options: Mapping[str, Any]) -> list[str]:
    """Returns the kubeconfig files that exist, in the order in which they count."""
    if given := options.get("kubeconfig"):
        listed = [os.path.expanduser(path) for path in given.split(os.pathsep)]
        if not any(map(os.path.isfile, listed)):
            raise UserError(f"The kubeconfig {given} does not exist, or is not a file.")
    elif options.get("host") and options.get("api_key"):
        listed = []
    else:
        listed = (os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")).split(os.pathsep)
        if not any(map(os.path.isfile, listed)) and not (
            options.get("host") or "KUBERNETES_SERVICE_HOST" in os.environ
        ):
            places = os.pathsep.join(listed)
            raise UserError(f"The kubeconfig {places} does not exist. Set the kubeconfig option, or KUBECONFIG.")
    return [path for path in listed if os.path.isfile(path)]


def without_password(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)


class Transport(Protocol):
    context: str
    server: str
    uses_proxy: bool

    def renew_credentials(self) -> None:
        """Reads the same context's credentials again, as the server has refused them."""

    def open(self, method: str, path: str, headers: dict[str, str], body: bytes | None, timeout: float) -> Response:
        """Raises UnreachableError. `timeout` bounds each wait for the server."""

    def close(self) -> None: ...


def shut_down(sock: socket.socket | None) -> None:
    """Wakes a thread that is blocked reading, which closing does not."""
    if sock is not None:
        with suppress(OSError):
            socket.socket.shutdown(sock, socket.SHUT_RDWR)
