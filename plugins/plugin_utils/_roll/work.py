# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The task file that does the work on a node: where it is, whether it can run, and what it needs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.mod_args import ModuleArgsParser
from ansible.playbook.role import Role
from ansible.playbook.role.include import RoleInclude

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import short_digest
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._inventories import VERSION_VARIABLES

_SHIPPED_DIRECTORY = Path(__file__).parents[3] / "playbooks/tasks"
# What each shipped task file does with the wanted version.
_SHIPPED = {
    "kubeadm_upgrade": "needs",
    "k3s_upgrade": "needs",
    "rke2_upgrade": "needs",
    "microk8s_upgrade": "needs",
    "patch_and_reboot": "ignores",
}
_ON_THE_CONTROLLER = frozenset(
    ("add_host", "assert", "debug", "fail", "group_by", "include_vars", "meta", "pause", "set_fact", "set_stats")
)
_BLOCK_SECTIONS = ("block", "rescue", "always")


@dataclass
class Work:
    path: str = ""
    digest: str = ""
    version_use: str = ""  # needs, ignores, or empty for a user's own file
    preparation: str = ""  # the path of a shipped file's tasks for before the first drain
    version_variables: tuple[str, ...] = ()  # those of other projects that it mentions
    needs_host: bool = False
    needs_become: bool = False
    may_notify: bool = False  # whether it may leave handlers to run


def find_task_file(name: str) -> Work:
    own = os.path.realpath(os.path.expanduser(name))
    if os.path.isfile(own):
        return Work(own)
    if name in _SHIPPED:
        path = _SHIPPED_DIRECTORY / f"{name}.yml"
        preparation = _SHIPPED_DIRECTORY / name.removesuffix("_upgrade") / "prepare.yml"
        return Work(str(path), version_use=_SHIPPED[name], preparation=str(preparation))
    raise UserError(
        f"To apply, safeupgrade_tasks must name a task file, or one of {', '.join(_SHIPPED)}. "
        f"But it is '{name}', and there is no file {own}."
    )


class TaskFileReader:
    """Has Ansible parse the tasks now, which it would otherwise do only after the drain."""

    def __init__(self, loader: Any, play: Any, variable_manager: Any) -> None:
        self._loader, self._play, self._variable_manager = loader, play, variable_manager
        self._work = Work()
        self._files: dict[Path, str] = {}

    def inspect(self, work: Work) -> Work:
        self._work, self._files = work, {}
        self._read(Path(work.path), {})
        text = "".join(self._files.values())
        work.digest = short_digest(text)
        work.version_variables = tuple(name for name in VERSION_VARIABLES if name in text)
        return work

    def _note(self, path: Path) -> None:
        self._files[path] = "\n".join(path.read_text(encoding="utf-8-sig", errors="replace").splitlines())

    def _read(self, path: Path, inherited: Mapping[str, Any]) -> None:
        if path in self._files:
            return
        try:
            self._note(path)
            tasks = self._loader.load_from_file(str(path)) or []
            if not isinstance(tasks, list):
                raise UserError(f"The task file {path} must be a list of tasks.")
            for task, keywords in _flattened(tasks, inherited, path):
                self._check(task, keywords, path.parent)
        except (AnsibleError, OSError) as error:
            # Its further lines quote the file, which may hold secrets.
            cause = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0]
            self._work.may_notify = True
            if "when" not in inherited:  # what is included on a condition may be meant for other hosts
                raise UserError(f"The task file {path} cannot run: {cause}") from None

    def _check(self, task: dict[str, Any], keywords: Mapping[str, Any], directory: Path) -> None:
        action, arguments, delegate = ModuleArgsParser(task, collection_list=keywords.get("collections")).parse()
        action = action.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
        if action in ("include_tasks", "import_tasks"):
            target = str(arguments.get("file") or arguments.get("_raw_params") or "")
            if "{" not in target and (included := self._find(target, directory)):
                self._read(included, keywords)
                return
            if "{" not in target and "when" not in keywords:
                raise UserError(f"The task file includes {target}, which does not exist.")
        elif action in ("include_role", "import_role") and "when" not in keywords:
            self._load_role(str(arguments.get("name") or arguments.get("role")), arguments, keywords)
        # What a role, or a file that was not read, does is not known.
        self._work.may_notify |= "notify" in keywords or action.startswith(("include_", "import_"))
        is_delegated = isinstance(delegate, str) or "delegate_to" in keywords or keywords.get("connection") == "local"
        if not is_delegated and action not in _ON_THE_CONTROLLER:
            self._work.needs_host = True
            self._work.needs_become |= keywords.get("become") is True and "become_user" not in keywords

    def _find(self, target: str, directory: Path) -> Path | None:
        places = (directory, *(path.parent for path in self._files), Path(self._loader.get_basedir()))
        return next((place / target for place in places if (place / target).is_file()), None)

    def _load_role(self, name: str, arguments: Mapping[str, Any], keywords: Mapping[str, Any]) -> None:
        entry = str(arguments.get("tasks_from", "main"))
        if "{" in name + entry:
            return
        definition = RoleInclude.load(
            name,
            play=self._play,
            variable_manager=self._variable_manager,
            loader=self._loader,
            collection_list=keywords.get("collections"),
        )
        role = Role.load(definition, self._play, from_files={"tasks": entry}, from_include=True)
        for path in sorted(Path(role.get_role_path(), "tasks").rglob("*.y*ml")):
            self._note(path)


def _flattened(
    tasks: Iterable[Any], inherited: Mapping[str, Any], path: Path
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each task, with its own keywords and those of the blocks around it."""
    for task in tasks:
        if not isinstance(task, dict) or "hosts" in task:
            raise UserError(f"The task file {path} must be a list of tasks, and not of plays.")
        keywords = {**inherited, **task}
        if "block" in task:
            for section in _BLOCK_SECTIONS:
                yield from _flattened(task.get(section) or (), keywords, path)
        else:
            yield task, keywords
