# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Where Prometheus and Alertmanager come into a roll."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.duration import format_duration, parse_duration
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.alertmanager import (
    Alertmanager,
    alertmanager_options,
)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.endpoint import Endpoint, NoAnswerError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.prometheus import (
    Prometheus,
    digest_of,
    prometheus_options,
)

from .step import Step

T = TypeVar("T")
_FIRST_CONTACT = 3  # seconds: what has never answered is more likely a wrong address than a restart
_LONGEST_PAUSE = 10


def _endpoint(step: Step, name: str, options: Json) -> Endpoint:
    return Endpoint(name, options, partial(step.roll_operation, "service_proxy"))


def _prometheus(step: Step) -> tuple[Prometheus, float] | None:
    """With the time that it is waited for."""
    given = step.variables.value("safeupgrade_prometheus")
    if not given:
        return None
    options = prometheus_options(given)
    timeout = parse_duration("0" if step.is_check else options["timeout"] or step.health_timeout, "timeout")
    return Prometheus(_endpoint(step, "Prometheus", options), options), timeout


def _alertmanager(step: Step) -> Alertmanager | None:
    given = step.variables.value("safeupgrade_alertmanager")
    if not given:
        return None
    options = alertmanager_options(given)
    return Alertmanager(_endpoint(step, "Alertmanager", options), options)


def _patiently(step: Step, timeout: float, attempt: Callable[[], T]) -> T:
    started, said = time.monotonic(), ""
    while True:
        try:
            return attempt()
        except NoAnswerError as error:
            waited = time.monotonic() - started
            if waited >= timeout:
                raise
            if not said:
                said = str(error).partition("\n")[0]
                step.show(f"waiting for up to {format_duration(timeout)}: {said}")
        step.wait(min(0.5 + waited / 10, _LONGEST_PAUSE, timeout - waited))


def begin_monitoring(step: Step) -> None:
    """Finds a wrong address before anything has changed, and notes the alerts that are firing already."""
    step.store.take("alerts")
    if alertmanager := _alertmanager(step):
        _patiently(step, _FIRST_CONTACT, alertmanager.require_answer)
    if found := _prometheus(step):
        firing = _patiently(step, _FIRST_CONTACT, found[0].firing)
        resume_within = parse_duration(step.variables.text("safeupgrade_resume_within", "3d"), "resume_within")
        request = {"firing": sorted(map(digest_of, firing)), "resume_within": resume_within}
        result = step.roll_operation("keep_alerts", request)
        if result.get("failed"):
            raise UserError(result["msg"])
        step.store.write("alerts", "", {"firing": result["firing"], "is_resumed": result["is_resumed"]})


def metrics_refusal(step: Step) -> str:
    """Waits for the metrics to pass. Returns why they did not, or nothing."""
    before, found = step.store.read("alerts"), _prometheus(step)
    if not before or not found:
        return ""
    prometheus, timeout = found

    def require_a_pass() -> None:
        if problems := prometheus.problems(set(before["firing"])):
            raise NoAnswerError("\n  ".join(problems))

    try:
        _patiently(step, timeout, require_a_pass)
    except UserError as error:
        fix = "To go on despite an alert, add it to ignore_alerts in safeupgrade_prometheus."
        return f"The metrics did not pass. {error}\n{fix}"
    return ""


def start_silences(step: Step, addresses: Mapping[str, Sequence[str]]) -> None:
    alertmanager = None if step.is_check else _alertmanager(step)
    if alertmanager is None:
        return
    timeout, silences = parse_duration(step.health_timeout, "safeupgrade_health_timeout"), []
    for label in alertmanager.options["node_labels"]:  # the matchers of one silence must all hold
        silences.append(_patiently(step, timeout, partial(alertmanager.silence, label, addresses)))
        step.store.write("silences", "", silences)


def end_silences(step: Step, *, at_once: bool) -> None:
    """An alert takes a while to resolve after its node is back. After a failure, someone should hear of it now."""
    silences = step.store.take("silences")
    alertmanager = _alertmanager(step) if silences else None
    if alertmanager is None:
        return
    for silence in silences:
        try:
            alertmanager.end(silence, 0 if at_once else alertmanager.options["linger"])
        except UserError as error:
            step.warn_once(f"A silence could not be ended, and will run out by itself. {error}")
