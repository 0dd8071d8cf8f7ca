# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Keeps kured from rebooting a node while the roll runs."""

from __future__ import annotations

from ....module_utils._operations.roll.home import hold_kured, release_kured
from ..state import Phase, WaveRun
from ..step import Step
from .control import Control, Hold


class Kured(Control):
    is_held = False

    def begin(self, step: Step) -> Hold | None:
        return self.watch(step, None)

    def watch(self, step: Step, wave: WaveRun | None) -> Hold | None:
        survey = step.roll.access.survey
        if step.roll.is_check or not survey.kured_locks:
            return None
        node = step.send(hold_kured, survey.kured_locks, list(survey.addresses))
        problem, self.is_held = f"kured is rebooting {node}.", True
        return Hold.until_gone(problem, step.health_timeout, f"{problem} Wait until it is back.") if node else None

    def finish(self, step: Step) -> None:
        """Leaves the lock to expire by itself where the roll has left a node out of service."""
        if self.is_held and not step.roll.in_phase(Phase.FAILED, Phase.WORKING):
            step.send(release_kured, step.roll.access.survey.kured_locks)
