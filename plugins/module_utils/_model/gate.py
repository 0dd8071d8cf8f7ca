# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Gates: conditions on any kind of object, which must hold before the next node goes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .duration import parse_duration
from .ecosystem import GATES
from .errors import UserError
from .raw import Json
from .selector import parse_selector

_KEYS = ("name", "api_version", "kind", "namespace", "selector", "require", "timeout")
_REQUIRED = ("name", "api_version", "kind", "require")


class Gate(NamedTuple):
    name: str
    api_version: str
    kind: str
    require: Sequence[str]  # JMESPath
    namespace: str = ""
    selector: str = ""
    timeout: float | None = None
    checked_at: str = ""  # the field that dates the status
    is_built_in: bool = False
    unknown_at: Sequence[str] = ()  # a field and its value, with which an object keeps its last verdict
    warns_at: Sequence[str] = ()  # a field and its value, with which the expressions on that field only warn
    advice: str = ""

    @property
    def api_service(self) -> str:
        group, _, version = self.api_version.rpartition("/")
        return f"{version}.{group}"


class GatedObject(NamedTuple):
    raw: Json
    unmet: Sequence[str]  # the expressions that are not true of it


class GateReading(NamedTuple):
    gate: Gate
    objects: Sequence[GatedObject] = ()
    error: str = ""  # why they were not read


def parse_gates(items: Iterable[object] | None, option: str) -> list[Gate]:
    """Gives the user's gates and the built-in ones. An item that has the name of one of those changes it."""
    rows = {row["name"]: {**row, "is_built_in": True} for row in GATES}
    named = set()
    for item in items or ():
        if not isinstance(item, dict) or not item.keys() <= set(_KEYS):
            raise UserError(f"{option}: {item!r} is not a mapping with the keys {', '.join(_KEYS)}.")
        name = str(item.get("name"))
        if name in named:
            raise UserError(f"{option}: two gates have the name {name!r}.")
        named.add(name)
        rows[name] = item if "kind" in item else {**rows.get(name, {}), **item}
        if "require" in item:  # The user's own expressions hold as they are written.
            rows[name] = {**rows[name], "unknown_at": (), "warns_at": ()}
    return [_gate(row, option) for row in rows.values()]


def _gate(row: Json, option: str) -> Gate:
    subject = f"{option}: the gate {row.get('name') or 'with no name'}"
    if missing := [key for key in _REQUIRED if not row.get(key)]:
        raise UserError(f"{subject} needs {' and '.join(missing)}.")
    text = {key: row.get(key) or "" for key in ("name", "api_version", "kind", "namespace", "selector", "checked_at")}
    require = row["require"] if isinstance(row["require"], list) else [row["require"]]
    if not all(isinstance(value, str) for value in (*text.values(), *require)):
        raise UserError(f"{subject} has a value that is not text. Only its timeout can be a number.")
    if text["selector"]:
        parse_selector(text["selector"], subject)
    timeout = None if row.get("timeout") is None else parse_duration(row["timeout"], subject)
    fields: Json = {key: row[key] for key in ("is_built_in", "unknown_at", "warns_at", "advice") if key in row}
    fields.update(text)
    return Gate(**fields, require=require, timeout=timeout)
