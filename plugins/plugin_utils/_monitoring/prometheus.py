# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Prometheus's alerts and the user's queries, as a gate between waves."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlencode

from ...module_utils._model.annotations import short_digest
from ...module_utils._model.duration import parse_duration
from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json, Labels, dig
from ...module_utils._model.selector import parse_selector
from ...module_utils._model.text import listed, one_line
from .endpoint import Endpoint, NoAnswerError, checked_options

VARIABLE = "safeupgrade_prometheus"
_CHECK = {
    "name": {"type": "str"},
    "query": {"type": "str", "required": True},
    "min": {"type": "float"},
    "max": {"type": "float"},
}
_OPTIONS: Json = {
    "alerts": {"type": "str", "default": ""},
    "ignore_alerts": {"type": "list", "elements": "raw", "default": []},
    "checks": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": _CHECK,
        "required_one_of": [["min", "max"]],
    },
    "timeout": {"type": "str"},
}
_TELLING_LABELS = ("namespace", "pod", "node", "instance", "job")
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"  # the characters that Kubernetes makes names of
_RANDOM_SUFFIX = re.compile(f"-{_RANDOM}{{5}}$")
_MOVING_POD = re.compile(rf"-(?:{_RANDOM}{{6,10}}-{_RANDOM}{{5}}|\d+)$")  # a Deployment's, or a StatefulSet's


def prometheus_options(given: object) -> Json:
    options = checked_options(given, _OPTIONS, VARIABLE)
    AlertFilter(options)
    parse_duration(options["timeout"] or 0, f"{VARIABLE}, timeout")
    return options


class AlertFilter:
    def __init__(self, options: Json) -> None:
        if not all(isinstance(text, str) and text.strip() for text in options["ignore_alerts"]):
            raise UserError(f"{VARIABLE}: each of ignore_alerts is a label selector, such as alertname=Watchdog.")
        self._chosen = parse_selector(options["alerts"], f"{VARIABLE}, alerts")
        self._ignored = [parse_selector(text, f"{VARIABLE}, ignore_alerts") for text in options["ignore_alerts"]]

    def counts(self, labels: Labels) -> bool:
        return self._chosen.matches(labels) and not any(selector.matches(labels) for selector in self._ignored)


def digest_of(labels: Labels) -> str:
    return short_digest(json.dumps(labels, sort_keys=True))


def identity_of(labels: Labels, node_names: Collection[str]) -> str:
    """Returns an identity for an alert that stays the same after a drain has moved its pod, or its exporter.

    `node_names` has the addresses too.
    """
    pod, is_of_an_object = labels.get("pod", ""), "kube-state-metrics" in labels.get("job", "")
    moves = bool(_MOVING_POD.search(pod))
    dropped = {"uid", "container_id"}
    host = labels.get("instance", "").rpartition(":")[0].strip("[]") or labels.get("instance")
    if moves or is_of_an_object or (pod and host not in node_names):
        dropped.add("instance")
    if moves and not is_of_an_object:
        dropped.add("node")
    kept = {key: value for key, value in labels.items() if key not in dropped}
    return digest_of({**kept, "pod": _RANDOM_SUFFIX.sub("", pod)} if pod else kept)


class Alert(NamedTuple):
    labels: Labels
    is_firing: bool
    fires_within: float  # The seconds from its becoming pending to its firing: its rule's `for`, and one evaluation.


class PendingAlert(NamedTuple):
    text: str
    fires_within: float


def new_alerts(alerts: Iterable[Alert], before: Iterable[str], node_names: Collection[str]) -> Iterator[Alert]:
    """Yields the alerts that the baseline does not account for. Each of its entries excuses one, a firing one first."""
    unclaimed = Counter(before)
    for alert in sorted(alerts, key=lambda alert: not alert.is_firing):
        # A roll of release 0.2.0 stored the digest of all the labels.
        keys = (identity_of(alert.labels, node_names), digest_of(alert.labels))
        if known := next((key for key in keys if unclaimed[key]), None):
            unclaimed[known] -= 1
        else:
            yield alert


def _by_name(alerts: Iterable[Alert]) -> list[list[Alert]]:
    groups: dict[str, list[Alert]] = {}
    for alert in alerts:
        groups.setdefault(alert.labels.get("alertname", ""), []).append(alert)
    return [groups[name] for name in sorted(groups)]


def _described(alike: list[Alert]) -> str:
    places = [
        " ".join(f"{key}={alert.labels[key]}" for key in _TELLING_LABELS if key in alert.labels) for alert in alike
    ]
    detail = f" ({listed(places, most=3)})" if any(places) else ""
    name, state = alike[0].labels.get("alertname", ""), "firing" if alike[0].is_firing else "pending"
    return one_line(f"The alert {name} is {state}{detail}, and was not when the roll began.")


def check_problem(check: Json, values: list[float]) -> str:
    subject = f"The check '{check['name'] or check['query']}'"
    # A ratio is NaN where there was no traffic, which says nothing either way.
    known = [value for value in values if not math.isnan(value)]
    if not known:
        return f"{subject} has no data."
    if check["max"] is not None and max(known) > check["max"]:
        return f"{subject} is at {max(known):g}, above its max of {check['max']:g}."
    if check["min"] is not None and min(known) < check["min"]:
        return f"{subject} is at {min(known):g}, below its min of {check['min']:g}."
    return ""


class Prometheus:
    def __init__(self, endpoint: Endpoint, options: Json, node_names: Collection[str]) -> None:
        self._endpoint, self._options, self._node_names = endpoint, options, node_names
        self._filter = AlertFilter(options)

    def _data(self, path: str) -> Any:
        """Thanos and VictoriaMetrics answer 200 with what they have, and say beside it that some is missing."""
        answer = self._endpoint.request("GET", path)
        warnings = [text for text in dig(answer, "warnings") or () if not str(text).startswith("PromQL ")]
        if warnings or dig(answer, "isPartial"):
            detail = f": {one_line(str(warnings[0]))[:300].rstrip('.')}" if warnings else ""
            raise NoAnswerError(f"{self._endpoint.title} gave only a partial answer{detail}.")
        return dig(answer, "data")

    def _alerts(self) -> list[Alert]:
        """Reads the alerts from the rules, since their own list is empty for a while after a restart."""
        groups, title = dig(self._data("/api/v1/rules?type=alert"), "groups"), self._endpoint.title
        if not isinstance(groups, list):
            raise UserError(f"{title} did not answer as Prometheus does.")
        rules = [rule for group in groups for rule in group["rules"]]
        if not rules and not self._options["checks"]:
            raise NoAnswerError(f"{title} shows no alerting rule, and {VARIABLE} has no checks, so nothing is guarded.")
        for rule in rules:
            if rule.get("health") == "unknown":
                raise NoAnswerError(f"{title} has yet to evaluate its alerting rules.")
            labels = {**(rule.get("labels") or {}), "alertname": rule.get("name", "")}
            if rule.get("health") == "err" and self._filter.counts(labels):
                fix = f"Fix it, or add alertname={rule['name']} to ignore_alerts."
                raise NoAnswerError(one_line(f"{title} cannot evaluate the alerting rule {rule['name']}. {fix}"))
        return [
            Alert(
                alert["labels"], alert["state"] == "firing", (rule.get("duration") or 0) + (group.get("interval") or 0)
            )
            for group in groups
            for rule in group["rules"]
            for alert in rule.get("alerts") or ()
        ]

    def _new_alerts(self, baseline: Iterable[str]) -> list[Alert]:
        chosen = [alert for alert in self._alerts() if self._filter.counts(alert.labels)]
        return list(new_alerts(chosen, baseline, self._node_names))

    def baseline(self) -> list[str]:
        """Returns the identities of the present alerts. One that is only pending now is not the roll's doing either."""
        return sorted(identity_of(alert.labels, self._node_names) for alert in self._alerts())

    def values(self, query: str) -> list[float]:
        data = self._data(f"/api/v1/query?{urlencode({'query': query})}")
        kind, result = dig(data, "resultType"), dig(data, "result")
        if kind == "scalar":
            return [float(result[1])]
        if kind != "vector":
            raise UserError(f"The query {query} must give an instant vector or a scalar, and gives a {kind}.")
        return [float(sample["value"][1]) for sample in result if "value" in sample]

    def problems(self, baseline: Iterable[str]) -> list[str]:
        try:
            firing = [alert for alert in self._new_alerts(baseline) if alert.is_firing]
            problems = [_described(alike) for alike in _by_name(firing)]
            problems += [check_problem(check, self.values(check["query"])) for check in self._options["checks"]]
        except NoAnswerError as error:
            return [str(error)]
        return list(filter(None, problems))

    def pending(self, baseline: Iterable[str]) -> list[PendingAlert]:
        """Returns the new alerts that have yet to fire, one for each name. Raises NoAnswerError if it cannot tell."""
        waiting = [alert for alert in self._new_alerts(baseline) if not alert.is_firing]
        return [
            PendingAlert(_described(alike), max(alert.fires_within for alert in alike)) for alike in _by_name(waiting)
        ]
