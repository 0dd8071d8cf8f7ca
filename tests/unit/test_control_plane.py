"""Which nodes are due, in which order the control plane goes, and its quorum, on each distribution."""

import time
from functools import partial

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.cluster_health import assess, quorum_findings
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.context import ClusterContext
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import Cordon, Finished, RollRecord
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.node import parse_node
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.ownership import Ownership
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import Policy
from tests.lab import manifests as m
from tests.support import codes, finding

from .scenes import cluster_of, marked, on_snapshot

ETCD = "node-role.kubernetes.io/etcd"
K3S = "v1.33.4+k3s1"
TRIO = ("s1", "s2", "s3")
WORKERS = [f"w{number}" for number in range(1, 7)]


@pytest.fixture
def plan(tmp_path):
    return partial(on_snapshot, tmp_path, "upgrade_plan", max_parallel="100%")


def voter(name, status="True", roles=(ETCD, m.CONTROL_PLANE)):
    node = m.node(name, version=K3S, labels=dict.fromkeys(roles, "true"))
    node["status"]["conditions"].append({"type": "EtcdIsVoter", "status": status, "reason": "Unhealthy"})
    return node


def api_server(node, version):
    return m.static_pod("kube-apiserver", node, containers=[m.container(image=f"lab.invalid/kube-apiserver:{version}")])


def layout(name):
    """A cluster whose datastore is on TRIO, the options that say so, and the first waves of its plan."""
    cp, alone = m.control_plane_node("cp"), [[member] for member in TRIO]
    return {
        "stacked": ([*map(m.control_plane_node, TRIO), *(m.static_pod("etcd", name) for name in TRIO)], {}, alone),
        "host service": (list(map(m.control_plane_node, TRIO)), {"etcd_nodes": list(TRIO)}, alone),
        "on workers": ([cp, *TRIO], {"etcd_nodes": list(TRIO)}, [["cp"], *alone]),
        "etcd-only nodes": ([cp, *(m.node(name, labels={ETCD: "true"}) for name in TRIO)], {}, [*alone, ["cp"]]),
        "k3s": (list(map(voter, TRIO)), {}, alone),
        "MicroK8s": (
            [m.node(name, labels={"node.kubernetes.io/microk8s-controlplane": "x"}) for name in TRIO],
            {},
            alone,
        ),
    }[name]


@pytest.mark.parametrize("name", ["stacked", "host service", "on workers", "etcd-only nodes", "k3s", "MicroK8s"])
def test_members_go_first_and_alone_and_two_never_pass_together(plan, tmp_path, name):
    items, options, first = layout(name)
    result = plan(*items, *WORKERS, kube_version="1.34.3", **options)
    assert (result["waves"][: len(first)], codes(result, "blocker")) == (first, [])
    check = partial(on_snapshot, tmp_path, "cluster_health_check", *items, **options)
    assert codes(check(node="s1"), "blocker") == []
    assert codes(check(node=["s1", "s2"]), "blocker") == ["etcd_quorum"]
    assert ("not_checked" in codes(check(node="s1"))) == (name not in ("stacked", "k3s"))


@pytest.mark.parametrize(("rolls_back", "expected"), [(False, ["not_checked"]), (True, [])])
def test_a_way_back_does_not_warn_of_members_that_it_leaves_alone(rolls_back, expected):
    cluster = cluster_of(*map(m.control_plane_node, TRIO))
    context = ClusterContext(cluster, etcd_nodes=TRIO, is_roll=True, rolls_back=rolls_back)
    assert [item.code for item in assess(context, Policy(), tolerate_existing=True)[0]] == expected


def test_a_member_that_is_no_voter_fails_the_plan_and_goes_first_once_allowed(plan, tmp_path):
    nodes = (voter("s1"), voter("s2"), voter("s3", "False"))
    assert codes(plan(*nodes), "blocker") == ["etcd_member_unhealthy"]
    allowed = plan(*nodes, allow=[{"finding": "etcd_member_unhealthy"}])
    assert (allowed["waves"], allowed["failed"]) == ([["s3"], ["s1"], ["s2"]], False)
    assert "etcd_quorum" in codes(on_snapshot(tmp_path, "cluster_health_check", *nodes, node="s1"), "blocker")


@pytest.mark.parametrize(
    ("size", "leaving", "others_run", "is_roll", "expected"),
    [
        (1, 1, None, True, "warning"),
        (2, 1, None, True, "warning"),
        (2, 2, None, True, "blocker"),
        (2, 1, "alive", True, "blocker"),
        (3, 1, None, True, None),
        (3, 1, "alive", True, "blocker"),
        (3, 1, "unknown", True, "blocker"),
        (3, 1, "ended", True, None),  # it is healthy, and nobody is working on it
        (5, 2, None, False, None),
        (5, 2, None, True, "blocker"),
        (5, 1, "alive", True, "blocker"),
    ],
)
def test_the_quorum(size, leaving, others_run, is_roll, expected):
    nodes = [voter(f"s{number}") for number in range(size)]
    if others_run:
        marked(nodes[-1], Cordon(True, "drained"), RollRecord("run", ""))
    names = [f"s{number}" for number in range(leaving)]
    context = ClusterContext(
        cluster_of(*nodes), leaving=names, ownership=Ownership({"run": others_run}), is_roll=is_roll
    )
    found = [(item.code, item.severity) for item in quorum_findings(context, Policy())]
    assert found == ([("etcd_quorum", expected)] if expected else [])


@pytest.mark.parametrize(
    ("size", "consequence"), [(3, "Without s0, s1, etcd has 1 of 3 members"), (5, "s0, s1 would be out together")]
)
def test_the_quorums_message_names_another_tools_cordon(size, consequence):
    nodes = [voter(f"s{number}") for number in range(size)]
    nodes[1]["spec"]["unschedulable"] = True
    [found] = quorum_findings(ClusterContext(cluster_of(*nodes), leaving=["s0"], is_roll=True), Policy())
    assert found.message.startswith("s1 is healthy, but someone else has cordoned it")
    assert consequence in found.message
    assert "kubectl uncordon s1" in found.remedy


def test_a_roll_does_not_take_every_api_server_where_etcd_is_elsewhere():
    cluster = cluster_of(m.control_plane_node("cp1"), m.control_plane_node("cp2"))
    context = partial(ClusterContext, cluster, etcd_nodes=TRIO, is_roll=True)
    assert quorum_findings(context(leaving=["cp1"]), Policy()) == []
    assert [item.code for item in quorum_findings(context(leaving=["cp1", "cp2"]), Policy())] == ["api_not_ready"]


def test_a_control_plane_node_is_up_to_date_only_if_its_api_server_is(plan, tmp_path):
    items = (m.control_plane_node("cp", version="v1.35.0"), api_server("cp", "v1.34.3"), "w1")
    result = plan(*items, kube_version="1.35.0")
    assert result["waves"] == [["cp"], ["w1"]]
    assert result["changes"]["cp"] == [{"setting": "kube-apiserver", "old": "v1.34.3", "new": "v1.35.0"}]
    assert codes(plan(*items, kube_version="1.35.0", node="w1"), "blocker") == ["version_skew", "version_skipped"]
    check = on_snapshot(tmp_path, "node_health_check", *items, node="cp", kubelet_version="1.35.0")
    assert finding(check, "api_server_version")["message"] == "The API server on cp should be v1.35.0, and is v1.34.3."


@pytest.mark.parametrize(
    ("live", "wanted", "is_due"),
    [
        (K3S, "v1.33.4+k3s2", True),
        (K3S, K3S, False),
        (K3S, "1.33.4", False),
        ("v1.33.4+rke2r1", "v1.33.4+rke2r2", True),
        ("v1.33.4+k0s", "v1.33.4+k0s.0", False),
        ("v1.33.4-eks-1a2b", "1.33.4", False),
    ],
)
def test_a_wanted_build_counts(plan, tmp_path, live, wanted, is_due):
    node = m.control_plane_node("cp", version=live)
    result = plan(node, kube_version=wanted)
    assert (bool(result["waves"]), codes(result)) == (is_due, [])
    check = on_snapshot(tmp_path, "node_health_check", node, node="cp", kubelet_version=wanted)
    assert ("kubelet_version" in codes(check)) == is_due


@pytest.mark.parametrize(
    ("roll", "days_old", "digest", "is_due"),
    [
        ("patch", 1, "same", False),
        ("patch", 4, "same", True),
        ("patch", 1, "edited", True),
        ("other", 1, "same", True),
        ("patch", 1, "", False),
    ],
)
def test_a_finished_mark_belongs_to_one_piece_of_work(plan, roll, days_old, digest, is_due):
    node = marked(m.node("w1"), Finished(roll, int(time.time() - days_old * 86400), digest))
    assert bool(plan(node, roll="patch", roll_digest="same")["waves"]) == is_due


def test_what_a_roll_left_goes_first_and_what_was_drained_by_hand_not_at_all(plan):
    left = [marked(m.node(name), Cordon(True, "drained")) for name in ("w7", "w8")]
    by_hand = marked(m.node("w9"), Cordon(True, "drained", manual=True))
    assert plan("w1", "w2", *left, by_hand)["waves"] == [["w7"], ["w8"], ["w1", "w2"]]
    assert plan(by_hand, "w1", overrides=[{"node": "w9", "adopt_cordon": True}])["waves"] == [["w9"], ["w1"]]


@pytest.mark.parametrize(
    ("version", "labels", "service"),
    [
        ("v1.33.4", {}, "kubelet"),
        (K3S, {ETCD: ""}, "k3s"),
        (K3S, {}, "k3s-agent"),
        ("v1.33.4+rke2r1", {m.CONTROL_PLANE: ""}, "rke2-server"),
        ("v1.33.4", {"node.kubernetes.io/microk8s-worker": ""}, "snap.microk8s.daemon-kubelite"),
    ],
)
def test_the_service_that_a_fix_names(version, labels, service):
    assert parse_node(m.node("n", version=version, labels=labels)).service == service
