"""The decisions behind pausing, the metrics gate, silences, soft taints and the record."""

import json
import re
from dataclasses import asdict
from datetime import datetime

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.soft_taints import nodes_to_taint
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.alertmanager import node_pattern
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.prometheus import (
    AlertFilter,
    check_problem,
    digest_of,
    new_alert_problems,
    prometheus_options,
)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.machine import HostState, Roll
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.pacing import FinishedWave, Pacing, parse_deadline
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.planned import Planned
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.record import keep_record
from tests.lab import manifests as m
from tests.simulation.playbook import MemoryStore

from .scenes import cluster_of, running

SERVER, CANARY, WORKERS = FinishedWave("control plane", 600), FinishedWave("canary", 100), FinishedWave("workers", 200)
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


@pytest.mark.parametrize(
    ("pacing", "finished", "role", "reason"),
    [
        (Pacing(), [SERVER], "canary", ""),
        (Pacing(max_waves=2), [SERVER], "canary", ""),
        (Pacing(max_waves=2), [SERVER, CANARY], "workers", "allows 2 waves"),
        (Pacing(deadline=EVENING), [], "canary", "No wave starts after"),
        (Pacing(deadline=EVENING + 1), [], "canary", ""),
        (Pacing(deadline=EVENING + 300), [SERVER], "control plane", "would take about 10m"),
        (Pacing(deadline=EVENING + 300), [SERVER, CANARY, WORKERS], "workers", ""),
    ],
)
def test_whether_a_wave_may_start(pacing, finished, role, reason):
    answer = pacing.reason_to_pause(finished, role, EVENING)
    assert reason in answer
    assert bool(answer) == bool(reason)


def test_soaks_and_the_time_left():
    pacing = Pacing(canary_soak=60, wave_soak=5)
    waves = [SERVER, CANARY, WORKERS]
    assert [pacing.soak_after(waves[:count]) for count in range(4)] == [0, 5, 60, 5]
    assert pacing.seconds_left(waves, ["workers", "workers"]) == 150 + 5 + 150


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
    firing = [old, {**old, "node": "w2"}, {"alertname": "Slow", "severity": "info"}]
    chosen = AlertFilter(prometheus_options({"url": "http://p", **options}))
    problems = list(new_alert_problems(firing, [digest_of(old)], chosen))
    assert [problem.split()[2] for problem in problems] == expected
    assert "w1" not in str(problems)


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
    cluster = cluster_of(*names, running(m.deployment("web", cpu=cpu), "w1", "w2", "w3"))
    assert nodes_to_taint(cluster, ["w2"], names[2:]) == expected


def keep(path, run, **state):
    store = MemoryStore()
    files = [str(path), str(path.with_suffix(".html")), str(path.with_suffix(".md"))]
    store.write("planned", "", asdict(Planned(run=run, source={"server": "https://api"}, record_files=files)))
    keep_record(store, Roll({"w1": HostState("w1", **state)}, [["w1"]]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_record_is_added_to_however_it_was_saved_and_its_text_stays_text(tmp_path, encoding):
    path = tmp_path / "record.json"
    keep(path, "first", phase="failed", reason="<script>[x](y)")
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    keep(path, "second", phase="done")
    assert [run["nodes"][0]["outcome"] for run in json.loads(path.read_text())["runs"]] == ["failed", "done"]
    assert "&lt;script&gt;" in path.with_suffix(".html").read_text()
    assert r"\<script\>\[x\]" in path.with_suffix(".md").read_text()


@pytest.mark.parametrize("text", ['{"mine": 1}', "[1]", '{"format": 2, "runs": []}', '{"format": 1, "ru'])
def test_another_file_is_not_overwritten(tmp_path, text):
    (tmp_path / "record.json").write_text(text)
    with pytest.raises(UserError, match="is not a record"):
        keep(tmp_path / "record.json", "first")
    assert (tmp_path / "record.json").read_text() == text
