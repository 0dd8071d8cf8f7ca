# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The private names of ansible-core that a roll relies on, and the check that this release of it has them.

No module imports one of them at its top, so that the playbooks that only read work where one has gone.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from importlib import import_module
from operator import attrgetter
from typing import Any

from ansible.module_utils.ansible_release import __version__ as core_version

from ...module_utils._model.text import listed

NEWEST_TESTED = (2, 22)
_IN_MODULES = {
    "ansible.executor.play_iterator": ("PlayIterator",),
    "ansible.executor.task_queue_manager": (
        "FinalQueue",
        "TaskQueueManager.send_callback",
        "TaskQueueManager.cleanup",
    ),
    "ansible.parsing.mod_args": ("ModuleArgsParser.parse",),
    "ansible.playbook.helpers": ("load_list_of_blocks",),
    "ansible.playbook.play": ("Play",),
    "ansible.playbook.role": ("Role.load", "Role.get_name", "Role.get_role_path"),
    "ansible.playbook.role.include": ("RoleInclude.load",),
    "ansible.playbook.task": ("Task",),
}
_OF_A_QUEUE_MANAGER = (
    *("_callback_plugins", "_final_q", "_stats.dark", "_stats.failures", "_stats.processed", "_unreachable_hosts"),
    *("clear_failed_hosts", "get_inventory", "get_loader", "get_variable_manager", "run"),
)
_OF_A_PLAY = ("_included_path", "_removed_hosts", "_uuid", "compile", "copy", "get_ds", "only_tags", "skip_tags")
_OF_A_TASK = ("_role", "get_path", "get_play", "get_vars", "implicit")

# The main process fills these in, and each task inherits them.
_missing: list[str] = []
_is_called = False


def internals_problem() -> str:
    """Returns why a roll cannot run on this ansible-core, or nothing. It is for a task to call."""
    if _missing:
        cause = f"it lacks {listed(_missing)}"
    elif not _is_called:
        cause = "it does not call TaskQueueManager.send_callback"
    else:
        return ""
    return (
        f"A roll cannot run on ansible-core {core_version}, because {cause}, which this collection needs to end a "
        f"roll safely. Use ansible-core {_newest_tested()}, or a later release of the collection. The playbooks "
        "plan, status, pause and recover still work."
    )


def version_warning(version: str = core_version) -> str:
    """Returns a warning if this ansible-core is newer than any that was tested, or nothing."""
    if tuple(map(int, version.split(".")[:2])) <= NEWEST_TESTED:
        return ""
    return (
        f"safeupgrade.k8s was tested up to ansible-core {_newest_tested()}, and this is {version}. "
        "A roll relies on Ansible's internals, so try it on a test cluster first."
    )


def check_modules() -> bool:
    """Returns whether Ansible's modules have the names that are needed."""
    for name, wanted in _IN_MODULES.items():
        try:
            _missing.extend(_lacking(import_module(name), name, wanted))
        except ImportError:
            _missing.append(name)
    return not _missing


def check_objects(queue_manager: Any) -> bool:
    """Returns whether Ansible's objects have the attributes that are needed. Their classes do not show those."""
    global _is_called
    if not _is_called:
        _is_called = True
        _missing.extend(_lacking(queue_manager, "TaskQueueManager", _OF_A_QUEUE_MANAGER))
        _missing.extend(_lacking(import_module("ansible.playbook.play").Play(), "Play", _OF_A_PLAY))
        _missing.extend(_lacking(import_module("ansible.playbook.task").Task(), "Task", _OF_A_TASK))
    return not _missing


def _lacking(owner: object, title: str, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        try:
            attrgetter(name)(owner)
        except AttributeError:
            yield f"{title}.{name}"


def _newest_tested() -> str:
    return ".".join(map(str, NEWEST_TESTED))
