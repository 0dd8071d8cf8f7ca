"""Ready endpoints of each port of each Service, Argo's Rollouts, and leaders."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.soft_taints import with_unbalanced_nodes
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.baseline import Baseline
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.cluster_health import assess
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.context import ClusterContext
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.history import History
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import Policy
from tests import argo
from tests.lab import manifests as m
from tests.support import codes

from .scenes import cluster_of, codes_of, drain_of, identified, not_ready, on_snapshot, running

EXCLUDED = {"node.kubernetes.io/exclude-from-external-load-balancers": ""}


def rollout(stable, canary=(), **options):
    owner = identified(argo.rollout("web", len(stable), len(canary), **options))
    items = [owner]
    for version, nodes in (("stable", stable), ("canary", canary)):
        items += running(argo.replica_set(owner, version, len(nodes)), *nodes) if nodes else []
    return items


def local_balancer(app):
    service = m.service(app)
    service["spec"] |= {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}
    return service


def led_by(number, *nodes, role=("role", "master")):
    """A StatefulSet whose pod with this number is behind a Service of its own."""
    items = running(m.stateful_set("db"), *nodes)
    items[1 + number]["metadata"]["labels"].update([role])
    return [*items, m.service("db", **dict([role]))]


def only(result, code):
    [finding] = (item for item in result.findings if item.code == code)
    return finding


@pytest.mark.parametrize(
    ("items", "obstacle"),
    [
        ([rollout(["w1"]), m.service("web")], ""),
        ([rollout(["w1"], selector={"tier": "front"}), argo.service("web", "stable")], ""),
        ([rollout(["w1"]), argo.service("web", "stable")], "Service web-stable selects on rollouts-pod-template-hash"),
        ([rollout(["w1"], strategy={"canary": {"trafficRouting": {"istio": {}}}})], "its traffic routing"),
        ([rollout(["w1"], strategy={"canary": {"maxSurge": 0}}), m.service("web")], "maxSurge: 0"),
        ([rollout(["w1"])[1:]], "its Rollout could not be read"),
    ],
)
def test_a_rollout_is_handed_over_where_it_can_spare_a_label(items, obstacle):
    result = drain_of("w1", "w2", *items)
    [move] = result.moves
    assert move.method == ("evict" if obstacle else "handover")
    assert obstacle in move.no_handover_reason
    assert codes_of(result) == ["brief_outage"] * bool(obstacle)


def test_the_plan_names_a_rollout_in_mid_step_and_the_service_of_its_canary(tmp_path):
    services = [argo.service("web", version) for version in ("stable", "canary")]
    plan = on_snapshot(tmp_path, "upgrade_plan", "w1", "w2", rollout(["w1", "w2", "w2"], ["w1"]), *services)
    assert codes(plan) == ["rollout_unfinished", "service_down"]
    assert {outage["workload"] for outage in plan["outages"]} == {"Service default/web-canary"}
    assert "1 Service will be down for a time" in plan["text"]


def test_the_last_pod_with_a_named_port_is_handed_over():
    main = m.container(ports=[{"name": "admin", "containerPort": 9000}], lifecycle={"preStop": {"sleep": {}}})
    old, new = running(m.deployment("web", containers=[main]), "w1", "w2"), m.service("web")
    old[-1]["spec"]["containers"][0]["ports"] = []
    new["spec"]["ports"] = [{"port": 80, "targetPort": "admin"}]
    assert [move.method for move in drain_of("w1", "w2", old, new).moves] == ["handover"]
    assert [move.method for move in drain_of("w1", "w2", old).moves] == ["evict"]


@pytest.mark.parametrize(
    ("others", "target", "found"),
    [
        ([m.node("w2", labels=EXCLUDED)], "w2", ["service_down"]),
        ([m.node("w2", labels=EXCLUDED), m.node("w3", cpu="1")], "w3", []),
    ],
)
def test_a_local_balancer_needs_its_pod_on_a_node_that_it_sends_to(others, target, found):
    result = drain_of("w1", *others, running(m.deployment("web", cpu="500m"), "w1"), local_balancer("web"))
    assert [move.target for move in result.moves] == [target]
    assert [finding.code for finding in result.findings if finding.severity == "blocker"] == found


@pytest.mark.parametrize(
    ("third", "avoided", "tainted"),
    [
        (m.node("w3"), ["w2"], ["w2"]),
        (m.node("w3", labels=EXCLUDED), [], ["w3"]),
        (m.node("w3", labels=EXCLUDED), ["w2"], ["w3"]),
    ],
)
def test_a_local_balancers_pod_is_steered_from_the_nodes_that_it_does_not_send_to(third, avoided, tainted):
    server = m.control_plane_node("cp")
    server["metadata"]["labels"] |= EXCLUDED
    result = drain_of(server, "w1", "w2", third, running(m.deployment("web"), "w1"), local_balancer("web"))
    assert with_unbalanced_nodes(result.simulated.cluster, ["w1"], avoided, result.moves) == tainted


def test_a_pod_that_no_balancer_sends_to_loses_nothing():
    nodes = [m.node(name, labels=EXCLUDED) for name in ("w1", "w2")]
    assert codes_of(drain_of(*nodes, running(m.deployment("web"), "w1"), local_balancer("web"))) == []


def test_only_a_role_that_one_pod_has_goes_down():
    assert "taken over its role" in only(drain_of("w1", "w2", "w3", led_by(0, "w1", "w2")), "service_down").message
    replicas = led_by(0, "w1", "w1", "w2", role=("role", "replica"))
    replicas[2]["metadata"]["labels"]["role"] = "replica"
    assert codes_of(drain_of("w1", "w2", "w3", replicas)) == []


@pytest.mark.parametrize("leader", [0, 1, 2])
@pytest.mark.parametrize("shown_by", [("role", "master"), ("vault-active", "true"), "a Lease"])
def test_a_leaders_node_goes_after_those_of_its_siblings(tmp_path, leader, shown_by):
    nodes = ["w1", "w2", "w3"]
    if shown_by == "a Lease":
        lease = m.make("Lease", "db", spec={"holderIdentity": f"db-{leader}_0f8a"})
        items = [*running(m.stateful_set("db"), *nodes), lease]
    else:
        items = led_by(leader, *nodes, role=shown_by)
    assert on_snapshot(tmp_path, "upgrade_plan", *nodes, items)["waves"][-1] == [nodes[leader]]


def test_a_leaders_zone_goes_last_and_its_pod_last_on_its_node(tmp_path):
    nodes = [m.node(f"{zone}1", labels={m.ZONE: zone}) for zone in "abc"]
    assert on_snapshot(tmp_path, "upgrade_plan", *nodes, led_by(0, "a1", "b1", "c1"))["waves"][-1] == ["a1"]
    assert [move.pod.name for move in drain_of("w1", "w2", led_by(1, "w1", "w1")).moves] == ["db-0", "db-1"]


@pytest.mark.parametrize(
    ("extra", "found"), [([], "pod_waits_for_node"), ([m.service("operator")], "pod_unschedulable")]
)
def test_a_controller_that_is_tied_to_the_only_server_waits_for_it(extra, found):
    tied = m.deployment(
        "operator", nodeSelector={m.CONTROL_PLANE: ""}, tolerations=[{"key": m.CONTROL_PLANE, "operator": "Exists"}]
    )
    result = drain_of(m.control_plane_node("cp"), "w1", running(tied, "cp"), extra, nodes=["cp"])
    assert codes_of(result) == [found]


def problems(*items, baseline=None, history=None):
    findings = assess(ClusterContext(cluster_of(*items), baseline, history=history), Policy(), tolerate_existing=True)
    return [(item.severity, item.message) for item in findings.findings if item.code == "service_down"]


def test_the_check_finds_a_service_whose_workload_still_has_ready_pods():
    *stable, canary = rollout(["w1"], ["w1"])
    scene = ("w1", stable, not_ready(canary), argo.service("web", "canary"), m.service("unused"))
    message = "Service default/web-canary has no Ready endpoint: web-canary-0 is not Ready."
    assert problems(*scene, baseline=Baseline()) == [("blocker", message)]


def test_a_pod_that_no_balancer_reaches_is_a_problem_only_if_that_is_new():
    scene = (m.node("w1", labels=EXCLUDED), running(m.deployment("web"), "w1"), local_balancer("web"))
    assert [severity for severity, _ in problems(*scene, baseline=Baseline())] == ["blocker"]
    assert [severity for severity, _ in problems(*scene)] == ["info"]


def test_a_roll_waits_for_a_new_leader():
    history, (*led, service) = History(), led_by(0, "w1", "w2")
    history.note(cluster_of("w1", "w2", led, service), expects_failures=False)
    assert problems("w1", "w2", led, service, baseline=Baseline(), history=history) == []
    [(severity, message)] = problems(
        "w1", "w2", running(m.stateful_set("db"), "w1", "w2"), service, baseline=Baseline(), history=history
    )
    assert severity == "blocker"
    assert "no pod of StatefulSet default/db has taken over as its leader" in message
