# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Hears what Ansible does outside our own tasks. It lives in the main process, and each task inherits what it knows."""

from __future__ import annotations

import gc
from functools import cache
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase

from ...module_utils._model.text import one_line
from .._play import Events, TaskFailure
from .._variables import COLLECTION

_ONLY_READ = {
    *("assert", "gather_facts", "group_by", "set_fact", "setup", "stat"),
    *("include_role", "include_tasks", "include_vars"),
}


@cache
def is_under(file: str, directory: Path) -> bool:
    return bool(file) and Path(file).resolve().is_relative_to(directory.resolve())


def file_of(task: Any) -> str:
    return str((task.get_path() or "").rpartition(":")[0])


def is_ours(task: Any) -> bool:
    """Says whether a task belongs to our roles or was added by Ansible itself, and so is not the user's work."""
    is_added = task.implicit or task.action.endswith("validate_argument_spec")
    return is_added or is_under(file_of(task), COLLECTION / "roles")


def is_internal(task: Any) -> bool:
    """Says whether a task only orders the roll. A prompt or an assertion is for the user, so it does not count."""
    is_step = is_under(file_of(task), COLLECTION / "roles") or is_under(
        file_of(task), COLLECTION / "playbooks/internal"
    )
    checks_arguments = task.action.endswith("validate_argument_spec") and "safeupgrade.k8s" in str(task._role)
    return (is_step or checks_arguments) and not task.action.endswith((".pause", ".assert"))


def part_of(result: Any, name: str) -> Any:
    """Returns an attribute of a task's result. Up to ansible-core 2.18, their names start with an underscore."""
    return getattr(result, name if hasattr(result, name) else f"_{name}")


def _return_code(values: Any) -> int | None:
    """Returns that of a command that failed, or of the first such item of a loop."""
    items = [item for item in values.get("results") or () if hasattr(item, "get") and item.get("rc")]
    code = (items[0] if items else values).get("rc")
    return int(code) if isinstance(code, int) else None


class Listener(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = _load_name = "safeupgrade.k8s"

    def __init__(self) -> None:
        super().__init__()
        self.queue_manager: Any = None
        # By ID. Only the copies that Ansible runs know the roles that were included since.
        self.plays: dict[str, Any] = {}
        self._events = Events()

    def attach(self, queue_manager: Any) -> None:
        from ansible.executor.play_iterator import PlayIterator

        self.queue_manager = queue_manager
        # A play may have started already.
        self.plays = {item._play._uuid: item._play for item in gc.get_objects() if type(item) is PlayIterator}
        self._events.has_selected_work = bool(queue_manager._stats.processed)
        if hasattr(self, "_init_callback_methods"):  # from ansible-core 2.19
            self._init_callback_methods()
        queue_manager._callback_plugins.append(self)

    @property
    def events(self) -> Events:
        """Only Ansible's own counts tell a failure that was rescued from one that was not."""
        if self.queue_manager:
            stats = self.queue_manager._stats
            self._events.lost = {host for counts in (stats.failures, stats.dark) for host in counts if counts[host]}
        for host in self._events.lost:
            self._events.failures.setdefault(host, TaskFailure(""))
        return self._events

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self.plays[play._uuid] = play

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._events.has_selected_work |= "always" not in task.tags and not is_ours(task)

    def v2_runner_on_ok(self, result: Any) -> None:
        task = part_of(result, "task")
        if not is_ours(task) and task.action.removeprefix("ansible.builtin.") not in _ONLY_READ:
            self._events.tasks_run += 1
            self._events.plays[task.get_play().get_name()] = self._events.tasks_run

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if not ignore_errors:
            self._note_failure(result, is_unreachable=False)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._note_failure(result, is_unreachable=True)

    def _note_failure(self, result: Any, *, is_unreachable: bool) -> None:
        task = part_of(result, "task")
        role = task._role.get_name() if task._role else ""
        self._events.failures[part_of(result, "host").name] = TaskFailure(
            task=one_line(str((task.get_ds() or {}).get("name") or "")),  # A template in the name may give a secret.
            return_code=_return_code(part_of(result, "result")),
            role="" if role.startswith("safeupgrade.k8s.") else role,
            hook=str(task.get_vars().get("__safeupgrade_hook", "")),
            play=task.get_play()._uuid,
            is_unreachable=is_unreachable,
            is_ours=is_ours(task),
        )


LISTENER = Listener()
