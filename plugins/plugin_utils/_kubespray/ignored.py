# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The user's variables that no longer work in this release. No value is ever told."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence

from ...module_utils._health.issue import about_cluster
from ...module_utils._model.finding import WARNING, Finding
from .._ansible.scope import names_in
from .inventory import Inventory
from .releases import KnownRelease
from .tree import kind_of, strings_in

# The list of components tells of these.
_OF_A_VERSION = re.compile(r"_(versions?|tag|checksums?|repo|url|required)$")


def ignored_findings(
    inventory: Inventory, read: Container[str], fixed: Container[str], earlier: Sequence[KnownRelease]
) -> Iterator[Finding]:
    """`fixed` are the variables of kubespray's role, which outrank the inventory's."""
    values = [assignment.value for assignments in inventory.by_name.values() for assignment in assignments]
    in_own_values = {name for text in strings_in(values) for name in names_in(text)}
    for name, assignments in sorted(inventory.by_name.items()):
        readers = [known.release.tag for known in earlier if name in known.variables]
        if not readers or all(_is_off(item.value) for item in assignments):
            continue  # One that no release has read is the owner's own.
        places = inventory.places(name)
        if name not in read and name not in in_own_values:
            message = f"Kubespray no longer reads {name}, which is set in {places}. {readers[-1]} did."
            remedy = "Look for its successor in kubespray's release notes, and remove it."
            yield about_cluster(name, "variable_ignored", message, remedy, WARNING)
        elif name in fixed and not any(item.is_extra for item in assignments):
            message = f"Kubespray now sets {name} itself, and so ignores its value in {places}."
            yield about_cluster(name, "variable_ignored", message, "Remove it, or give it with -e.", WARNING)


def retyped_findings(
    inventory: Inventory,
    values_in_force: Callable[[str], list[object]],
    declared: Mapping[str, str],
    earlier: Sequence[KnownRelease],
) -> Iterator[Finding]:
    for name in sorted(inventory.by_name.keys() & declared.keys()):
        wanted = _kind(declared[name])
        outdated = {_kind(known.variables.get(name, "")) for known in earlier} - {wanted, ""}
        if not wanted or not outdated:
            continue
        if kinds := outdated & {kind_of(value) for value in values_in_force(name) if not _is_off(value)}:
            message = f"Kubespray now takes {name} as a {wanted}, and it is a {min(kinds)} in {inventory.places(name)}."
            yield about_cluster(name, "variable_ignored", message, "Write it as kubespray's inventory/sample does.")


def _is_off(value: object) -> bool:
    """Says whether it only turns off what is gone anyway."""
    if isinstance(value, str):
        return value.strip().lower() in ("", "false", "no")
    return value is None or (isinstance(value, (bool, list, dict)) and not value)


def _kind(default: str) -> str:
    return default.partition(":")[0]


def changed_defaults(
    old: Mapping[str, str], declared: Mapping[str, str], chosen: Container[str], unused: Collection[str]
) -> list[str]:
    """Returns the names whose literal default has changed. Those that start with one of `unused` do not matter."""

    def has_changed(name: str) -> bool:
        before, now = old[name].partition(":")[2], declared[name].partition(":")[2]
        return bool(before and now and before != now)

    names = (name for name in old.keys() & declared.keys() if name not in chosen and has_changed(name))
    return sorted(name for name in names if not _OF_A_VERSION.search(name) and not name.startswith(tuple(unused)))
