"""Which workers go together, and in which order."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import Cordon
from tests.lab import manifests as m
from tests.support import codes

from .scenes import marked, on_snapshot, running

GPU = {"name": "gpu", "selector": "gpu=true", "max_parallel": 1}


def fleet():
    nodes = [m.node(f"{zone}{n}", labels={m.ZONE: zone}) for n in (1, 2, 3) for zone in "ba"]
    return [*nodes, *(m.node(f"gpu{n}", labels={"gpu": "true"}) for n in (1, 2)), m.control_plane_node("cp")]


def waves(tmp_path, nodes=None, **params):
    result = on_snapshot(tmp_path, "upgrade_plan", *(nodes or fleet()), max_parallel="100%", **params)
    assert not result["failed"], result["msg"]
    pairs = zip(result["waves"][1:], result["wave_roles"][1:], strict=True)
    return " | ".join(" ".join(wave) + "*" * (role == "canary") for wave, role in pairs)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, "a1* | a2 a3 | b1 b2 b3 | gpu1 gpu2"),
        ({"by_zone": False}, "a1* | a2 a3 b1 b2 b3 gpu1 gpu2"),
        ({"pools": [GPU]}, "gpu1* | gpu2 | a1* | a2 a3 | b1 b2 b3"),
        ({"pools": [{"name": "gpu", "selector": "gpu", "canary": False}]}, "gpu1 gpu2 | a1* | a2 a3 | b1 b2 b3"),
        ({"pools": [{"name": "one", "nodes": ["b3", "gpu2"]}, GPU]}, "b3* | gpu2 | gpu1* | a1* | a2 a3 | b1 b2"),
        (
            {"pools": [{"name": "all", "selector": "!gpu", "max_parallel": "34%"}]},
            "a1* | a2 a3 | b1 b2 | b3 | gpu1* | gpu2",
        ),
    ],
)
def test_a_wave_stays_within_a_pool_and_a_zone(tmp_path, params, expected):
    assert waves(tmp_path, **params) == expected


def test_a_zone_that_was_begun_is_finished_first(tmp_path):
    nodes = fleet()
    marked(nodes[2], Cordon(owned=True, phase="drained"))
    assert waves(tmp_path, nodes) == "b2* | b1 b3 | a1 a2 a3 | gpu1 gpu2"


@pytest.mark.parametrize(
    ("pools", "cause"),
    [
        ([{"name": "a"}], "needs either selector or nodes"),
        ([GPU, GPU], "is there twice"),
        ([GPU | {"max_parallel": 0}], "the pool gpu: '0' is neither a count"),
        ([GPU | {"width": 2}], "is not a mapping with a name"),
        ([GPU | {"canary": 2}], "canary must be true or false"),
        ([{"name": "a", "nodes": ["gpu9"]}], "no node named 'gpu9'"),
    ],
)
def test_a_bad_pool_is_refused(tmp_path, pools, cause):
    assert cause in on_snapshot(tmp_path, "upgrade_plan", *fleet(), pools=pools)["msg"]


@pytest.mark.parametrize(
    "pools",
    [
        [GPU | {"selector": "gpu=yes"}],
        [{"name": "gpu", "nodes": []}],
        [{"name": "gpu", "nodes": ["cp"]}],
        [{"name": "all", "selector": m.HOSTNAME}, GPU],
    ],
)
def test_a_pool_that_matches_no_worker_blocks_until_a_rule_accepts_it(tmp_path, pools):
    result = on_snapshot(tmp_path, "upgrade_plan", *fleet(), pools=pools)
    assert codes(result, "blocker") == ["pool_empty"]
    assert result["allow"] == [{"finding": "pool_empty", "name": "gpu"}]
    assert codes(on_snapshot(tmp_path, "upgrade_plan", *fleet(), pools=pools, allow=result["allow"])) == []


def test_a_pool_that_a_run_leaves_alone_is_not_empty(tmp_path):
    assert codes(on_snapshot(tmp_path, "upgrade_plan", *fleet(), pools=[GPU], node=["a1"])) == []


TAINT = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}
BUSY = running(m.deployment("web"), "w2", "w2", "w3", "w3", "w3")
SMALL = running(m.deployment("small", tolerations=[{"key": "nvidia.com/gpu", "operator": "Exists"}]), "w1")
CANARIES = {
    "the fewest pods": (["w1", "w2", "w3", SMALL, BUSY], "w1"),
    "a Job on the only busy worker": (["w1", "w2", running(m.job("long", own={"backoffLimit": 0}), "w1")], "w2"),
    "a long grace period": (
        ["w1", "w2", "w3", running(m.deployment("slow", terminationGracePeriodSeconds=300), "w1"), BUSY],
        "w2",
    ),
    "a taint": ([m.node("w1", taints=[TAINT]), "w2", "w3", SMALL, BUSY], "w2"),
    "rare hardware": ([m.node("w1", resources={"nvidia.com/gpu": "1"}), "w2", "w3", SMALL, BUSY], "w2"),
    "another's cordon": ([m.node("w1") | {"spec": {"unschedulable": True}}, "w2", "w3", SMALL, BUSY], "w2"),
    "a taint on every worker": ([m.node("w0", taints=[TAINT]), m.node("w1", taints=[TAINT]), SMALL], "w1"),
}


@pytest.mark.parametrize(("items", "canary"), CANARIES.values(), ids=CANARIES)
def test_the_canary_is_an_ordinary_worker_with_nothing_to_wait_for(tmp_path, items, canary):
    assert on_snapshot(tmp_path, "upgrade_plan", *items)["waves"][0] == [canary]


def test_a_zone_with_no_ordinary_worker_does_not_go_first(tmp_path):
    nodes = [m.node(name, labels={m.ZONE: name[0]}, taints=[TAINT] * (name == "a1")) for name in ("a1", "b1", "b2")]
    assert waves(tmp_path, [m.control_plane_node("cp"), *nodes]) == "b1* | b2 | a1"


def test_the_page_opens_with_the_verdict_and_draws_the_pools(tmp_path):
    result = on_snapshot(
        tmp_path, "upgrade_plan", *fleet(), pools=[GPU | {"soak": "1h"}], report=str(tmp_path / "plan.html")
    )
    page = (tmp_path / "plan.html").read_text().partition("<body>")[2]
    places = [
        page.index(text) for text in ("Ready, with no outage", "Readiness", "Duration", "<b>gpu</b>", "workers, a<")
    ]
    assert places == sorted(places)
    assert 2 * 3600 < result["estimated_seconds"] < 3 * 3600
