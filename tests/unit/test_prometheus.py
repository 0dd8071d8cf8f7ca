"""Prometheus's answers, as it, Thanos and VictoriaMetrics give them."""

from types import SimpleNamespace

import pytest

from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.endpoint import NoAnswerError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.prometheus import (
    Prometheus,
    digest_of,
    prometheus_options,
)


def prometheus(answer, **options):
    endpoint = SimpleNamespace(title="Prometheus", request=lambda *_: answer)
    return Prometheus(endpoint, prometheus_options({"url": "http://p", **options}), {"w1", "10.0.0.1", "10.0.0.2"})


def rules(*alerts, health="ok", state="firing", **beside):
    rule = {"name": "Rule", "health": health, "alerts": [{"state": state, "labels": labels} for labels in alerts]}
    return {"data": {"groups": [{"rules": [rule]}]}, **beside}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["Disk", "Slow"]),
        ({"alerts": "severity in (critical)"}, ["Disk"]),
        ({"ignore_alerts": ["alertname=Disk", "team=x"]}, ["Slow"]),
    ],
)
def test_which_alerts_stop_a_roll(options, expected):
    old = {"alertname": "Disk", "severity": "critical", "node": "w1"}
    now = rules(old, {**old, "node": "w2"}, {"alertname": "Slow", "severity": "info"})
    problems = prometheus(now, **options).problems(prometheus(rules(old)).baseline())
    assert [problem.split()[2] for problem in problems] == expected
    assert "w1" not in str(problems)


CRASHES = {"job": "kube-state-metrics", "instance": "10.244.1.5:8443", "pod": "shop-7d4b9c6f8-x2x9z", "uid": "1"}
THROTTLED = {"job": "kubelet", "instance": "10.0.0.1:10250", "node": "w1", "pod": "db-0"}
DISK = {"job": "node-exporter", "instance": "10.0.0.1:9100", "pod": "node-exporter-x2x9z"}
NODE = {"job": "kube-state-metrics", "instance": "10.244.1.5:8443", "node": "w1", "pod": "ksm-7d4b9c6f8-x2x9z"}


@pytest.mark.parametrize(
    ("before", "changes", "is_new"),
    [
        (CRASHES, {"instance": "10.244.2.7:8443"}, False),
        (CRASHES, {"pod": "shop-7d4b9c6f8-qqqqq", "uid": "2"}, False),
        (CRASHES, {"pod": "cart-7d4b9c6f8-qqqqq"}, True),
        (THROTTLED, {"instance": "10.0.0.2:10250", "node": "w2"}, False),
        (DISK, {"instance": "10.0.0.2:9100", "pod": "node-exporter-qqqqq"}, True),
        (NODE, {"node": "w2"}, True),
        ({"instance": "db1.lan:9187"}, {"instance": "db2.lan:9187"}, True),
    ],
)
def test_an_alert_is_the_same_after_its_pod_or_its_exporter_has_moved(before, changes, is_new):
    assert bool(prometheus(rules(before | changes)).problems(prometheus(rules(before)).baseline())) == is_new


def test_one_more_of_the_same_is_new_and_what_was_pending_or_stored_is_not():
    baseline = prometheus(rules(CRASHES, state="pending")).baseline()
    assert prometheus(rules(CRASHES, CRASHES | {"pod": "shop-7d4b9c6f8-qqqqq"})).problems(baseline)
    assert prometheus(rules(CRASHES)).problems(baseline) == []
    assert prometheus(rules(CRASHES)).problems([digest_of(CRASHES)]) == []


@pytest.mark.parametrize(
    ("answer", "options", "problem"),
    [
        ({"data": {"groups": []}}, {}, "shows no alerting rule"),
        (rules(warnings=["store 10.1.1.1 is unavailable"]), {}, "partial answer: store 10.1.1.1"),
        (rules(isPartial=True), {}, "partial answer"),
        (rules(health="err"), {}, "cannot evaluate the alerting rule Rule"),
        (rules(health="err"), {"ignore_alerts": ["alertname=Rule"]}, ""),
        (rules(warnings=["PromQL warning: bucket label is missing"]), {}, ""),
    ],
)
def test_what_sees_nothing_is_no_pass(answer, options, problem):
    problems = prometheus(answer, **options).problems([])
    assert [problem in text for text in problems] == [True] * bool(problem)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, ["Disk", "Slow"]), ({"alerts": "severity=critical"}, ["Disk"]), ({"ignore_alerts": ["node=w2"]}, ["Slow"])],
)
def test_pending_alerts_are_chosen_as_firing_ones_are(options, expected):
    old = {"alertname": "Disk", "severity": "critical", "node": "w1"}
    now = prometheus(rules(old, {**old, "node": "w2"}, {"alertname": "Slow"}, state="pending"), **options)
    baseline = prometheus(rules(old)).baseline()
    assert [alert.text.split()[2] for alert in now.pending(baseline)] == expected
    assert now.problems(baseline) == []


def test_a_pending_alert_beside_an_old_firing_one_is_new_and_says_how_long_it_can_take():
    old = CRASHES | {"alertname": "Crashes"}
    answer = rules(old | {"pod": "shop-7d4b9c6f8-qqqqq"}, old, state="pending")
    [group] = answer["data"]["groups"]
    group["interval"], group["rules"][0]["duration"] = 30, 900
    group["rules"][0]["alerts"][1]["state"] = "firing"
    baseline = prometheus(rules(old)).baseline()
    [alert] = prometheus(answer).pending(baseline)
    assert alert.text.startswith("The alert Crashes is pending (pod=shop-7d4b9c6f8-qqqqq ")
    assert alert.fires_within == 930
    assert prometheus(answer).problems(baseline) == []


def test_a_firing_alert_is_not_pending_and_no_answer_is_not_an_empty_list():
    assert prometheus(rules(CRASHES)).pending([]) == []
    with pytest.raises(NoAnswerError, match="yet to evaluate"):
        prometheus(rules(health="unknown")).pending([])
