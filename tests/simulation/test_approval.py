"""From staging to production: the plan as JSON, a run that is held to it, and the record of staging."""

import json

import pytest

from tests.lab import manifests as m
from tests.unit.scenes import running

from .world import World

HOUR = 3600


@pytest.fixture
def approved(world, tmp_path):
    path = tmp_path / "plan.json"
    assert world.run("rolling_upgrade", safeupgrade_apply=False, safeupgrade_report=str(path)).exit_code == 0
    return path


def rewrite(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_the_plan_as_json(approved):
    plan = json.loads(approved.read_text())
    assert (plan["format"], plan["verdict"], plan["components"]) == (1, "ready", [])
    assert [finding["code"] for finding in plan["findings"]] == ["etcd_quorum"]
    assert plan["waves"] == [["cp"], ["w1"], ["w2"], ["w3"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_waves_are_no_difference_however_the_plan_was_saved(world, approved, encoding):
    approved.write_bytes(approved.read_text().replace("\n", "\r\n").encode(encoding))
    run = world.run("rolling_upgrade", safeupgrade_approved_plan=str(approved), safeupgrade_max_parallel=2)
    assert (run.exit_code, world.worked) == (0, world.hosts), run.text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cluster": {"uid": "", "server": "https://staging"}}, "is of another cluster, https://staging."),
        ({"version": "1.35.0"}, "The approved plan is for 1.35.0, and this run for no version."),
        ({"format": 2}, "is no plan that safeupgrade_report has written"),
        ({"losses": None}, "is no plan that safeupgrade_report has written"),
    ],
)
def test_another_plan_is_refused(world, approved, fields, words):
    rewrite(approved, **fields)
    run = world.run("rolling_upgrade", safeupgrade_approved_plan=str(approved))
    assert (run.exit_code, world.worked, world.marks) == (2, [], [])
    assert words in run.text


def test_a_plan_of_some_nodes_approves_no_others(world, tmp_path):
    path = str(tmp_path / "plan.json")
    world.run("rolling_upgrade", hosts=["w1"], safeupgrade_apply=False, safeupgrade_report=path)
    whole = world.run("rolling_upgrade", safeupgrade_approved_plan=path)
    assert (whole.exit_code, "The approved plan leaves out cp, w2, w3." in whole.text) == (2, True), whole.text
    assert (world.run("rolling_upgrade", hosts=["w1"], safeupgrade_approved_plan=path).exit_code, world.worked) == (
        0,
        ["w1"],
    )


def test_a_loss_that_has_come_since_is_refused_although_a_rule_accepts_it(world, approved):
    world.add(running(m.deployment("cache", empty_dirs={"/var/lib/data": ""}), "w2", "spare"))
    rule = {"finding": "emptydir_data", "reason": "It refills in a minute"}
    run = world.run("rolling_upgrade", safeupgrade_approved_plan=str(approved), safeupgrade_allow=[rule])
    assert (run.exit_code, world.worked) == (2, [])
    assert "plan lacks the loss of Deployment default/cache" in run.text
    assert "plan lacks the accepted blocker of Deployment default/cache (emptydir_data)" in run.text
    assert "It refills in a minute" in run.text


def test_the_approved_plan_is_not_written_over(world, approved):
    before = approved.read_text()
    run = world.run("rolling_upgrade", safeupgrade_approved_plan=str(approved), safeupgrade_report=str(approved))
    assert (run.exit_code, approved.read_text()) == (2, before)


def test_the_page_has_the_terms_and_their_text_stays_text(world, tmp_path):
    page = tmp_path / "plan.html"
    given = {"safeupgrade_change": "<b>CHG-7", "safeupgrade_cluster": "<i>production", "safeupgrade_max_waves": 2}
    world.run("rolling_upgrade", safeupgrade_apply=False, safeupgrade_report=str(page), **given)
    text = page.read_text()
    for words in ("&lt;b&gt;CHG-7", "&lt;i&gt;production", "after 2 waves", "What stops the roll", "The way back"):
        assert words in text
    assert "<b>CHG" not in text


@pytest.mark.parametrize(
    ("applies", "words"), [(False, "kubelet: v1.33.4 -> v1.34"), (True, "The version next is only for a plan.")]
)
def test_the_next_version(world, applies, words):
    run = world.run("rolling_upgrade", safeupgrade_apply=applies, safeupgrade_kube_version="next")
    assert (words in run.text, world.worked) == (True, []), run.text


@pytest.mark.parametrize(
    ("on_staging", "age", "objection"),
    [
        ({}, 25 * HOUR, ""),
        ({}, 23 * HOUR, "so its soak has 1h to go"),
        ({"safeupgrade_max_waves": 1}, 25 * HOUR, "has not succeeded, but is paused"),
        ({"safeupgrade_apply": False}, 25 * HOUR, "staging.json, does not exist."),
        ({"hosts": ["cp"]}, 25 * HOUR, "did the work on no worker node"),
        ({"hosts": ["w1"]}, 25 * HOUR, "did the work on no control-plane node"),
    ],
)
def test_production_follows_only_a_success_on_staging(tmp_path, monkeypatch, on_staging, age, objection):
    staging, production = (World(tmp_path, ["cp"], ["w1"]) for _ in range(2))
    record = str(tmp_path / "staging.json")
    staging.take_place_of_the_cluster(monkeypatch)
    assert staging.run("rolling_upgrade", safeupgrade_record=record, **on_staging).exit_code == 0
    production.take_place_of_the_cluster(monkeypatch)
    production.server.now = staging.now() + age
    run = production.run("rolling_upgrade", safeupgrade_staging={"record": record, "soak": "24h"})
    assert (run.exit_code, production.worked) == ((2, []) if objection else (0, ["cp", "w1"])), run.text
    assert objection in run.text


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        (lambda plan: {"safeupgrade_approved_plan": ""}, "safeupgrade_approved_plan is empty."),
        (lambda plan: {"safeupgrade_staging": {"record": plan}}, "a file that safeupgrade_record has written"),
        (lambda plan: {"safeupgrade_staging": {"record": "/"}}, "cannot be read: Is a directory."),
    ],
)
def test_a_gate_that_is_set_wrongly_is_not_open(world, approved, variables, words):
    run = world.run("rolling_upgrade", **variables(str(approved)))
    assert (run.exit_code, world.worked, words in run.text) == (2, [], True), run.text


def test_other_tags_on_staging_are_other_work(world, tmp_path):
    record = str(tmp_path / "staging.json")
    assert world.run("kubespray_upgrade", safeupgrade_record=record, ansible_skip_tags=["apps"]).exit_code == 0
    run = world.run("kubespray_upgrade", safeupgrade_staging={"record": record})
    assert (run.exit_code, "had other tags" in run.text) == (2, True), run.text


def test_the_clusters_name_is_in_the_plan_and_the_summary(world):
    run = world.run("rolling_upgrade", safeupgrade_cluster="production")
    plan, _, summary = run.text.partition("Summary of the roll")
    assert ("production" in plan, "The cluster is production." in summary) == (True, True), run.text
