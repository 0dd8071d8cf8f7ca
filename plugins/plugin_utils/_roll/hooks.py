# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The user's task files that run at fixed points of a roll."""

import os
from collections.abc import Callable

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError

from .variables import Variables
from .work import Work

ON_EACH_HOST = ("prepare", "before_drain", "after_node")
HOOKS = ("before_roll", *ON_EACH_HOST, "after_roll", "on_failure")


def read_hooks(variables: Variables, inspect_work: Callable[[Work], Work]) -> dict[str, list[Work]]:
    """Each file is parsed now, so that a mistake in it is not found in the middle of the night."""
    return {hook: [inspect_work(Work(path)) for path in _paths(variables, f"safeupgrade_{hook}")] for hook in HOOKS}


def _paths(variables: Variables, name: str) -> list[str]:
    given = variables.value(name) or []
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list) or not all(isinstance(item, str) for item in names):
        raise UserError(f"{name} must be a list of the paths of task files.")
    paths = [os.path.realpath(os.path.expanduser(item)) for item in names]
    for path in paths:
        if not os.path.isfile(path):
            raise UserError(f"{name} names a task file that does not exist: {path}.")
    return paths
