# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Carries typed values between the controller and a delegated host, as JSON.

Unlike pickle, it can only build this collection's own dataclasses and named tuples, so a host cannot run code with it.
"""

from __future__ import annotations

import json
import sys
from dataclasses import fields, is_dataclass
from typing import Any

_PACKAGE = __name__.rsplit(".", 2)[0]
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def encode(value: object) -> str:
    return json.dumps(_tagged(value), separators=(",", ":"))


def decode(text: str) -> Any:
    return _built(json.loads(text))


def _field_names(kind: object) -> list[str]:
    return [item.name for item in fields(kind)] if is_dataclass(kind) else list(getattr(kind, "_fields", ()))


def _tagged(value: Any) -> Any:
    """Returns a scalar as it is, and anything else as the pair of its type and its contents."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict):
        return ["dict", {key: _tagged(item) for key, item in value.items()}]
    kind = type(value)
    if kind in _COLLECTIONS.values():
        return [kind.__name__, list(map(_tagged, value))]
    name = f"{kind.__module__.removeprefix(_PACKAGE)}:{kind.__name__}"
    return [name, {field: _tagged(getattr(value, field)) for field in _field_names(_class_named(name))}]


def _built(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    name, contents = value
    if name in _COLLECTIONS:
        return _COLLECTIONS[name](map(_built, contents))
    items = {key: _built(item) for key, item in contents.items()}
    return items if name == "dict" else _class_named(name)(**items)


def _class_named(name: str) -> Any:
    module, _, short = name.partition(":")
    found = getattr(sys.modules.get(_PACKAGE + module), short, None)
    is_ours = isinstance(found, type) and found.__module__.startswith(_PACKAGE)
    if not is_ours or not (is_dataclass(found) or _field_names(found)):
        raise TypeError(f"{name} is no dataclass or named tuple of this collection")
    return found
