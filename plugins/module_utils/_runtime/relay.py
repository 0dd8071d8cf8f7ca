# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Runs an operation on a delegated host while the controller keeps in touch.

Ansible shows nothing of a module until it ends, and signals do not reach a remote one. So the operation runs in a
detached process, and the action plugin calls the module again and again: each call fetches progress, carries requests
for what only the controller can do, and shows that the controller is alive. When the calls stop, the operation undoes.
A controller that was only busy finds it lost, and starts it again.
"""

from __future__ import annotations

import base64
import json
import os
import re
import shutil
import socket
import threading
import time
import traceback
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

from .._model.controller import AnsibleController, CancelledError
from .._model.errors import UserError
from .._model.ownership import OWN
from .._model.raw import Json
from .local_controller import LocalController

SILENCE_LIMIT = 20.0
LOST: Json = {"is_lost": True}  # the result of an operation that gave up on the controller, or whose process has gone
_RESULT_KEPT = 120.0
_LONGEST_CALL = 2.0
_GATHER_LINES = 0.5


def pack(message: Json) -> str:
    """Encodes a message as opaque text, so that Ansible neither walks, templates nor masks what it carries."""
    return base64.b64encode(zlib.compress(json.dumps(message).encode(), 1)).decode()


def unpack(text: str) -> Json:
    message: Json = json.loads(zlib.decompress(base64.b64decode(text)))
    return message


def _socket_path(token: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{32}", token):
        raise UserError("_relay is for the collection's action plugins alone.")
    return f"/tmp/safeupgrade-{token}/relay"


def _receive(connection: socket.socket) -> str:
    return b"".join(iter(lambda: connection.recv(1 << 16), b"")).decode()


class _RelayedController:
    quiet_for = 0.0

    def __init__(self, start: Json) -> None:
        self.has_reached_cluster: bool = start["has_reached_cluster"]
        self.pod_name: str = start["pod_name"]
        self._run: str = start["run"]
        self._changed = threading.Condition()
        self._signals = LocalController()
        self._heard = time.monotonic()
        self._cancelled = self._has_given_up = False
        self._lines: list[str] = []
        self._numbers = count()
        self._question: Json | None = None
        self._answer: Json | None = None
        self.result: Json | None = None

    @property
    def silence(self) -> float:
        return time.monotonic() - self._heard

    @property
    def is_over(self) -> bool:
        """Whether the operation has ended, and no result is worth keeping for the controller any longer."""
        return self.result is not None and self.silence > (SILENCE_LIMIT if self._has_given_up else _RESULT_KEPT)

    def say(self, line: str) -> None:
        with self._changed:
            self._lines.append(line)
            self._changed.notify_all()

    def run_states(self, runs: Sequence[str]) -> list[str]:
        """Returns each run's state. Asking costs a call of the module, so it is skipped for our own run alone."""
        return [OWN] if list(runs) == [self._run] else list(self._ask("run_states", runs))

    def check(self) -> None:
        self._signals.check()
        if not self._cancelled and self.silence > SILENCE_LIMIT:
            self._cancelled = self._has_given_up = True
        if self._cancelled:
            raise CancelledError

    @contextmanager
    def shielded(self) -> Iterator[None]:
        with self._signals.shielded():
            yield

    def match(self, expressions: Sequence[str], objects: Sequence[Json], option: str) -> list[list[str]]:
        return list(self._ask("match", expressions, objects, option))

    def save(self, path: str, text: str, private: bool) -> str:
        return str(self._ask("save", path, text, private))

    def _ask(self, method: str, *arguments: object) -> Any:
        with self._changed:
            self._question = {"number": next(self._numbers), "method": method, "arguments": arguments}
            self._answer = None
            self._changed.notify_all()
            while not self._changed.wait_for(lambda: self._answer is not None, 0.2):
                self.check()
            answer: Json = self._answer or {}
        if "error" in answer:
            raise UserError(answer["error"])
        return answer["value"]

    def finish(self, result: Json) -> None:
        with self._changed:
            self.result = LOST if self._has_given_up else result
            self._changed.notify_all()

    def reply_to(self, message: Json) -> Json:
        with self._changed:
            self._heard = time.monotonic()
            self._cancelled = self._cancelled or bool(message.get("cancel"))
            # After a lost reply, the controller sends its last answer again, and by then another question may be open.
            if self._question and message.get("answers") == self._question["number"]:
                self._question, self._answer = None, message["answer"]
                self._changed.notify_all()

            def urgent() -> bool:
                return self.result is not None or (self._question is not None and not self._cancelled)

            if not self._changed.wait_for(urgent, _GATHER_LINES):
                self._changed.wait_for(lambda: urgent() or bool(self._lines), _LONGEST_CALL - _GATHER_LINES)
            lines, self._lines, self._heard = self._lines, [], time.monotonic()
            return {"lines": lines, "question": self._question, "result": self.result}


def _serve(listener: socket.socket, controller: _RelayedController) -> None:
    listener.settimeout(1)
    while not controller.is_over:
        with suppress(OSError, ValueError, zlib.error), listener.accept()[0] as connection:
            connection.settimeout(SILENCE_LIMIT)
            reply = controller.reply_to(unpack(_receive(connection)))
            connection.sendall(pack(reply).encode())
            if reply["result"] is not None:
                return


def _work(listener: socket.socket, work: Callable[[AnsibleController], Json], start: Json) -> None:
    controller = _RelayedController(start)
    server = threading.Thread(target=_serve, args=(listener, controller))
    server.start()
    try:
        controller.finish(work(controller))
    except BaseException as error:
        report = {"msg": f"Unexpected {type(error).__name__}: {error}", "exception": traceback.format_exc()}
        controller.finish({"failed": True, "safe": False, "findings": [], **report})
    server.join()


def _start(path: str, work: Callable[[AnsibleController], Json], start: Json) -> None:
    os.mkdir(os.path.dirname(path), 0o700)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        if os.fork():
            return
        try:
            os.setsid()
            null = os.open(os.devnull, os.O_RDWR)
            for descriptor in range(3):  # or the SSH session would wait for this process
                os.dup2(null, descriptor)
            _work(listener, work, start)
        finally:
            shutil.rmtree(os.path.dirname(path), ignore_errors=True)
            os._exit(0)


def exchange(packed: str, work: Callable[[AnsibleController], Json]) -> str:
    """Serves one call of the module: passes the message to the working process, and returns its reply."""
    message = unpack(packed)
    path = _socket_path(message["token"])
    try:
        if message.get("start"):
            _start(path, work, message["start"])
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(SILENCE_LIMIT * 3)
            connection.connect(path)
            connection.sendall(packed.encode())
            connection.shutdown(socket.SHUT_WR)
            reply = _receive(connection)
    except (FileNotFoundError, ConnectionError):
        reply = ""
    except OSError as error:
        raise UserError(f"The process on the delegated host cannot be reached: {error}.") from None
    if reply:
        return reply
    shutil.rmtree(os.path.dirname(path), ignore_errors=True)
    return pack({"lines": [], "question": None, "result": LOST})
