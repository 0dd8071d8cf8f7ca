# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The variables that the user has set, and where."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from ...module_utils._model.text import listed
from .._play import Assignment


class Inventory:
    def __init__(self, assignments: Iterable[Assignment], groups: Mapping[str, Sequence[str]]) -> None:
        self.by_name: dict[str, list[Assignment]] = {}
        self._groups = groups
        for assignment in assignments:
            self.by_name.setdefault(assignment.name, []).append(assignment)

    def places(self, name: str) -> str:
        return listed((assignment.source for assignment in self.by_name[name]), most=3)

    def advice(self, names: Sequence[str]) -> str:
        """Says which of these variables to change: those that the user has set, or else the first."""
        if chosen := [f"{name} (in {self.places(name)})" for name in names if name in self.by_name]:
            return f"Change {' or '.join(chosen[:4])}."
        return f"Set {names[0]}." if names else "Change the inventory's groups."

    def alike(self, hosts: Iterable[str], names: Collection[str]) -> list[list[str]]:
        """Groups the hosts that agree on these variables, so that one of thousands can stand for the others."""
        keys: dict[str, list[str]] = {host: [] for host in hosts}
        for group, members in self._groups.items():
            for host in keys.keys() & set(members):
                keys[host].append(group)
        for name in self.by_name.keys() & set(names):
            for assignment in self.by_name[name]:
                if assignment.host in keys:
                    keys[assignment.host].append(f"{name}={assignment.value!r}")
        kinds: dict[tuple[str, ...], list[str]] = {}
        for host, key in keys.items():
            kinds.setdefault(tuple(key), []).append(host)
        return list(kinds.values())
