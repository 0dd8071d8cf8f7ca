"""The decisions behind pausing, the metrics gate, silences, notifications and soft taints."""

import re
from datetime import datetime

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.soft_taints import nodes_to_taint
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.deadline import parse_deadline
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.alertmanager import node_pattern
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.prometheus import (
    check_problem,
    prometheus_options,
)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.controls.notify import Notify
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.controls.window import expected_seconds
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.state import WaveRun
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._variables import Variables
from tests.lab import manifests as m

from .scenes import cluster_of, drain_of, running

EVENING = datetime(2027, 1, 30, 21, 0).timestamp()


@pytest.mark.parametrize(
    ("text", "hours"), [("4h", 4), ("3600s", 1), ("23:30", 2.5), ("5:00", 8), ("05:00", 8), ("2027-01-31 03:00:00", 6)]
)
def test_a_deadline(text, hours):
    assert parse_deadline(text, EVENING) == EVENING + hours * 3600


def test_a_time_that_yaml_took_for_a_number_is_refused():
    with pytest.raises(UserError, match="a time in quotes"):
        parse_deadline(str(yaml.safe_load("22:30")), EVENING)


@pytest.mark.parametrize("text", ["soon", "25:00", "-1h"])
def test_what_is_no_deadline(text):
    with pytest.raises(UserError, match="neither a duration"):
        parse_deadline(text, EVENING)


def test_a_wave_is_expected_to_take_as_long_as_those_of_its_kind():
    server, workers = WaveRun([], False, ended=600), [WaveRun([], ended=100), WaveRun([], ended=200)]
    assert [expected_seconds([server, *workers], is_of_workers=kind) for kind in (False, True)] == [600, 150]
    assert (expected_seconds([server], is_of_workers=True), expected_seconds([], is_of_workers=True)) == (600, 0)


@pytest.mark.parametrize(
    "receiver", ["https://chat/SECRET", {"url": "chat/SECRET"}, {"url": "http://SECRET", "events": ["done"]}, {}]
)
def test_a_wrong_receiver_is_refused_without_its_address(receiver):
    with pytest.raises(UserError, match="safeupgrade_notify, item 1") as caught:
        Notify(Variables({"safeupgrade_notify": [receiver]}.get), 0)
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    ("values", "problem"),
    [([1, 2], ""), ([1, 3], "at 3, above"), ([0], "at 0, below"), ([], "no data"), ([float("nan")], "no data")],
)
def test_a_check(values, problem):
    answer = check_problem({"name": "errors", "query": "q", "min": 1, "max": 2}, values)
    assert problem in answer
    assert bool(answer) == bool(problem)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("http://p", "must be a mapping"),
        ({}, "either url or service"),
        ({"url": "http://me:SECRET@p"}, "hold no password"),
        ({"url": "http://p", "tokn": "SECRET"}, "tokn"),
        ({"url": "http://p", "checks": [{"query": "up"}]}, "min, max"),
        ({"service": "prometheus"}, "NAMESPACE/NAME:PORT"),
        ({"service": "a/b:1", "token": "SECRET"}, "passes no credentials"),
    ],
)
def test_wrong_settings(given, cause):
    with pytest.raises(UserError, match=cause) as caught:
        prometheus_options(given)
    assert "SECRET" not in str(caught.value)


def test_a_silence_matches_only_its_nodes():
    pattern = node_pattern({"w1.lab": ["10.0.0.1", "fd00::1"]})
    values = ["w1.lab", "10.0.0.1:9100", "[fd00::1]:9100", "w1xlab", "10.0.0.11:9100", "w1.lab2"]
    assert [value for value in values if re.fullmatch(pattern, value)] == values[:3]


@pytest.mark.parametrize(("cpu", "expected"), [("1", ["w4", "w5", "w6", "w7"]), ("2", [])])
def test_few_nodes_are_tainted_and_only_while_the_upgraded_ones_can_bear_it(cpu, expected):
    names = [f"w{number}" for number in range(1, 10)]
    items = (*names, running(m.deployment("web", cpu=cpu), "w1", "w2", "w3"))
    assert nodes_to_taint(cluster_of(*items), ["w2"], names[2:], drain_of(*items, nodes=["w2"]).moves) == expected
