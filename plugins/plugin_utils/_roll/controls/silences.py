# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Silences a node's alerts in Alertmanager while it is out."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._model.errors import UserError
from ..._monitoring.alertmanager import Alertmanager, alertmanager_options
from ..._monitoring.endpoint import FIRST_CONTACT, Endpoint, NoAnswerError
from ..._variables import Variables
from ..state import Phase, WaveRun, node_names
from ..step import Step
from .control import Control, Hold


@dataclass
class _Silence:
    wave: WaveRun
    label: str
    id: str
    ends: float


class Silences(Control):
    def __init__(self, variables: Variables, run_started: float) -> None:
        given = variables.value("safeupgrade_alertmanager")
        self.options = alertmanager_options(given) if given else {}
        self.silences: list[_Silence] = []

    def _alertmanager(self, step: Step) -> Alertmanager:
        return Alertmanager(Endpoint("Alertmanager", self.options, step.ask_api_server), self.options)

    def begin(self, step: Step) -> Hold | None:
        try:
            if self.options:
                self._alertmanager(step).require_answer()
        except NoAnswerError as error:
            return Hold.until_gone(str(error), FIRST_CONTACT, str(error))
        return None

    def before_drain(self, step: Step, wave: WaveRun) -> Hold | None:
        roll = step.roll
        if not self.options or roll.is_check:
            return None
        nodes = node_names(roll.in_phase(Phase.ADMITTED, among=wave.hosts))
        addresses = {node: roll.access.survey.addresses.get(node, []) for node in nodes}
        enough = step.play.now() + 0.9 * self.options["duration"]  # A wait for Jobs may have used up a silence.
        made = {silence.label for silence in self.silences if silence.wave is wave and silence.ends > enough}
        try:
            for label in self.options["node_labels"]:  # the matchers of one silence must all hold
                if label not in made:
                    silence_id = self._alertmanager(step).silence(label, addresses)
                    ends = step.play.now() + self.options["duration"]
                    self.silences.append(_Silence(wave, label, silence_id, ends))
        except UserError as error:
            seconds = step.health_timeout if isinstance(error, NoAnswerError) else 0
            failure = f"The wave was not drained, because its alerts could not be silenced. {error}"
            return Hold.until_gone(str(error), seconds, failure)
        return None

    def returned(self, step: Step, wave: WaveRun) -> None:
        """Lets the wave's silences linger, since an alert takes a while to resolve after its node is back."""
        own = [silence for silence in self.silences if silence.wave is wave]
        self._end(step, own, self.options.get("linger", 0))

    def finish(self, step: Step) -> None:
        """Ends every silence after a failure, since someone should hear of every alert now."""
        if step.roll.stop.is_failure:
            self._end(step, self.silences, 0)

    def _end(self, step: Step, silences: list[_Silence], after: float) -> None:
        try:
            for silence in silences:
                if silence.ends > step.play.now():
                    silence.id = self._alertmanager(step).end(silence.id, after)
                    silence.ends = step.play.now() + after
        except UserError as error:
            raise UserError(f"A silence could not be ended, and will run out by itself. {error}") from None
