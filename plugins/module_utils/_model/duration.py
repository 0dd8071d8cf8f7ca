# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Durations: seconds, or Go's `1h30m`, with `d` for days too."""

from __future__ import annotations

import re

from .errors import UserError

_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_PART = re.compile(rf"({_NUMBER})(d|h|ms|m|s)")
_SECONDS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_LONGEST = 366 * 86400


def seconds_in(value: object) -> float | None:
    """Returns the seconds in a duration, or None if the value is no duration."""
    text = str(value).strip()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not text or _PART.sub("", text):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))


def parse_duration(value: object, option: str) -> float:
    seconds = seconds_in(value)
    if seconds is None or seconds > _LONGEST:
        raise UserError(
            f"{option}: {str(value)!r} is not a duration. Give seconds, or a form such as 90s, 6m or 1h30m."
        )
    return seconds


def format_duration(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return "".join(f"{number}{unit}" for number, unit in ((hour, "h"), (minute, "m"), (second, "s")) if number) or "0s"
