# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads kubespray's roles as data, to learn which of their tasks restart or stop something."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ...module_utils._model.raw import Json
from .tree import load_yaml

Tags = frozenset[str]

_NODE_SERVICES = "kubelet|containerd|crio|docker|cri-dockerd"
_RESTART_HANDLER = re.compile(rf"(restart|reload)\W+(and enable )?({_NODE_SERVICES})\b", re.IGNORECASE)
_SERVICE_MODULES = ("service", "systemd", "systemd_service")
_TEMPLATE = re.compile(r"{{.*?}}")


def restarts_of(roles: Path, name: str) -> list[Tags]:
    """Gives the tags of each task of a role that restarts the kubelet or the runtime, or reboots the host."""
    return [tags for task, tags in _RoleReader(roles).role(name, frozenset()) if _restarts_a_node(task)]


def stops_etcd(roles: Path, deployment_type: str) -> bool:
    """Says whether installing etcd has a task that stops it, which a play then does on all of its hosts at once."""
    role = roles / "etcd"
    tasks = _RoleReader(roles).file(role, role / "tasks", f"install_{deployment_type}.yml", frozenset())
    return any(_service_state(task, "etcd") == "stopped" and "throttle" not in task for task, _ in tasks)


def tags_of(entry: Any) -> Tags:
    tags = (entry.get("tags") if isinstance(entry, dict) else None) or []
    return frozenset(str(tag).strip() for tag in (tags if isinstance(tags, list) else str(tags).split(",")))


def role_name(role: Any) -> str:
    return str(role.get("role") or role.get("name") if isinstance(role, dict) else role)


def _restarts_a_node(task: Json) -> bool:
    if _RESTART_HANDLER.search(str(task.get("notify"))) or "reboot" in task:
        return True
    return _service_state(task, _NODE_SERVICES) in ("restarted", "stopped")


def _service_state(task: Json, names: str) -> str:
    for arguments in map(task.get, _SERVICE_MODULES):
        if isinstance(arguments, dict) and re.fullmatch(rf"({names})(\.service)?", str(arguments.get("name"))):
            return str(arguments.get("state"))
    return ""


class _RoleReader:
    """Yields each task with the tags that it inherits. A name with a variable in it stands for all that it can be."""

    def __init__(self, roles: Path) -> None:
        self._roles = roles
        self._seen: set[tuple[Path, Tags]] = set()
        self._load = cache(load_yaml)

    def role(self, name: str, tags: Tags, entry: str = "main") -> Iterator[tuple[Json, Tags]]:
        for role in _matching(self._roles, name):
            for meta in self._unseen(role / "meta", "main.y*ml", tags):
                for dependency in (self._load(meta) or {}).get("dependencies") or ():
                    yield from self.role(role_name(dependency), tags | tags_of(dependency))
            yield from self.file(role, role / "tasks", f"{Path(entry).with_suffix('')}.y*ml", tags)

    def file(self, role: Path, directory: Path, name: str, tags: Tags) -> Iterator[tuple[Json, Tags]]:
        for place in (directory, role / "tasks"):
            for path in self._unseen(place, name, tags):
                yield from self._tasks(role, path.parent, self._load(path), tags)

    def _tasks(self, role: Path, directory: Path, tasks: Any, inherited: Tags) -> Iterator[tuple[Json, Tags]]:
        for written in tasks if isinstance(tasks, list) else ():
            task = {str(key).removeprefix("ansible.builtin."): value for key, value in written.items()}
            tags = inherited | tags_of(task)
            if included := task.get("import_tasks") or task.get("include_tasks"):
                name = included.get("file") if isinstance(included, dict) else included
                yield from self.file(role, directory, str(name), tags)
            elif isinstance(other := task.get("import_role") or task.get("include_role"), dict):
                yield from self.role(role_name(other), tags, str(other.get("tasks_from", "main")))
            else:
                yield task, tags
            for section in ("block", "rescue", "always"):
                yield from self._tasks(role, directory, task.get(section), tags)

    def _unseen(self, directory: Path, name: str, tags: Tags) -> list[Path]:
        paths = [path for path in _matching(directory, name) if path.is_file() and (path, tags) not in self._seen]
        self._seen.update((path, tags) for path in paths)
        return paths


def _matching(directory: Path, name: str) -> list[Path]:
    pattern = re.sub(r"\*+", "*", _TEMPLATE.sub("*", name)).lstrip("/")
    return sorted(path.resolve() for path in directory.glob(pattern)) if pattern else []
