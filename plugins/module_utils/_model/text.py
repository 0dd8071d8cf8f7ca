# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Small helpers for messages."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")


def one_line(text: str) -> str:
    """Returns text from the cluster without the characters that would steer a terminal or forge a line."""
    return _CONTROL.sub(" ", text)


def listed(items: Iterable[str], most: int = 5) -> str:
    names = list(dict.fromkeys(items))
    if len(names) <= most + 1:  # "and 1 more" is no shorter than the name
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most} more"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "********")
    return text


def timed(line: str, moment: float, cluster: str) -> str:
    """Starts a line of progress with the time, and with the user's name for the cluster if it has one."""
    name = f"[{one_line(cluster)}] " if cluster else ""
    return f"{time.strftime('%H:%M:%S', time.localtime(moment))} {name}{line}"
