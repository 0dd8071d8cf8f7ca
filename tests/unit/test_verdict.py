"""A plan's verdict, in each format."""

import json

import pytest

from tests.lab import manifests as m
from tests.support import codes, run_module

from .scenes import objects_of, on_snapshot, running

WEB = running(m.deployment("web"), "w1", "w2")
SCRATCH = running(m.deployment("app", empty_dirs={"/data": ""}), "w1", "w2")
CALICO = running(m.deployment("cni", containers=[m.container(image="calico/node:v3.24.0")]), "w1", "w2")
SIGNS = {
    "ready": "\N{LARGE GREEN CIRCLE}",
    "attention": "\N{LARGE YELLOW CIRCLE}",
    "blocked": "\N{LARGE RED CIRCLE}",
}
CASES = {
    "healthy": ([WEB], {}, "ready", "Ready, with no outage foreseen."),
    "no node is due": ([WEB], {"kube_version": "1.33.4"}, "ready", "Nothing to do."),
    "an outage": (
        [running(m.stateful_set("db"), "w1")],
        {},
        "attention",
        "Needs attention: 1 workload will be down for a time.",
    ),
    "lost requests": (
        [running(m.stateful_set("db"), "w1", "w2"), m.service("db")],
        {},
        "attention",
        "Needs attention: 1 workload may lose a few requests.",
    ),
    "a loss": ([SCRATCH], {"delete_emptydir_data": True}, "attention", "Needs attention: something will be lost."),
    "readiness": (
        [CALICO],
        {"kube_version": "1.34"},
        "attention",
        "Needs attention: the readiness table has 1 problem.",
    ),
    "a node that is skipped": (
        [running(m.deployment("app", annotations={"karpenter.sh/do-not-disrupt": "true"}), "w1")],
        {"skip_blocked": True},
        "attention",
        "will be skipped.",
    ),
    "a blocker": ([SCRATCH], {}, "blocked", "Not ready: the roll would refuse to start."),
}


@pytest.mark.parametrize(("items", "options", "level", "sentence"), CASES.values(), ids=CASES)
def test_each_format_has_the_verdict_and_its_colour(tmp_path, items, options, level, sentence):
    for report in ("plan.md", "plan.html"):
        result = on_snapshot(tmp_path, "upgrade_plan", "w1", "w2", *items, report=str(tmp_path / report), **options)
    line = result["text"].splitlines()[2]
    assert result["verdict"] == level
    assert line.endswith(sentence)
    assert f"{SIGNS[level]} **{line}**" in (tmp_path / "plan.md").read_text()
    assert f'<p class="verdict {level}">{line}</p>' in (tmp_path / "plan.html").read_text()


def run_on(tmp_path, module, *items, **options):
    (tmp_path / "cluster.json").write_text(json.dumps(objects_of("w1", "w2", *items)))
    return run_module(module, snapshot=str(tmp_path / "cluster.json"), **options)


@pytest.mark.parametrize(("allow", "level"), [([], "blocked"), ([{"finding": "not_checked"}], "attention")])
def test_a_snapshot_with_no_pods_gets_no_verdict_on_them(tmp_path, allow, level):
    result = run_on(tmp_path, "upgrade_plan", allow=allow)
    assert result["verdict"] == level
    assert result["text"].splitlines()[2].startswith("No verdict: ")
    for title in ("Will be down", "Will be lost", "Will move"):
        assert f"{title}\n  unknown" in result["text"]


def test_no_drain_is_safe_by_a_snapshot_with_no_pods(tmp_path):
    assert codes(run_on(tmp_path, "node_capacity_check", node="w1"), "blocker") == ["not_checked"]


def test_a_kind_that_was_not_seen_needs_attention_until_a_rule_says_that_there_is_none(tmp_path):
    assert "Needs attention: no PodDisruptionBudget was seen." in run_on(tmp_path, "upgrade_plan", WEB)["text"]
    allow = [{"finding": "not_checked", "name": "PodDisruptionBudget"}]
    assert run_on(tmp_path, "upgrade_plan", WEB, allow=allow)["verdict"] == "ready"
