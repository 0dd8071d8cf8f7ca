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
from pathlib import Path
from typing import Any

from .._model.errors import UserError
from .._model.raw import Json
from .errors import UnreachableError
from .transport import Response, shut_down

_PR_SET_PDEATHSIG = 1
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
        try:
            self._start(kubectl, options, timeout)
        except BaseException:
            self.close()
            raise

    def _start(self, kubectl: str, options: Mapping[str, Any], timeout: float) -> None:
        flags, environment = self._settings(options)
        command = [kubectl, "proxy", f"--unix-socket={self._socket}", "--reject-paths=^$", *flags]
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0
        try:
            with self._log.open("wb") as log:
                if not options.get("host"):  # given no server, kubectl would try whatever listens on localhost:8080
                    view = [kubectl, "config", "view", "--minify", "--output=jsonpath={.clusters[0].cluster.server}"]
                    server = subprocess.run(
                        [*view, *flags], env=environment, stdout=subprocess.PIPE, stderr=log, timeout=timeout
                    )
                    if not server.stdout:
                        raise UserError(
                            f"The kubeconfig names no server that kubectl can use: {self._last_complaint()}"
                        )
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
        source = options.get("kubeconfig") or environment.get("KUBECONFIG") or "~/.kube/config"
        paths = [self._write("inline", source)] if isinstance(source, dict) else source.split(os.pathsep)
        paths = [path for path in map(os.path.expanduser, paths) if os.path.isfile(path)]
        if not paths and (options.get("kubeconfig") or not options.get("host")):
            raise UserError(f"The kubeconfig {source} does not exist, or is not a file.")
        user = {
            "token": options.get("api_key"),
            "username": options.get("username"),
            "password": options.get("password"),
        }
        if any(user.values()):  # in a file: a command line is for everyone to read
            paths.insert(0, self._write("user", {"users": [{"name": "safeupgrade", "user": user}]}))
            flags.append("--user=safeupgrade")
        environment["KUBECONFIG"] = os.pathsep.join(paths)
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

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self._private, ignore_errors=True)
