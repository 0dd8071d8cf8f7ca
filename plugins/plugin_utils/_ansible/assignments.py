# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which file of the inventory, or of the command line, sets each variable."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._play import COMMAND_LINE, Assignment
from .config import extra_variable_files


def assignments(inventory: Any, loader: Any, sources: Sequence[str], extra: Mapping[str, Any]) -> Iterator[Assignment]:
    def read(path: str, host: str = "", group: str = "all") -> list[Assignment]:
        content = loader.load_from_file(path) or {}
        return [Assignment(str(name), value, _shown(path), host, group=group) for name, value in content.items()]

    directories = dict.fromkeys(path if path.is_dir() else path.parent for path in map(Path, sources) if path.exists())
    for folder, owners in (("group_vars", inventory.groups), ("host_vars", inventory.hosts)):
        for name, owner in owners.items():
            host, group = (name, "all") if folder == "host_vars" else ("", name)
            file = _shown(owner.vars.get("inventory_file") or sources[0])
            yield from (Assignment(str(key), value, file, host, group=group) for key, value in owner.vars.items())
            for directory in directories:
                for path in loader.find_vars_files(str(directory / folder), name):
                    yield from read(os.fsdecode(path), host, group)
    from_files = [item for path in extra_variable_files() for item in read(path)]
    yield from (item._replace(is_extra=True) for item in from_files)
    in_files = {item.name for item in from_files}
    for name in extra.keys() - in_files:
        yield Assignment(str(name), extra[name], COMMAND_LINE, is_extra=True)


def _shown(path: str) -> str:
    return os.path.abspath(path).removeprefix(f"{os.getcwd()}/")
