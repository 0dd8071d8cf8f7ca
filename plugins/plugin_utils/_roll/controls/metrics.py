# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Holds the roll while Prometheus shows a new alert, or one of the user's checks is out of bounds."""

from __future__ import annotations

from itertools import chain

from ....module_utils._model.annotations import AlertBaseline
from ....module_utils._model.duration import format_duration, parse_duration
from ....module_utils._model.raw import timestamp
from ....module_utils._model.text import listed
from ....module_utils._operations.roll.home import keep_mark
from ....module_utils._plan.plan import RESUME_WITHIN
from ..._monitoring.endpoint import FIRST_CONTACT, Endpoint, NoAnswerError
from ..._monitoring.prometheus import Prometheus, check_problem, prometheus_options
from ..._variables import Variables
from ..state import Phase, WaveRun, node_names
from ..step import Step
from .control import Control, Hold

_FIRING_MARGIN = 60
_LONGEST_PENDING = 3600
_FIX = "To go on despite an alert, add it to ignore_alerts in safeupgrade_prometheus."


class Metrics(Control):
    def __init__(self, variables: Variables, run_started: float) -> None:
        given = variables.value("safeupgrade_prometheus")
        self.options = prometheus_options(given) if given else {}
        self.firing_before: list[str] | None = None
        self.pending_until = 0.0

    def _prometheus(self, step: Step) -> Prometheus:
        options, addresses = self.options, step.roll.access.survey.addresses
        if step.roll.work.version:  # This one fires until the last node has the new version.
            options = {**options, "ignore_alerts": [*options["ignore_alerts"], "alertname=KubeVersionMismatch"]}
        endpoint = Endpoint("Prometheus", options, step.ask_api_server)
        return Prometheus(endpoint, options, {*addresses, *chain(*addresses.values())})

    def begin(self, step: Step) -> Hold | None:
        if not self.options:
            return None
        roll, prometheus = step.roll, self._prometheus(step)
        try:
            firing = prometheus.baseline()
            if roll.settings.driver.undoes:  # What is wrong already is the reason for going back.
                passing = (
                    item for item in self.options["checks"] if not check_problem(item, prometheus.values(item["query"]))
                )
                self.options = {**self.options, "checks": list(passing)}
        except NoAnswerError as error:
            if not roll.settings.driver.undoes:
                return Hold.until_gone(str(error), FIRST_CONTACT, str(error))
            step.warn(f"The metrics were not checked. {error}")
            return None
        self.firing_before = firing if roll.settings.driver.undoes else _alerts_before_the_roll(step, firing)
        return None

    def watch(self, step: Step, wave: WaveRun | None) -> Hold | None:
        """Holds the roll, unless it is to repair a node that an earlier run left out, whose alerts are expected."""
        roll = step.roll
        due = node_names(roll.in_phase(Phase.DUE, Phase.ADMITTED, among=wave.hosts if wave else None))
        is_resumed = [roll.access.was_left_drained(node) for node in due]
        is_repair = all(is_resumed) if wave else any(is_resumed)
        return None if is_repair else self.check_last(step)

    def before_drain(self, step: Step, wave: WaveRun) -> None:
        self.pending_until = 0  # The next canary gets a wait of its own.

    def judge_canary(self, step: Step) -> Hold | None:
        """Waits until each new alert that is only pending has cleared, or fires."""
        try:
            pending = [] if self.firing_before is None else self._prometheus(step).pending(self.firing_before)
        except NoAnswerError as error:
            return Hold.until_gone(str(error), step.health_timeout, str(error))
        if not pending:
            return None
        seconds = min(max(alert.fires_within for alert in pending) + _FIRING_MARGIN, _LONGEST_PENDING)
        self.pending_until = self.pending_until or step.play.now() + seconds
        if step.play.now() < self.pending_until:
            return Hold.until_gone(pending[0].text, seconds, "")
        waited = format_duration(seconds)
        step.warn(f"{pending[0].text} It has neither cleared nor fired in {waited}, so the roll went on.")
        return None

    def check_last(self, step: Step) -> Hold | None:
        if self.firing_before is None:
            return None
        problems = "\n  ".join(self._prometheus(step).problems(self.firing_before))
        if not problems:
            subjects = ["no new alert", *(check["name"] or check["query"] for check in self.options["checks"])]
            step.roll.notes.passed["metrics"] = f"Prometheus ({listed(subjects)}), last at {timestamp(step.play.now())}"
            return None
        timeout = step.health_timeout
        if self.options["timeout"] and not step.roll.is_check:
            timeout = parse_duration(self.options["timeout"], "timeout")
        return Hold.until_gone(problems, timeout, f"The metrics did not pass. {problems}\n{_FIX}")


def _alerts_before_the_roll(step: Step, firing: list[str]) -> list[str]:
    """Returns those that an earlier run has kept in the roll's home, or else keeps today's there."""
    access, within = step.roll.access, step.roll.settings.resume_within
    kept = access.home.alerts if access.home else None
    if kept and kept.at >= access.survey.now - (RESUME_WITHIN if within is None else within):
        return kept.firing
    if access.lease:
        step.send(keep_mark, AlertBaseline(int(access.survey.now), firing))
    return firing
