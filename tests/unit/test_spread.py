"""The spread of workloads: its measure, what a plan says of it, and which pods a rebalance moves."""

from collections import Counter

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.soft_taints import nodes_to_taint
from ansible_collections.safeupgrade.k8s.plugins.module_utils._forecast.forecast import simulated_cluster_of
from ansible_collections.safeupgrade.k8s.plugins.module_utils._forecast.rebalance import Rebalance
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import SpreadBaseline
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import Policy
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.workload import Workload
from ansible_collections.safeupgrade.k8s.plugins.module_utils._scheduler import spread
from tests.lab import manifests as m
from tests.support import codes, finding

from .scenes import cluster_of, drain_of, on_local_disks, on_snapshot, one_down, running

NAMES = [f"{zone}{number}" for zone in "abc" for number in (1, 2)]
SOFT = {"whenUnsatisfiable": "ScheduleAnyway"}


def nodes():
    return [m.node(name, labels={m.ZONE: name[0]}) for name in NAMES]


@pytest.mark.parametrize(
    ("before", "now", "skew"),
    [
        ("a1 b1 c1", "a2 b2 c2", (0, 0)),
        ("a1 b1 c1", "a1 a2 b1", (1, 0)),
        ("a1 b1 c1", "a1 a1 a1", (2, 2)),
        ("a1 a2", "a1 a1", (0, 1)),
        ("a1 a2", "b1 c1", (0, 0)),
        ("a1 a1 a2 b1 b2 b2", "a1 a1 a2 a2 b1 b2", (1, 0)),
        ("a1 b1 c1", "a1 b1", (0, 0)),  # It was scaled down.
        ("a1 b1", "a1 a1 b1", (0, 0)),  # It was scaled up.
    ],
)
def test_the_skew_is_the_moves_that_would_restore_the_spread(before, now, skew):
    cluster = cluster_of(*nodes())
    assert spread.skew_of(cluster, now.split(), spread.spread_of(cluster, before.split())) == skew


def test_the_baseline_of_a_huge_cluster_fits_an_annotation_and_keeps_the_stateful_workloads():
    shape = spread.Spread(3, 3, 1, 3, 1)
    spreads = {Workload("Deployment", "team", f"app-{number}", str(number)): shape for number in range(40_000)}
    store = Workload("StatefulSet", "team", "store", "store")
    text = spread.as_baseline(spreads | {store: shape}, 1).encode()
    assert len(text) < 128 << 10
    assert spread.from_baseline(SpreadBaseline.read({SpreadBaseline.KEY: text}), [store]) == {store: shape}


def rebalance_of(*items, before="a1 b1 c1", may_move=lambda _: True, attempts=()):
    cluster = cluster_of(*nodes(), *items)
    was = spread.spread_of(cluster, before.split())
    spreads = dict.fromkeys(spread.long_lived_workloads(cluster), was) if before else {}
    return Rebalance(simulated_cluster_of(cluster), spreads, Policy(traffic_delay=5), may_move, Counter(attempts))


@pytest.mark.parametrize(
    "workload",
    [
        m.deployment("web"),
        m.deployment("web", topologySpreadConstraints=m.spread("web", m.ZONE)),
        m.deployment("web", priority=2_000_000_000),
        m.stateful_set("web", containers=[m.container(lifecycle={"preStop": {"sleep": {"seconds": 5}}})]),
    ],
)
def test_a_pod_goes_back_to_the_zone_that_was_left_empty(workload):
    chosen = rebalance_of(running(workload, "a1", "a2", "b1"), m.service("web")).next_round(9, 9)
    assert chosen.zone == "c"
    assert [pod.node[0] for pod in chosen.pods] == ["a"]


@pytest.mark.parametrize(
    ("items", "obstacle"),
    [
        (running(m.stateful_set("web", empty_dirs={"/var/lib/data": ""}), "a1", "a2", "b1"), "would lose the data"),
        ([*running(m.stateful_set("web"), "a1", "a2", "b1"), m.budget("web", minAvailable=3)], "never allows"),
        ([*running(m.deployment("web"), "a1", "a2", "b1"), m.budget("web", maxUnavailable=0)], "ask me first"),
        ([*running(m.stateful_set("web"), "a1", "a2", "b1"), m.service("web")], "has no preStop hook"),
        (one_down(m.stateful_set("web"), "a1", "a2", "b1"), "lacks Ready pods"),
        (on_local_disks(m.stateful_set("web"), "a1", "a2", "b1"), ""),
    ],
)
def test_a_pod_whose_move_would_do_harm_stays(items, obstacle):
    rebalance = rebalance_of(items)
    assert rebalance.next_round(9, 9) is None
    [workload] = rebalance.skewed
    assert obstacle in rebalance.obstacles.get(workload, "")


def test_the_rounds_are_bounded():
    web = running(m.deployment("web"), "a1", "a2", "b1")
    assert rebalance_of(web).next_round(0, 0) is None
    assert rebalance_of(web, may_move=lambda _: False).next_round(9, 9) is None
    assert rebalance_of(web, attempts=[("Deployment default/web", "c")] * 2).next_round(9, 9) is None


@pytest.mark.parametrize(
    ("make", "cpu", "moves"), [(m.deployment, "500m", 2), (m.deployment, "10m", 0), (m.stateful_set, "500m", 0)]
)
def test_only_a_notable_load_is_evened_out_and_only_by_hand_over(make, cpu, moves):
    homes = ["a1"] * 4 + ["b1", "b2", "c1", "c2"] * 2
    apps = [running(make(f"app-{number}", cpu=cpu), home) for number, home in enumerate(homes)]
    chosen = rebalance_of(*apps, before="").next_round(9, 9)
    assert ([pod.node for pod in chosen.pods] if chosen else []) == ["a1"] * moves


def test_the_plan_says_where_a_quorum_may_come_together_and_counts_the_moves_back(tmp_path):
    plan = on_snapshot(tmp_path, "upgrade_plan", *nodes(), running(m.stateful_set("db"), "a1", "b1", "c1"))
    assert "most pods of StatefulSet default/db may be in the zone" in finding(plan, "spread_lost")["message"]
    assert plan["rebalance_moves"] >= 1
    assert "At the end, the rebalance moves about" in plan["text"]


@pytest.mark.parametrize("server_zones", ["", "abc"])
def test_a_wave_leaves_room_in_its_zone_for_the_pods_that_keep_to_it(tmp_path, server_zones):
    store = running(m.stateful_set("db", topologySpreadConstraints=m.spread("db", m.ZONE, **SOFT)), "a1", "b1", "c1")
    servers = [m.control_plane_node(f"{zone}-server") for zone in server_zones]
    for server, zone in zip(servers, server_zones, strict=True):
        server["metadata"]["labels"][m.ZONE] = zone
    plan = on_snapshot(tmp_path, "upgrade_plan", *nodes(), *servers, store, max_parallel="2")
    assert codes(plan) == ["not_checked"] * bool(servers)  # A snapshot cannot show etcd's health.
    assert {move["from"][0] == move["to"][0] for move in plan["moves"]} == {True}
    assert "No wave takes all the nodes of a zone (" in plan["text"]
    indifferent = on_snapshot(
        tmp_path, "upgrade_plan", *nodes(), running(m.deployment("web"), "a1", "b1", "c1"), max_parallel="2"
    )
    assert ["c1", "c2"] in indifferent["waves"]


@pytest.mark.parametrize(
    ("options", "tainted"),
    [({}, ["b2", "c1", "c2"]), ({"topologySpreadConstraints": m.spread("web", m.ZONE, **SOFT)}, ["c1", "c2"])],
)
def test_a_drain_leaves_a_zones_last_nodes_untainted_for_such_pods(options, tainted):
    result = drain_of(*nodes(), running(m.deployment("web", **options), "a1", "b1", "c1"), nodes=["b1"])
    assert sorted(nodes_to_taint(result.simulated.cluster, ["b1"], ["b2", "c1", "c2"], result.moves)) == tainted
