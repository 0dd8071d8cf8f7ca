# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Has Ansible parse a task file now, which it would otherwise do only after the drain."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.mod_args import ModuleArgsParser
from ansible.playbook.role import Role
from ansible.playbook.role.include import RoleInclude

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from .._play import TaskFile

_ON_THE_CONTROLLER = frozenset(
    ("add_host", "assert", "debug", "fail", "group_by", "include_vars", "meta", "pause", "set_fact", "set_stats")
)


class TaskFileReader:
    def __init__(self, loader: Any, play: Any) -> None:
        self._loader, self._play = loader, play
        self._texts: dict[Path, str] = {}

    def read(self, path: str, selects: Callable[[list[str]], bool]) -> TaskFile:
        tasks = list(self._tasks(Path(path), {}))
        on_host = [
            keywords
            for action, keywords in tasks
            if action not in _ON_THE_CONTROLLER
            if not {"delegate_to", "local_action"} & keywords.keys() and keywords.get("connection") != "local"
        ]
        return TaskFile(
            text="".join(self._texts.values()),
            needs_host=bool(on_host),
            needs_become=any(keywords.get("become") is True and "become_user" not in keywords for keywords in on_host),
            is_selected=not tasks or any(selects(keywords["tags"]) for _, keywords in tasks),
        )

    def _note(self, path: Path) -> None:
        self._texts[path] = "\n".join(path.read_text(encoding="utf-8-sig", errors="replace").splitlines())

    def _tasks(self, path: Path, inherited: Json) -> Iterator[tuple[str, Json]]:
        """Yields the action and keywords of each task, also from the files that are included by a fixed name."""
        try:
            self._note(path)
            for task, keywords in _flattened(self._loader.load_from_file(str(path)) or [], inherited, path):
                action, arguments, _ = ModuleArgsParser(task, collection_list=keywords.get("collections")).parse()
                action = action.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
                if action in ("include_tasks", "import_tasks") and (file := self._included(arguments, keywords, path)):
                    yield from () if file in self._texts else self._tasks(file, keywords)
                    continue
                if action in ("include_role", "import_role") and "when" not in keywords:
                    self._load_role(arguments, keywords)
                yield action, keywords
        except (AnsibleError, OSError) as error:
            # Its further lines quote the file, which may hold secrets.
            cause = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0]
            if "when" not in inherited:  # what is included on a condition may be meant for other hosts
                raise UserError(f"The task file {path} cannot run: {cause}") from None

    def _included(self, arguments: Json, keywords: Json, includer: Path) -> Path | None:
        target = str(arguments.get("file") or arguments.get("_raw_params") or "")
        places = (includer.parent, *(path.parent for path in self._texts), Path(self._loader.get_basedir()))
        found = next((place / target for place in places if (place / target).is_file()), None)
        if not found and "{" not in target and "when" not in keywords:
            raise UserError(f"The task file includes {target}, which does not exist.")
        return found

    def _load_role(self, arguments: Json, keywords: Json) -> None:
        name, entry = str(arguments.get("name") or arguments.get("role")), str(arguments.get("tasks_from", "main"))
        if "{" in name + entry:
            return
        definition = RoleInclude.load(
            name,
            play=self._play,
            variable_manager=self._play.get_variable_manager(),
            loader=self._loader,
            collection_list=keywords.get("collections"),
        )
        role = Role.load(definition, self._play, from_files={"tasks": entry}, from_include=True)
        for path in sorted(Path(role.get_role_path(), "tasks").rglob("*.y*ml")):
            self._note(path)


def _flattened(tasks: Iterable[Any], inherited: Mapping[str, Any], path: Path) -> Iterator[tuple[Json, Json]]:
    """Yields each task, with its own keywords and those of the blocks around it."""
    if not isinstance(tasks, list) or not all(isinstance(task, dict) and "hosts" not in task for task in tasks):
        raise UserError(f"The task file {path} must be a list of tasks, and not of plays.")
    for task in tasks:
        tags = task.get("tags") or []
        tags = tags if isinstance(tags, list) else [tag.strip() for tag in str(tags).split(",")]
        keywords = {**inherited, **task, "tags": [*inherited.get("tags", ()), *tags]}
        if "block" in task:
            for section in ("block", "rescue", "always"):
                yield from _flattened(task.get(section) or [], keywords, path)
        else:
            yield task, keywords
