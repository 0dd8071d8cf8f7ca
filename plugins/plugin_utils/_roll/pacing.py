# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""When a roll pauses, and how long it has left. Nothing here reads a clock."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from statistics import mean
from typing import NamedTuple

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.duration import (
    format_duration,
    parse_duration,
    seconds_in,
)
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.text import counted

from .variables import Variables


class FinishedWave(NamedTuple):
    role: str
    seconds: float


@dataclass(frozen=True)
class Pacing:
    deadline: float | None = None
    max_waves: int | None = None
    canary_soak: float = 0
    wave_soak: float = 0

    def soak_after(self, finished: Sequence[FinishedWave]) -> float:
        """The first workers to be upgraded are the canary, also where the planned one was skipped."""
        if not finished:
            return 0
        workers = [wave for wave in finished if _kind(wave.role) == "workers"]
        is_canary = len(workers) == 1 and workers[0] is finished[-1]
        return max(self.canary_soak, self.wave_soak) if is_canary else self.wave_soak

    def reason_to_pause(self, finished: Sequence[FinishedWave], role: str, start: float) -> str:
        """Why a wave of this role may not start at that time. Empty if it may."""
        if self.max_waves is not None and len(finished) >= self.max_waves:
            return f"safeupgrade_max_waves allows {counted(self.max_waves, 'wave')} in a run."
        if self.deadline is None:
            return ""
        if start >= self.deadline:
            return f"No wave starts after {local_time(self.deadline)}."
        expected = expected_seconds(finished, role)
        if start + expected > self.deadline:
            took = format_duration(expected)
            return f"The next wave would take about {took}, and end after {local_time(self.deadline)}."
        return ""

    def seconds_left(self, finished: Sequence[FinishedWave], roles: Sequence[str]) -> float:
        """For the waves of these roles, going by those so far."""
        waves = list(finished)
        total = 0.0
        for number, role in enumerate(roles):
            total += expected_seconds(finished, role) + (self.soak_after(waves) if number else 0)
            waves.append(FinishedWave(role, 0))
        return total


def _kind(role: str) -> str:
    return "workers" if role in ("canary", "workers") else "control plane"


def expected_seconds(finished: Sequence[FinishedWave], role: str) -> float:
    alike = [wave for wave in finished if _kind(wave.role) == _kind(role)] or finished
    return mean(wave.seconds for wave in alike) if alike else 0


def local_time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def parse_deadline(text: str, start: float) -> float | None:
    """A duration from `start`, the next time that the clock shows HH:MM, or a date and a time."""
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
            now = datetime.fromtimestamp(start)
            today = datetime.combine(now.date(), time.fromisoformat(text.zfill(5)))
            return (today if today > now else today + timedelta(days=1)).timestamp()
        return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
    except ValueError:
        raise UserError(
            f"safeupgrade_stop_after: {text!r} is neither a duration such as 4h, nor a time such as 05:30 or "
            "2027-01-31T05:30:00+01:00."
        ) from None


def pacing_of(variables: Variables, start: float) -> Pacing:
    count = variables.text("safeupgrade_max_waves")
    if count and not count.isdecimal():
        raise UserError(f"safeupgrade_max_waves: {count!r} is not a count.")
    return Pacing(
        parse_deadline(variables.text("safeupgrade_stop_after"), start),
        int(count) if count else None,
        parse_duration(variables.text("safeupgrade_canary_soak") or 0, "safeupgrade_canary_soak"),
        parse_duration(variables.text("safeupgrade_wave_soak") or 0, "safeupgrade_wave_soak"),
    )
