# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The differences between wanted kubelet settings and live ones."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from .._model.duration import seconds_in
from .._model.errors import UserError
from .._model.quantity import parse_quantity
from .._model.raw import Json


class Change(NamedTuple):
    setting: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.setting}: {self.old} -> {self.new}"


def _is_duration(value: object) -> bool:
    return isinstance(value, str) and value.endswith("s") and seconds_in(value) is not None


def _same(live: object, wanted: object, prefix: str) -> bool:
    if live is None:  # /configz leaves out what is false, zero or empty, but a gate that is not set may be on
        return not wanted and prefix != "featureGates."
    if _is_duration(live):
        return seconds_in(live) == seconds_in(wanted)
    if isinstance(live, (list, dict)) or isinstance(wanted, (list, dict)):
        return live == wanted
    with suppress(UserError):
        return parse_quantity(str(live)) == parse_quantity(str(wanted))
    return _shown(live) == _shown(wanted)


def _shown(value: object) -> str:
    return "(not set)" if value is None else value if isinstance(value, str) else json.dumps(value)


def _as_kubelet_prints(seconds: float) -> str:
    minutes, second = divmod(seconds, 60)
    hour, minute = divmod(int(minutes), 60)
    return f"{f'{hour}h' if hour else ''}{f'{minute}m' if hour or minute else ''}{second:g}s"


def setting_changes(live: Json, wanted: Json, prefix: str = "") -> Iterator[Change]:
    for name, value in sorted(wanted.items()):
        current = live.get(name)
        if isinstance(value, dict) and isinstance(current or {}, dict):
            yield from setting_changes(current or {}, value, f"{prefix}{name}.")
        elif not _same(current, value, prefix) and (prefix or name not in ("apiVersion", "kind")):
            seconds = seconds_in(value) if _is_duration(current) else None
            new = _shown(value) if seconds is None else _as_kubelet_prints(seconds)
            yield Change(f"{prefix}{name}", _shown(current), new)
