# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The edits by hand that kubeadm would lose, as it writes a node's manifests and kubelet settings anew."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._model.duration import seconds_in

# What the upgrade is meant to change, and what only describes how the member once joined.
# kubeadm's dry run does not see the node's own runtime endpoint, which the real run keeps.
_IGNORED = re.compile(
    r"\.image$|^status|creationTimestamp$|^--initial-cluster|^metadata\.annotations\.kubeadm|^containerRuntimeEndpoint"
)
_SECRET = re.compile(r"\.env\.|(?:token|password|secret|key)s?$|Header", re.IGNORECASE)


class Edit(NamedTuple):
    setting: str
    now: str | None
    regenerated: str | None

    def __str__(self) -> str:
        now, regenerated = (self._shown(value) for value in (self.now, self.regenerated))
        return f"{self.setting} is {now}, and would be {regenerated}"

    def _shown(self, value: str | None) -> str:
        if value is None:
            return "not set"
        return "set" if _SECRET.search(self.setting) or "@" in value else value or "set"


def edits_in(on_disk: Any, regenerated: Any, *, counts_removals: bool) -> list[Edit]:
    now, then = dict(_settings(on_disk, "")), dict(_settings(regenerated, ""))
    names = {**now, **then} if counts_removals else now
    edits = (Edit(name, now.get(name), then.get(name)) for name in names if not _IGNORED.search(name))
    return [edit for edit in edits if not _is_same(edit.now, edit.regenerated)]


def _is_same(one: str | None, other: str | None) -> bool:
    return one == other or (seconds_in(one) is not None and seconds_in(one) == seconds_in(other))


def _settings(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """Yields the settings as flat pairs, so that neither the order of flags or named items nor the style counts."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _settings(item, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list) and path.endswith((".command", ".args")):
        flags: dict[str, list[str]] = {}
        for word in value:
            name, _, text = str(word).partition("=")
            flags.setdefault(name, []).append(text)
        yield from ((name, ",".join(texts)) for name, texts in flags.items())
    elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
        for number, item in enumerate(value):
            rest = {key: part for key, part in item.items() if key != "name"}
            yield from _settings(rest, f"{path}.{item.get('name', number)}")
    elif isinstance(value, list):
        yield path, ",".join(map(str, value))
    elif value is not None:
        yield path, str(value).lower() if isinstance(value, bool) else str(value)
