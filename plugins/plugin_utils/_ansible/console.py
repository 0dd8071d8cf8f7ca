# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Keeps the steps of our roles off the console, where the roll's own lines say what happens. With -v, they show."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from .listener import is_internal, part_of
from .log import LOG

_PLAIN_CALLBACKS = ("default", "ansible.builtin.default", "yaml", "community.general.yaml")
_PASSED = ("v2_runner_on_ok", "v2_runner_on_skipped", "v2_runner_item_on_ok", "v2_runner_item_on_skipped")
_FAILED = ("v2_runner_on_failed", "v2_runner_on_unreachable", "v2_runner_item_on_failed")


def quieten(queue_manager: Any) -> None:
    """Hides the roll's internal tasks on the console. Every other callback, such as AWX's, still hears everything."""
    plugins = [getattr(queue_manager, "_stdout_callback", None), *queue_manager._callback_plugins]
    printer = next((item for item in plugins if getattr(item, "CALLBACK_TYPE", "") == "stdout"), None)
    if printer and constants.DEFAULT_STDOUT_CALLBACK in _PLAIN_CALLBACKS and not Display().verbosity:
        _Filter(printer)
        LOG.open(printer)


class _Filter:
    def __init__(self, printer: Any) -> None:
        self._name_task = printer.v2_playbook_on_task_start
        self._refusal = ""
        hidden: dict[str, Callable[..., bool]] = {
            "v2_playbook_on_task_start": lambda task, *_: is_internal(task),
            "v2_runner_on_start": lambda _host, task: is_internal(task),
            "v2_playbook_on_include": lambda included: is_internal(included._task),
            "v2_playbook_on_no_hosts_remaining": lambda: bool(self._refusal),
            **dict.fromkeys(_PASSED, self._hides_success),
            **dict.fromkeys(_FAILED, self._hides_failure),
        }
        for event, hides in hidden.items():
            setattr(printer, event, partial(_unless, hides, getattr(printer, event)))

    def _hides_success(self, result: Any) -> bool:
        has_warnings = getattr(result, "warnings", None) or part_of(result, "result").get("warnings")
        return is_internal(part_of(result, "task")) and not has_warnings

    def _hides_failure(self, result: Any, *_: object) -> bool:
        """Prints a refusal as a sentence, once for a batch, and says whether it is one. Ansible prints the rest."""
        task, values = part_of(result, "task"), part_of(result, "result")
        if not is_internal(task):
            return False
        if not values.get("is_foreseen") and not task.action.endswith(".fail"):
            self._name_task(task, False)
            return False
        if values["msg"] != self._refusal:
            self._refusal = values["msg"]
            Display().display(self._refusal, color=constants.COLOR_ERROR)
        return True


def _unless(hides: Callable[..., bool], show: Callable[..., None], *arguments: Any, **options: Any) -> None:
    if not hides(*arguments):
        show(*arguments, **options)
