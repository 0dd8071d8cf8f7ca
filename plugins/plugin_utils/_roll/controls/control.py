# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a control is. It parses its own variables, keeps its own state, and knows nothing of Ansible."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from ....module_utils._model.duration import format_duration
from ....module_utils._model.errors import UserError
from ..._variables import Variables
from ..state import WaveRun

if TYPE_CHECKING:
    from ..step import Step

_LONGEST_POLL = 5


class PauseError(Exception):
    """Nothing is wrong, and the roll is to start no more. A control stops the roll with UserError instead."""


class Hold(NamedTuple):
    """A control's answer that the roll is to wait, and ask again soon."""

    notice: str
    seconds: float
    failure: str = ""  # why the roll stops, if the answer is still the same after that long

    @classmethod
    def until_gone(cls, problem: str, seconds: float, failure: str) -> Hold:
        return cls(f"waiting for up to {format_duration(seconds)}: {problem.splitlines()[0]}", seconds, failure)


class Control:
    """The roll calls these in this order. In the last three, a UserError is only a warning."""

    def __init__(self, variables: Variables, run_started: float) -> None:
        """Raises UserError for a wrong setting."""

    def begin(self, step: Step) -> Hold | None:
        """Comes when the plan has passed, and nothing has changed yet."""
        return None

    def watch(self, step: Step, wave: WaveRun | None) -> Hold | None:
        """Comes before a wave, or with None before a play that drains nothing, and throughout every wait for those."""
        return None

    def judge_canary(self, step: Step) -> Hold | None:
        """Comes at the end of a canary's soak."""
        return None

    def admit(self, step: Step) -> None:
        """Comes once before each wave or play, when any canary has passed."""

    def latest_start(self, step: Step, wave: WaveRun) -> float:
        """Returns the time after which the wave is not to be cordoned any more."""
        return inf

    def before_drain(self, step: Step, wave: WaveRun) -> Hold | None:
        return None

    def check_last(self, step: Step) -> Hold | None:
        """Comes before the roll is said to have succeeded or paused."""
        return None

    def returned(self, step: Step, wave: WaveRun) -> None:
        """Comes when no node of the wave is out any more."""

    def saved(self, step: Step) -> None:
        """Comes whenever the roll's state has changed."""

    def finish(self, step: Step) -> None:
        """Comes however the roll has ended."""


def wait_for(step: Step, *questions: Callable[[], Hold | None]) -> None:
    """Asks all the questions until none holds the roll. The time of each counts from when it began to."""
    since: dict[int, float] = {}
    while holds := {index: hold for index, ask in enumerate(questions) if (hold := ask())}:
        now = step.play.now()
        for index, hold in holds.items():
            if hold.failure and now - since.get(index, now) >= hold.seconds:
                raise UserError(hold.failure)
            if index not in since:
                step.say(hold.notice)
                step.roll.schedule.waits_for = hold.notice
        since = {index: since.get(index, now) for index in holds}
        backoff = 0.5 + (now - min(since.values())) / 10
        step.play.wait(min(backoff, _LONGEST_POLL, *(hold.seconds for hold in holds.values())))
    step.roll.schedule.waits_for = ""


def watching(step: Step, wave: WaveRun | None) -> Sequence[Callable[[], Hold | None]]:
    return [partial(control.watch, step, wave) for control in step.roll.controls]
