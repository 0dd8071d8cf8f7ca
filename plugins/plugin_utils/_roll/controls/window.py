# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Pauses the roll on request, at the end of its maintenance window, or after a count of waves."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from math import inf
from statistics import mean

from ....module_utils._model.deadline import parse_deadline
from ....module_utils._model.duration import format_duration
from ....module_utils._model.errors import UserError
from ....module_utils._model.text import counted, one_line
from ....module_utils._operations.roll.home import read_pause
from ..._variables import Variables
from ..state import Phase, WaveRun
from ..step import Step
from .control import Control, PauseError


class Window(Control):
    def __init__(self, variables: Variables, run_started: float) -> None:
        count = variables.text("safeupgrade_max_waves")
        if count and not count.isdecimal():
            raise UserError(f"safeupgrade_max_waves: {count!r} is not a count.")
        self.max_waves = int(count) if count else None
        self.deadline = parse_deadline(variables.text("safeupgrade_stop_after"), run_started)

    def begin(self, step: Step) -> None:
        if self.deadline:
            step.say(f"No wave will start that would end after {_local_time(self.deadline)}.")

    def watch(self, step: Step, wave: WaveRun | None) -> None:
        reason = step.run.pause
        with suppress(UserError):  # A cluster that does not answer is for the health check to report.
            reason = reason or (step.roll.access.lease and step.send(read_pause))
        if reason:
            raise PauseError(one_line(reason))
        if self.deadline is None:
            return
        start = max(step.play.now(), step.roll.schedule.soaks_until)
        if start >= self.deadline:
            raise PauseError(f"Nothing starts after {_local_time(self.deadline)}.")
        if wave and start > self.latest_start(step, wave):
            took = format_duration(self.deadline - self.latest_start(step, wave))
            raise PauseError(f"The next wave would take about {took}, and end after {_local_time(self.deadline)}.")

    def admit(self, step: Step) -> None:
        has_done_enough = self.max_waves is not None and len(step.run.finished_waves) >= self.max_waves
        if has_done_enough and step.roll.in_phase(Phase.DUE):
            raise PauseError(f"safeupgrade_max_waves allows {counted(self.max_waves or 0, 'wave')} in a run.")

    def latest_start(self, step: Step, wave: WaveRun) -> float:
        return (self.deadline or inf) - expected_seconds(step.run.finished_waves, is_of_workers=wave.is_of_workers)


def expected_seconds(finished: Sequence[WaveRun], *, is_of_workers: bool) -> float:
    alike = [wave for wave in finished if wave.is_of_workers == is_of_workers] or finished
    return mean(wave.ended - wave.began for wave in alike) if alike else 0


def _local_time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment).astimezone():%Y-%m-%d %H:%M:%S %Z}"
