# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Renders a variable once for all the hosts that have it alike, since Ansible compiles a template at each use."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .action import plain

_WORD = re.compile(r"(?:\\[nrt])?([A-Za-z_]\w*)")  # in JSON, where it may follow an escaped line break
# These can give each host another value, and name no variable that differs.
_UNFORESEEABLE = {"lookup", "query", "q", "vars", "random", "shuffle"}
_SAME_ON_EVERY_HOST = "lookup('safeupgrade.k8s.cluster_hosts', 'server')"


class _Rendered(NamedTuple):
    sources: dict[str, Any]  # the variable and all that it may read, as they are written
    value: Any


class RenderedValues:
    def __init__(self) -> None:
        self._last: dict[str, _Rendered] = {}

    def value(self, name: str, variables: Mapping[str, Any], render: Callable[[Any], Any]) -> Any:
        last = self._last.get(name)
        if last and all(variables.get(source) is written for source, written in last.sources.items()):
            return last.value
        value = plain(render(variables[name]))
        if sources := _sources(name, variables):
            self._last[name] = _Rendered(sources, value)
        return value


def _sources(name: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """Takes every word of a template for a variable. Returns nothing where that may not cover them all."""
    names = [name]
    for own in names:  # The list grows meanwhile.
        try:
            text = json.dumps(variables.get(own)).replace(_SAME_ON_EVERY_HOST, "")
        except TypeError:  # such as hostvars, or a value in a vault
            return {}
        words = set(_WORD.findall(text)) if "{{" in text or "{%" in text else set()
        if words & _UNFORESEEABLE:
            return {}
        names += words.difference(names)
    return {own: variables.get(own) for own in names}
