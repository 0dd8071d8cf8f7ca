# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a control is. It parses its own variables, keeps its own state, and knows nothing of Ansible."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ....module_utils._model.duration import format_duration
from ..._variables import Variables
from ..cluster import Cluster
from ..state import Roll, Run, Wave


class PauseError(Exception):
    """Nothing is wrong, and the roll is to start no more. A control stops the roll with UserError instead."""


class Wait(NamedTuple):
    """The engine is to ask again soon."""

    notice: str
    seconds: float
    failure: str = ""  # why the roll stops, if the answer is still the same after that long
    is_news: bool = False  # it is shown although the control was waiting already

    @classmethod
    def until_gone(cls, problem: str, seconds: float, failure: str) -> Wait:
        return cls(f"waiting for up to {format_duration(seconds)}: {problem.splitlines()[0]}", seconds, failure)


class Context(NamedTuple):
    run: Run
    roll: Roll
    cluster: Cluster
    now: Callable[[], float]
    show: Callable[[str], None]
    check_cluster: Callable[[], None]  # these two raise UserError if the cluster fails
    try_canary: Callable[[Wave, Wave], None]  # with the canary's wave, and the one that is to follow


class Control:
    def __init__(self, variables: Variables, run_started: float) -> None:
        """Raises UserError for a wrong setting."""

    def begin(self, context: Context) -> Wait | None:
        """The plan has passed, and nothing has changed yet."""
        return None

    def admit(self, context: Context, wave: Wave | None) -> Wait | None:
        """Before a wave, or with None before a play that drains nothing. While one control waits, all are asked."""
        return None

    def expected_wait(self, roll: Roll, waves: int) -> float:
        """For how long it expects to hold up so many waves after the one that has just begun."""
        return 0

    def before_drain(self, context: Context, wave: Wave) -> Wait | None:
        return None

    def returned(self, context: Context, wave: Wave) -> None:
        """No node of the wave is still being worked on."""

    def check_last(self, context: Context) -> Wait | None:
        """Before the roll is said to have succeeded or paused."""
        return None

    def saved(self, context: Context) -> None:
        """The state has changed."""

    def finish(self, context: Context) -> None:
        """However the roll has ended. Here, in `returned` and in `saved`, a UserError is only a warning."""
