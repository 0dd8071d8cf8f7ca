# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Sends what Ansible prints for kubespray's own tasks to a file, so that the console tells how the roll is going.

Every callback still gets every event. Only what they print meanwhile is kept off the console.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import mkstemp
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from ...module_utils._model.text import one_line, timed
from .._roll.state import Run
from .._variables import COLLECTION
from .config import run_directory
from .listener import file_of, is_under
from .store import SharedValue

_FAILED = ("v2_runner_on_failed", "v2_runner_on_unreachable", "v2_runner_item_on_failed")
_STARTED = ("v2_playbook_on_task_start", "v2_playbook_on_handler_task_start")
_WARNINGS = ("[WARNING]", "[DEPRECATION WARNING]")


class Log:
    """It lives in the main process, to which the tasks send what they print."""

    def __init__(self) -> None:
        self.path = ""  # once it is open
        self._checkouts: list[Path] = []
        self._descriptor: int | None = None
        self._process = os.getpid()
        self._thread = threading.local()
        self._printer: Any = None
        self._play = ""
        self._is_task_named = False  # on the console

    def add_checkout(self, kubespray: Path) -> None:
        self._checkouts += [kubespray, run_directory()]

    def open(self, printer: Any) -> None:
        """Where the file cannot be made, everything stays on the console."""
        if not self._checkouts:
            return
        directory = Path(constants.ANSIBLE_HOME).expanduser() / "safeupgrade/logs"
        try:
            directory.mkdir(parents=True, exist_ok=True)
            # Only its owner can read it, since a task's output may hold a secret.
            self._descriptor, self.path = mkstemp(".log", time.strftime("%Y%m%d-%H%M%S-"), directory)
        except OSError:
            return
        self._printer, display = printer, Display()
        display.display(f"Kubespray's own output goes to {self.path}. With -v, it is shown here.")
        display.display = partial(self._display, display.display)

    @contextmanager
    def during(
        self, event: str, arguments: Sequence[Any], options: dict[str, Any], run: SharedValue[Run]
    ) -> Iterator[None]:
        """Decides where the callbacks' lines for one event go."""
        if self.path:
            task = _task_in(arguments)
            if event in _STARTED and task:
                self._name_play(task, run)
                self._is_task_named = self._is_the_users(task)
            has_failed = event in _FAILED and not _is_ignored(event, task, options)
            if has_failed and not self._is_task_named:
                self._is_task_named = True
                self._printer._last_task_banner = None  # The task's name has gone to the file, and is needed again.
            self._thread.is_shown = has_failed or event == "v2_on_file_diff" or (task and self._is_the_users(task))
        try:
            yield
        finally:
            self._thread.__dict__.pop("is_shown", None)

    def _is_the_users(self, task: Any) -> bool:
        places = (*self._checkouts, COLLECTION / "roles", COLLECTION / "playbooks")
        return bool(file_of(task)) and not any(is_under(file_of(task), place) for place in places)

    def _name_play(self, task: Any, run: SharedValue[Run]) -> None:
        """Prints a play's name at its first task, so that one with no hosts, or with only our steps, gets no line."""
        is_work = not task.implicit and not any(
            is_under(file_of(task), COLLECTION / part) for part in ("roles", "playbooks")
        )
        if is_work and task.when[:1] != [False] and (name := task.get_play().get_name()) != self._play:
            self._play = name
            Display().display(timed(one_line(f"Play: {name}"), time.time(), run.read().cluster_name))

    def _display(self, display: Callable[..., None], msg: str, *arguments: Any, **options: Any) -> None:
        if self._descriptor is not None and os.getpid() == self._process:
            with suppress(OSError):  # A full disk is no reason to end an upgrade.
                os.write(self._descriptor, f"{msg}\n".encode(errors="replace"))
            if not getattr(self._thread, "is_shown", not msg.lstrip().startswith(_WARNINGS)):
                options["log_only"] = True
        display(msg, *arguments, **options)


def _task_in(arguments: Sequence[Any]) -> Any:
    """Finds the task that an event is about. It comes by itself, or in a result or an included file."""
    candidates = (getattr(item, "task", None) or getattr(item, "_task", item) for item in arguments)
    return next((item for item in candidates if hasattr(item, "action")), None)


def _is_ignored(event: str, task: Any, options: dict[str, Any]) -> bool:
    if event == "v2_runner_on_unreachable":
        return task is not None and task.ignore_unreachable is True
    return bool(options.get("ignore_errors")) or (task is not None and task.ignore_errors is True)


LOG = Log()
