# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The Kubernetes API: JSON in and out, paging, and a bound on every wait."""

from __future__ import annotations

import json
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from importlib.util import find_spec
from typing import Any, TypeVar
from urllib.parse import urlencode

from .._model.annotations import FIELD_MANAGER
from .._model.duration import parse_duration
from .._model.errors import UserError
from .._model.raw import Json
from .certificate import certificate_expiry
from .errors import ApiError, UnreachableError
from .kubectl_transport import KubectlTransport
from .transport import Response, Transport

JSON = "application/json"
METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
HAS_CLIENT = find_spec("kubernetes") is not None
_PAGE = 500
_FIRST_CONTACT = 2.0  # a server that has never answered is more likely a wrong address than a restart
_RESTART = 60.0
_RENEWAL_INTERVAL = 2.0
_VERSION_LIFE = 5.0

T = TypeVar("T")


class Api:
    def __init__(self, transport: Transport, timeout: float, *, has_answered: bool = False) -> None:
        self._transport = transport
        self._timeout = timeout
        self._clock_offset: float | None = None
        self._answered = has_answered
        self._last_seen: dict[str, Json] = {}  # by path, objects that may be updated without another read
        self._version, self._version_at = "", float("-inf")
        self._renewal, self._renewed_at = threading.Lock(), float("-inf")
        self.retry_seconds = _RESTART  # how long a request is repeated while the server is away
        self.interrupt: Callable[[], None] = lambda: None  # raises to end that wait early

    def now(self) -> float:
        """Returns the server's time, by which its timestamps are judged. Once it has answered, this is never ahead."""
        return time.time() if self._clock_offset is None else time.monotonic() + self._clock_offset

    def open(self, method: str, path: str, body: object = None, media: str = JSON, timeout: float = 0) -> Response:
        """Opens a request, and repeats it only once, after a 401 or a refused permission.

        `media` is the type of the body or, with no body, of the answer.
        """
        try:
            return self._open(method, path, body, media, timeout)
        except ApiError as error:
            if error.code == 401:
                self._renew_credentials()
            elif not error.lacks_permission:
                raise
            elif self._is_starting():
                raise UnreachableError(f"The API server is not ready to authorise requests: {error.message}") from None
        return self._open(method, path, body, media, timeout)  # with new credentials, or a server that has got ready

    def _renew_credentials(self) -> None:
        """Renews the credentials, unless that was just done: one renewal serves many requests refused at once."""
        with self._renewal:
            if time.monotonic() > self._renewed_at + _RENEWAL_INTERVAL:
                self._transport.renew_credentials()
                self._renewed_at = time.monotonic()

    @property
    def identity(self) -> Json:
        return {"context": self._transport.context, "server": self._transport.server}

    def certificate_expiry(self) -> float | str:
        return (
            "it is reached through a proxy"
            if self._transport.uses_proxy
            else certificate_expiry(self._transport.server)
        )

    def _is_starting(self) -> bool:
        """Says whether the server is starting. Until its roles are loaded, it refuses everyone even what is public."""
        try:
            b"".join(self._open("GET", "/readyz", None, JSON, 0).chunks)
        except ApiError as error:
            return error.code == 403 or "[-]informer-sync" in error.message
        return False

    def _open(self, method: str, path: str, body: object, media: str, timeout: float) -> Response:
        types = {"Accept": f"{media}, */*"} if body is None else {"Accept": f"{JSON}, */*", "Content-Type": media}
        headers = {**types, "User-Agent": FIELD_MANAGER}
        payload = None if body is None else json.dumps(body).encode()
        response = self._transport.open(method, path, headers, payload, timeout or self._timeout)
        self._answered = self._answered or response.status < 300 or "audit-id" in response.headers
        if response.status >= 300:
            raise _api_error(f"{method} {path.partition('?')[0]}", response)
        if "date" in response.headers:
            offset = parsedate_to_datetime(response.headers["date"]).timestamp() - time.monotonic()
            self._clock_offset = offset if self._clock_offset is None else max(self._clock_offset, offset)
        return response

    def text(self, path: str, timeout: float = 0) -> str:
        return b"".join(self.open("GET", path, timeout=timeout).chunks).decode(errors="replace")

    def send(self, method: str, path: str, body: object = None, media: str = JSON) -> Json:
        """Sends a request and returns its JSON answer. It retries no more than `open` does."""
        data = b"".join(self.open(method, path, body, media).chunks)
        try:
            reply = json.loads(data)
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise UnreachableError(f"The answer to {method} {path.partition('?')[0]} is not a Kubernetes API server's.")
        return reply

    def with_retries(self, attempt: Callable[[], T]) -> T:
        """Repeats what is safe to repeat, through restarts and throttling."""
        started, pause = time.monotonic(), 0.1
        while True:
            try:
                return attempt()
            except UnreachableError:
                if time.monotonic() > started + (self.retry_seconds if self._answered else _FIRST_CONTACT):
                    raise
            except ApiError as error:
                if not error.retryable or time.monotonic() > started + self.retry_seconds:
                    raise
                pause = max(pause, min(error.retry_after, 5))
            time.sleep(pause)
            pause = min(pause * 2, 1)
            self.interrupt()

    def get(self, path: str, media: str = JSON) -> Json:
        return self.with_retries(lambda: self.send("GET", path, None, media))

    def find(self, path: str, media: str = JSON) -> Json | None:
        try:
            return self.get(path, media)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def patch(self, path: str, body: Json, media: str = MERGE) -> Json:
        return self.with_retries(lambda: self.send("PATCH", path, body, media))

    def server_version(self) -> str:
        if time.monotonic() > self._version_at + _VERSION_LIFE:
            self._version, self._version_at = self.get("/version").get("gitVersion", ""), time.monotonic()
        return self._version

    def remember(self, path: str, raw: Json) -> None:
        """Saves `update` a read. If the object has changed by then, the server refuses the write, and it is read."""
        self._last_seen[path] = raw

    def update(self, path: str, change: Callable[[Json], Json | None]) -> bool:
        """Reads, decides and writes with no other write in between, and says whether it may have written.

        `change` returns a merge patch, or None for no change.
        """
        written, remembered = False, self._last_seen.pop(path, None)
        for attempt in range(30):
            is_fresh = attempt > 0 or remembered is None
            current = self.find(path) if is_fresh else remembered
            patch = change(current) if current else None
            if current is None or patch is None:
                if is_fresh:
                    return written
                continue
            patch.setdefault("metadata", {})["resourceVersion"] = current["metadata"]["resourceVersion"]
            try:
                reply = self.patch(path, patch)
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
                written = written or error.code == 409  # the conflict may be with our own write, whose reply was lost
            else:
                if "unschedulable" not in patch.get("spec", ()):  # a controller answers that with a write of its own
                    self.remember(path, reply)
                return True
        raise UserError(f"{path} keeps changing, and could not be updated.")

    def pages(self, path: str, query: Mapping[str, str] | None = None, size: int = _PAGE) -> Iterator[Json]:
        token = ""
        while True:
            page = self.get(f"{path}?{urlencode({**(query or {}), 'limit': size, 'continue': token})}")
            if "items" not in page:
                raise UserError(f"The answer to GET {path} is not a Kubernetes API server's.")
            yield page
            token = page["metadata"].get("continue")
            if not token:
                return

    def items(self, path: str, query: Mapping[str, str] | None = None) -> list[Json]:
        return [item for page in self.pages(path, query) for item in page["items"] or ()]


def _api_error(request: str, response: Response) -> ApiError:
    text = b"".join(response.chunks).decode(errors="replace")
    try:
        status = json.loads(text)
    except ValueError:
        status = None
    wait = response.headers.get("retry-after", "")
    status = status if isinstance(status, dict) else {"message": text.strip()[:2000]}
    return ApiError(request, response.status, status, float(wait) if wait.isdigit() else 0)


def _transport_for(options: Mapping[str, Any], timeout: float) -> Transport:
    if not options.get("kubectl") and HAS_CLIENT:
        from .client_transport import ClientTransport  # needs packages that the kubernetes package brings

        return ClientTransport(options, timeout)
    kubectl = options.get("kubectl") or shutil.which("kubectl")
    if not kubectl:
        raise UserError(
            "This host has neither the Python package 'kubernetes' nor kubectl. Install one, or set kubectl."
        )
    return KubectlTransport(kubectl, options, timeout)


@contextmanager
def connect(options: Mapping[str, Any], *, has_answered: bool = False) -> Iterator[Api]:
    timeout = parse_duration(options.get("request_timeout") or 30, "request_timeout") or 30
    transport = _transport_for(options, timeout)
    try:
        yield Api(transport, timeout, has_answered=has_answered)
    finally:
        transport.close()
