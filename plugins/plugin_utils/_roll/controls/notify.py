# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Posts to the user's webhooks when the roll starts, pauses, stops or finishes."""

from __future__ import annotations

from ....module_utils._model.raw import Json
from ....module_utils._model.text import counted
from ..._monitoring.webhook import VARIABLE, parse_receivers
from ..._variables import Variables
from ..state import Phase
from ..step import Step
from ..summary import stats, tally, title
from .control import Control


class Notify(Control):
    def __init__(self, variables: Variables, run_started: float) -> None:
        self.receivers = parse_receivers(variables.items(VARIABLE))

    def begin(self, step: Step) -> None:
        due = counted(len(step.roll.in_phase(Phase.DUE)), "node")
        self._post(step, "started", f"has started, with {due} due.", {})

    def finish(self, step: Step) -> None:
        roll = step.roll
        if roll.has_begun or roll.stop.is_failure:
            event = "stopped" if roll.stop.is_failure else "paused" if roll.stop.causes else "finished"
            self._post(step, event, f"has {event}. {tally(roll)}\n{roll.stop.text}".rstrip(), stats(roll))

    def _post(self, step: Step, event: str, predicate: str, facts: Json) -> None:
        roll = step.roll
        if roll.is_check:
            return
        text = "\n".join((f"{title(roll)} {predicate}", *roll.notes.warnings))
        facts = {"roll": roll.name, "version": roll.work.version, **facts, "cluster": roll.access.source}
        for receiver in self.receivers:
            if problem := receiver.send(event, text, facts):
                step.warn(problem)
