# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Holds the roll while Prometheus shows a new alert, or one of the user's checks is out of bounds."""

from __future__ import annotations

from itertools import chain

from ....module_utils._model.duration import parse_duration
from ....module_utils._model.raw import timestamp
from ....module_utils._model.text import listed
from ....module_utils._plan.plan import RESUME_WITHIN
from ..._monitoring.endpoint import FIRST_CONTACT, Endpoint, NoAnswerError
from ..._monitoring.prometheus import Prometheus, check_problem, prometheus_options
from ..._variables import Variables
from ..state import Phase, Wave, node_names
from .control import Context, Control, Wait

_FIX = "To go on despite an alert, add it to ignore_alerts in safeupgrade_prometheus."


class Metrics(Control):
    def __init__(self, variables: Variables, run_started: float) -> None:
        given = variables.value("safeupgrade_prometheus")
        self.options = prometheus_options(given) if given else {}
        self.firing_before: list[str] | None = None

    def _prometheus(self, context: Context) -> Prometheus:
        options, addresses = self.options, context.roll.survey.addresses
        if context.roll.work.version:  # this one fires until the last node has the new version
            options = {**options, "ignore_alerts": [*options["ignore_alerts"], "alertname=KubeVersionMismatch"]}
        endpoint = Endpoint("Prometheus", options, context.cluster.ask_service)
        return Prometheus(endpoint, options, {*addresses, *chain(*addresses.values())})

    def begin(self, context: Context) -> Wait | None:
        if not self.options:
            return None
        if context.roll.settings.rolls_back:
            return self._accept_harm(context)
        try:
            firing = self._prometheus(context).baseline()
        except NoAnswerError as error:
            return Wait.until_gone(str(error), FIRST_CONTACT, str(error))
        within = context.roll.settings.resume_within
        within = RESUME_WITHIN if within is None else within
        self.firing_before = context.cluster.keep_alerts({"firing": firing, "resume_within": within})
        return None

    def _accept_harm(self, context: Context) -> Wait | None:
        """What is wrong already is the reason for going back, and Prometheus may be a part of it."""
        prometheus = self._prometheus(context)
        try:
            firing = prometheus.baseline()
            checks = [
                item for item in self.options["checks"] if not check_problem(item, prometheus.values(item["query"]))
            ]
        except NoAnswerError as error:
            context.roll.warn(f"The metrics were not checked. {error}")
            return None
        self.options, self.firing_before = {**self.options, "checks": checks}, firing
        return None

    def admit(self, context: Context, wave: Wave | None) -> Wait | None:
        """The alerts of a node that an earlier run left out must not stand in the way of its repair."""
        roll = context.roll
        due = node_names(roll.in_phase(Phase.DUE, among=wave.hosts if wave else None))
        is_resumed = [node in roll.survey.cordoned for node in due]
        is_repair = all(is_resumed) if wave else any(is_resumed)
        return None if is_repair else self.check_last(context)

    def check_last(self, context: Context) -> Wait | None:
        if self.firing_before is None:
            return None
        problems = "\n  ".join(self._prometheus(context).problems(self.firing_before))
        if not problems:
            subjects = ["no new alert", *(check["name"] or check["query"] for check in self.options["checks"])]
            context.roll.passed["metrics"] = f"Prometheus ({listed(subjects)}), last at {timestamp(context.now())}"
            return None
        timeout = context.roll.health.timeout
        if self.options["timeout"] and not context.roll.is_check:
            timeout = parse_duration(self.options["timeout"], "timeout")
        return Wait.until_gone(problems, timeout, f"The metrics did not pass. {problems}\n{_FIX}")
