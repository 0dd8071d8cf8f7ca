"""With `permanent`, whatever would wait for the node is a blocker."""

import pytest

from tests.lab import manifests as m
from tests.support import codes

from .scenes import on_snapshot, running, with_condition

NODES = ("w1", "w2", "w3")
SERVERS = [m.control_plane_node(f"cp{number}") for number in (1, 2, 3)]


def zoned(name, zone):
    return m.node(name, labels={m.ZONE: zone})


@pytest.mark.parametrize("module", ["node_capacity_check", "upgrade_plan"])
@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([*NODES, running(m.deployment("web"), "w1", "w2")], []),
        ([*NODES, running(m.deployment("web", affinity=m.apart("web")), *NODES)], ["pod_unschedulable"]),
        ([*NODES, running(m.deployment("web", topologySpreadConstraints=m.spread("web")), *NODES)], []),
        ([*NODES, running(m.deployment("web", nodeName="w1"), "w1")], ["pod_unschedulable"]),
        ([*NODES, m.volume("unused", within=(m.HOSTNAME, "w1"))], ["volume_stranded"]),
        ([zoned("w1", "a"), zoned("w2", "a"), m.volume("data", within=(m.ZONE, "a"))], []),
    ],
    ids=["room", "anti-affinity", "spread", "nodeName", "a local volume", "a zone's volume"],
)
def test_pods_and_volumes(tmp_path, module, items, expected):
    assert codes(on_snapshot(tmp_path, module, *items, node=["w1"]), "blocker") == []
    assert codes(on_snapshot(tmp_path, module, *items, node=["w1"], permanent=True), "blocker") == expected


@pytest.mark.parametrize(
    ("servers", "leaving", "expected"),
    [
        (SERVERS, ["cp1"], []),
        (SERVERS, ["cp1", "cp2"], ["etcd_quorum"]),
        (SERVERS[:2], ["cp1"], ["etcd_quorum"]),
        (SERVERS[:1], ["cp1"], ["api_not_ready", "etcd_quorum"]),
        ([*SERVERS[:2], with_condition(m.control_plane_node("cp3"), "Ready", False)], ["cp1"], ["etcd_quorum"]),
        ([*SERVERS[:2], with_condition(m.control_plane_node("cp3"), "Ready", False)], ["cp3"], []),
    ],
)
def test_the_control_plane(tmp_path, servers, leaving, expected):
    result = on_snapshot(tmp_path, "node_capacity_check", *servers, "w1", node=leaving, permanent=True)
    assert codes(result, "blocker") == expected


def test_a_plan_does_not_count_on_a_node_that_it_has_removed(tmp_path):
    items = [*(m.node(name, cpu="1") for name in NODES), running(m.deployment("web", cpu="400m"), *NODES)]
    options = {"node": ["w1", "w2"], "max_parallel": "1"}
    assert codes(on_snapshot(tmp_path, "upgrade_plan", *items, **options), "blocker") == []
    assert codes(on_snapshot(tmp_path, "upgrade_plan", *items, **options, permanent=True), "blocker") == [
        "pod_unschedulable"
    ]
