# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Requests through `kubectl proxy`, for hosts that lack the Python client.

The proxy carries the kubeconfig's full rights, so it listens on a Unix socket in a private directory, never on a
port, and it dies with its parent.
"""

from __future__ import annotations

import ctypes
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .._model.errors import UserError
from .._model.raw import Json
from .errors import UnreachableError
from .proxies import proxy_from_environment
from .transport import Response, kubeconfig_paths, shut_down, without_password

_PR_SET_PDEATHSIG = 1
_CONTEXT_AND_SERVER = '{.current-context}{"\\n"}{.clusters[0].cluster.server} {.clusters[0].cluster.proxy-url}'
_FLAGS = {
    "context": "--context",
    "host": "--server",
    "ca_cert": "--certificate-authority",
    "client_cert": "--client-certificate",
    "client_key": "--client-key",
    "impersonate_user": "--as",
}


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


class KubectlTransport:
    def __init__(self, kubectl: str, options: Mapping[str, Any], timeout: float) -> None:
        self._private = Path(tempfile.mkdtemp(prefix="safeupgrade-", dir="/tmp"))  # a socket's path must be short
        self._socket, self._log = str(self._private / "proxy"), self._private / "log"
        self._process: subprocess.Popen[bytes] | None = None
        # The proxy dies with the thread that started it, so one thread that lasts starts it every time.
        self._starter = ThreadPoolExecutor(1)
        self._kubectl, self._options, self._timeout = kubectl, options, timeout
        self.context = self.server = ""
        self.uses_proxy = False
        try:
            self._starter.submit(self._start, kubectl, options, timeout).result()
        except BaseException:
            self.close()
            raise

    def renew_credentials(self) -> None:
        """Restarts kubectl, which reads the kubeconfig only when it starts. Watches that break connect again."""
        self._stop()
        options = {**self._options, "context": self.context}
        self._starter.submit(self._start, self._kubectl, options, self._timeout).result()

    def _identify(self, view: str, host: str | None) -> None:
        context, _, addresses = view.rpartition("\n")
        server, _, proxy = addresses.partition(" ")
        server = without_password(host or server)
        self.uses_proxy = bool(proxy or self._options.get("proxy") or proxy_from_environment(server, os.environ))
        if not server:  # kubectl would try whatever listens on localhost:8080
            raise UserError(f"The kubeconfig names no server that kubectl can use: {self._last_complaint()}")
        if self.server not in ("", server):
            raise UserError(f"The kubeconfig's context '{self.context}' now names another server.")
        self.context, self.server = context, server

    def _start(self, kubectl: str, options: Mapping[str, Any], timeout: float) -> None:
        flags, environment = self._settings(options)
        command = [kubectl, "proxy", f"--unix-socket={self._socket}", "--reject-paths=^$", *flags]
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0
        try:
            with self._log.open("wb") as log:
                view = [kubectl, "config", "view", "--minify", f"--output=jsonpath={_CONTEXT_AND_SERVER}", *flags]
                seen = subprocess.run(view, env=environment, stdout=subprocess.PIPE, stderr=log, timeout=timeout)
                self._identify(seen.stdout.decode(), options.get("host"))
                # A session of its own, so that Ctrl-C leaves it running for the undo.
                self._process = subprocess.Popen(
                    command,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
                )
        except OSError as error:
            raise UserError(f"Cannot run {kubectl}: {error.strerror}.") from None
        except subprocess.TimeoutExpired:
            raise UserError(f"{kubectl} did not read the kubeconfig in {timeout:g}s.") from None
        deadline = time.monotonic() + timeout
        while b"Starting to serve" not in self._log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise UserError(f"kubectl proxy did not start with this kubeconfig: {self._last_complaint()}")
            time.sleep(0.01)
        for secret in self._private.glob("*.json"):
            secret.unlink()

    def _settings(self, options: Mapping[str, Any]) -> tuple[list[str], dict[str, str]]:
        environment = dict(os.environ)
        flags = [f"{flag}={options[name]}" for name, flag in _FLAGS.items() if options.get(name)]
        flags += [f"--as-group={group}" for group in options.get("impersonate_groups") or ()]
        if options.get("validate_certs") is False:
            flags.append("--insecure-skip-tls-verify")
        inline = options.get("kubeconfig")
        paths = [self._write("inline", inline)] if isinstance(inline, dict) else kubeconfig_paths(options)
        user = {
            "token": options.get("api_key"),
            "username": options.get("username"),
            "password": options.get("password"),
        }
        if any(user.values()):  # in a file: a command line is for everyone to read
            paths.insert(0, self._write("user", {"users": [{"name": "safeupgrade", "user": user}]}))
            flags.append("--user=safeupgrade")
        environment["KUBECONFIG"] = os.pathsep.join(paths) or os.devnull
        for name, option in (("HTTPS_PROXY", "proxy"), ("NO_PROXY", "no_proxy")):
            if options.get(option):
                environment[name] = options[option]
        return flags, environment

    def _write(self, name: str, config: Json) -> str:
        path = self._private / f"{name}.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        return str(path)

    def _last_complaint(self) -> str:
        lines = self._log.read_text(errors="replace").strip().splitlines() or ["it printed nothing"]
        return lines[-1].rpartition("] ")[2][:300]

    def open(self, method: str, path: str, headers: dict[str, str], body: bytes | None, timeout: float) -> Response:
        connection = _UnixConnection(self._socket, timeout)
        try:
            connection.request(method, path, body, headers)
            sock, reply = connection.sock, connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise UnreachableError(f"Cannot reach the API server through kubectl: {error}") from None
        received = {name.lower(): value for name, value in reply.getheaders()}
        if reply.status >= 500 and "audit-id" not in received:  # the proxy's own answer, not the server's
            connection.close()
            raise UnreachableError(f"Cannot reach the API server through kubectl: {self._last_complaint()}")

        def chunks() -> Iterator[bytes]:
            try:
                while chunk := reply.read1(1 << 16):
                    yield chunk
            except (OSError, http.client.HTTPException) as error:
                raise UnreachableError(f"The connection to the API server broke: {error}") from None
            finally:
                connection.close()

        return Response(reply.status, received, chunks(), lambda: shut_down(sock))

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def close(self) -> None:
        self._stop()
        self._starter.shutdown()
        shutil.rmtree(self._private, ignore_errors=True)
