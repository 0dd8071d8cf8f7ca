# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The end of a maintenance window."""

from __future__ import annotations

import re
from datetime import datetime, time, timedelta

from .duration import seconds_in
from .errors import UserError

_FURTHEST_TIME_OF_DAY = timedelta(hours=16)


def parse_deadline(text: str, start: float) -> float | None:
    """Parses a duration from `start`, the next time that the clock shows HH:MM, or a date and a time."""
    if not text:
        return None
    if text.isdecimal():  # YAML reads 22:30 as the number 1350
        raise UserError(
            f"safeupgrade_stop_after: {text} has no unit. Write a duration such as 4h, or a time in quotes."
        )
    if (seconds := seconds_in(text)) is not None:
        return start + seconds
    try:
        if re.fullmatch(r"\d\d?:\d\d", text):
            return _next_time_of_day(time.fromisoformat(text.zfill(5)), datetime.fromtimestamp(start))
        return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
    except ValueError:
        raise UserError(
            f"safeupgrade_stop_after: {text!r} is neither a duration such as 4h, nor a time such as 05:30 or "
            "2027-01-31T05:30:00+01:00."
        ) from None


def _next_time_of_day(wanted: time, now: datetime) -> float:
    moment = datetime.combine(now.date(), wanted)
    if moment <= now:
        moment += timedelta(days=1)
    if moment - now > _FURTHEST_TIME_OF_DAY:
        raise UserError(
            f"safeupgrade_stop_after: it is {now:%H:%M} now, so {wanted:%H:%M} is more than 16 hours away, and the "
            f"window has probably closed. If you mean it, give the date too: {moment.isoformat()}"
        )
    return moment.timestamp()
