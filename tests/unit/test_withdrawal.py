"""Which pods leave their Services before they stop, and which workloads the plan says may lose requests."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._forecast.forecast import forecast
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import parse_policy
from tests.lab import manifests as m

from .scenes import cluster_of, drain_of, on_snapshot, running

WEB = {"matchLabels": {"app": "web"}}
NODES = ("w1", "w2")


def web(**options):
    return running(m.deployment("web", labels={"tier": "front"}, **options), "w1", "w2", "w2")


def with_pre_stop():
    workload = m.deployment("web")
    workload["spec"]["template"]["spec"]["containers"][0]["lifecycle"] = {"preStop": {"sleep": {"seconds": 5}}}
    return running(workload, "w1", "w2", "w2")


def policy(namespace="default", **spec):
    return m.make("NetworkPolicy", "guard", namespace, spec={"podSelector": {"matchLabels": {"app": "db"}}, **spec})


def second_service(**selector):
    return m.make("Service", "second", spec={"selector": selector, "ports": [{"port": 80}]})


def outcome(result):
    [move] = result.moves
    return move.method, move.withdrawn_labels, [f.reason for f in result.findings if f.code == "requests_at_risk"]


WITHDRAWN, PLAIN = ("handover", ("app",), []), ("evict", (), [])
GUARDED = ("evict", (), ["NetworkPolicy default/guard selects on the labels of its Service"])
SCENES = {
    "one replica of three": ([web(), m.service("web")], WITHDRAWN),
    "no Service": ([web(), m.service("other")], PLAIN),
    "a preStop hook": ([with_pre_stop(), m.service("web")], PLAIN),
    "two Services with a label in common": ([web(), m.service("web"), second_service(app="web")], WITHDRAWN),
    "two Services with none": (
        [web(), m.service("web"), second_service(tier="front")],
        ("handover", ("tier", "app"), []),
    ),
    "the subject of a policy": ([web(), m.service("web"), policy(podSelector=WEB)], GUARDED),
    "a peer of a policy": ([web(), m.service("web"), policy(ingress=[{"from": [{"podSelector": WEB}]}])], GUARDED),
    "a policy of other pods": ([web(), m.service("web"), policy()], WITHDRAWN),
    "a policy of all pods": ([web(), m.service("web"), policy(podSelector={})], WITHDRAWN),
    "a policy of another namespace": ([web(), m.service("web"), policy("other", podSelector=WEB)], WITHDRAWN),
    "a label to spare": (
        [web(), m.service("web", tier="front"), policy(podSelector=WEB)],
        ("handover", ("tier",), []),
    ),
    "a policy that the pod would come under": (
        [
            web(),
            m.service("web"),
            policy(podSelector={"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web"]}]}),
        ],
        GUARDED,
    ),
}


@pytest.mark.parametrize("scene", SCENES)
def test_a_pod_is_withdrawn_by_a_label_that_no_policy_needs(scene):
    items, expected = SCENES[scene]
    method, labels, reasons = outcome(drain_of(*NODES, *items))
    assert (method, sorted(labels), reasons) == (expected[0], sorted(expected[1]), expected[2])


ZONES = [m.node(name, labels={m.ZONE: zone}) for name, zone in {"w1": "a", "w2": "a", "w3": "b", "w4": "c"}.items()]
FRONT = {"matchLabels": {"tier": "front"}}


def in_each_zone(key=m.ZONE, **rule):
    workload = m.deployment("web", labels={"tier": "front"}, topologySpreadConstraints=m.spread("web", key, **rule))
    return running(workload, "w1", "w3", "w4")


def eight(**rolling):
    return running(m.deployment("web", own={"strategy": {"rollingUpdate": rolling}}), *["w1"] * 8)


def with_a_leader():
    items = running(m.deployment("web"), "w1", "w2")
    items[-2]["metadata"]["labels"]["role"] = "leader"
    return [*items, second_service(role="leader")]


FIRST = ("evict", ("app",), [])
WAYS = {
    "a hard spread over zones": ([in_each_zone()], FIRST),
    "a soft spread over zones": ([in_each_zone(whenUnsatisfiable="ScheduleAnyway")], FIRST),
    "a hard spread over nodes": ([in_each_zone(m.HOSTNAME)], FIRST),
    "a soft spread over nodes": ([in_each_zone(m.HOSTNAME, whenUnsatisfiable="ScheduleAnyway")], WITHDRAWN),
    "a spread within one revision": ([in_each_zone(matchLabelKeys=["pod-template-hash"])], WITHDRAWN),
    "a spread by another label": ([in_each_zone(labelSelector=FRONT)], ("evict", ("app", "tier"), [])),
    "a spread by a label that a policy needs": (
        [in_each_zone(labelSelector=FRONT), policy(podSelector=FRONT)],
        ("evict", (), ["NetworkPolicy default/guard selects on the labels of its spread constraint"]),
    ),
    "a spread, and a PDB by another label": (
        [in_each_zone(), m.budget("web", selector={"tier": "front"}, maxUnavailable=1)],
        ("evict", ("app", "tier"), []),
    ),
    "a spread, and a PDB of all pods": (
        [in_each_zone(), m.make("PodDisruptionBudget", "all", spec={"selector": {}, "maxUnavailable": 1})],
        ("evict", (), ["its PDB would count it whatever label it lost"]),
    ),
    "a spread, and a PDB that allows no eviction": ([in_each_zone(), m.budget("web", minAvailable=3)], WITHDRAWN),
    "a spread, and a full quota": (
        [in_each_zone(), m.quota(pods="3")],
        ("evict", (), ["its replacement cannot be created while it runs"]),
    ),
    "one pod for each zone, by anti-affinity": (
        [running(m.deployment("web", affinity=m.apart("web", m.ZONE)), "w1", "w3", "w4")],
        ("evict", (), ["its anti-affinity would keep its replacement waiting"]),
    ),
    "a surge that is slower than evictions": ([eight(maxSurge=1, maxUnavailable="50%")], FIRST),
    "a surge that is slower than the PDB": ([eight(maxSurge=1), m.budget("web", maxUnavailable=4)], FIRST),
    "a surge that is as quick": ([eight()], WITHDRAWN),
    "a leader with a Service of its own": (
        with_a_leader(),
        ("evict", (), ["Service second selects on a role that no other pod takes over until this one stops"]),
    ),
}


@pytest.mark.parametrize(("items", "expected"), WAYS.values(), ids=WAYS)
def test_a_handover_for_traffic_gives_way_where_an_eviction_does_better(items, expected):
    result = drain_of(*ZONES, *items, m.service("web"))
    reasons = [finding.reason for finding in result.findings if finding.code == "requests_at_risk"]
    assert {(move.method, move.withdrawn_labels) for move in result.moves} == {expected[:2]}
    assert reasons == expected[2]


OTHER_POLICIES = {
    "Cilium's subject": {"endpointSelector": WEB},
    "Cilium's peer": {"endpointSelector": {}, "ingress": [{"fromEndpoints": [{"matchLabels": {"k8s:app": "web"}}]}]},
    "Calico's subject": {"selector": "app == 'web' && has(role)"},
    "Calico's peer": {"selector": "all()", "egress": [{"destination": {"selector": "app in {'web', 'api'}"}}]},
    "Istio's": {"selector": WEB, "action": "DENY"},
    "an Istio Gateway's plain map": {"selector": {"app": "web"}, "servers": []},
    "Calico's Service": {"ingress": [{"source": {"services": {"name": "web", "namespace": "default"}}}]},
    "Cilium's Service": {"egress": [{"toServices": [{"k8sService": {"serviceName": "web"}}]}]},
    "Cilium's Services by label": {"egress": [{"toServices": [{"k8sServiceSelector": {"selector": {}}}]}]},
    "Antrea's Service": {"egress": [{"toServices": [{"name": "web", "namespace": "default"}]}]},
}
HARMLESS = {
    "another pod's Gateway": {"selector": {"istio": "ingressgateway"}},
    "another Service": {"egress": [{"toServices": [{"k8sService": {"serviceName": "db"}}]}]},
    "a namesake elsewhere": {"egress": [{"destination": {"services": {"name": "web", "namespace": "other"}}}]},
}


@pytest.mark.parametrize("spec", OTHER_POLICIES | HARMLESS)
def test_the_policies_of_other_projects_count(spec):
    cluster = cluster_of(*NODES, web(), m.service("web"))
    cluster.put_other_policy(
        {"kind": "Policy", "metadata": {"name": "guard"}, "spec": (OTHER_POLICIES | HARMLESS)[spec]}
    )
    method, labels, reasons = outcome(forecast(cluster, ["w1"], parse_policy({})))
    assert (method, labels) == (WITHDRAWN if spec in HARMLESS else PLAIN)[:2]
    assert [reason.startswith("Policy guard") for reason in reasons] == [True] * (spec not in HARMLESS)


HOOK = {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}
SERVING = {"ports": [{"name": "https", "containerPort": 443}]}
METRICS = {"ports": [{"containerPort": 9090}]}
NATIVE = {"restartPolicy": "Always"}
HOOKS = {  # the server, its sidecar, the Service's targetPort, and whether the pod must be withdrawn
    "only the sidecar has one": (SERVING, HOOK, 443, True),
    "only the server has one": (SERVING | HOOK, {}, 443, False),
    "only the sidecar has one, and the port has a name": (SERVING, HOOK, "https", True),
    "only the server has one, and the port has a name": (SERVING | HOOK, {}, "https", False),
    "no container has a port of that name": (SERVING, {}, "admin", False),
    "the server has none, and no port is declared": ({}, HOOK, 443, True),
    "the server has one, and only the sidecar declares a port": (HOOK, METRICS, 443, False),
    "the server has one, beside a mesh's proxy": (HOOK, {"name": "istio-proxy"}, 443, False),
    "the port is that of a sidecar with none": (HOOK, SERVING, 443, True),
    "the port is that of a native sidecar, which stops last": (HOOK, SERVING | NATIVE, 443, False),
    "the port is that of a native sidecar, and nothing has one": ({}, SERVING | NATIVE, 443, True),
}


@pytest.mark.parametrize(("server", "sidecar", "port", "is_withdrawn"), HOOKS.values(), ids=HOOKS)
def test_only_the_hook_of_the_container_with_the_services_port_counts(server, sidecar, port, is_withdrawn):
    containers = {"containers": [m.container(**server)], "initContainers": []}
    containers["initContainers" if "restartPolicy" in sidecar else "containers"].append(m.container("side") | sidecar)
    service = m.service("web")
    service["spec"]["ports"] = [{"port": 80, "targetPort": port}]
    assert outcome(drain_of(*NODES, web(**containers), service)) == (WITHDRAWN if is_withdrawn else PLAIN)


def exposed(policy="Cluster"):
    service = m.service("web")
    service["spec"] |= {"type": "LoadBalancer", "externalTrafficPolicy": policy}
    return service


def agent(name, image="lab.invalid/agent"):
    return running(m.daemon_set("agent", containers=[m.container(name, image=image)]), *NODES)


DATA_PLANES = {
    "Cilium": ([web(), m.service("web"), agent("cilium-agent")], "Cilium"),
    "Calico": ([web(), m.service("web"), agent("calico-node")], ""),
    "an Istio gateway": ([web(containers=[m.container("istio-proxy")]), m.service("web")], "Istio gateway"),
    "an Istio sidecar": ([web(containers=[m.container(), m.container("istio-proxy")]), m.service("web")], ""),
    "outside traffic that stays on its node": ([web(), exposed("Local")], "externalTrafficPolicy: Local"),
    "outside traffic that any node passes on": ([web(), exposed()], ""),
}


@pytest.mark.parametrize(("items", "cause"), DATA_PLANES.values(), ids=DATA_PLANES)
def test_no_pod_is_withdrawn_where_that_loses_more_requests_than_an_eviction(items, cause):
    method, labels, reasons = outcome(drain_of(*NODES, *items))
    assert (method, labels) == (PLAIN if cause else WITHDRAWN)[:2]
    assert [cause in reason for reason in reasons] == [True] * bool(cause)


def test_a_lone_pod_is_still_handed_over_under_cilium():
    result = drain_of(*NODES, running(m.deployment("web"), "w1"), m.service("web"), agent("cilium-agent"))
    assert outcome(result) == ("handover", (), ["Cilium would reset its open connections"])


@pytest.mark.parametrize(
    ("image", "service", "is_warned"),
    [
        ("quay.io/metallb/speaker:v0.13.9", exposed(), True),
        ("bitnami/metallb-speaker:0.13.12-debian-11-r1", exposed(), True),
        ("quay.io/metallb/speaker:v0.14.3", exposed(), False),
        ("quay.io/metallb/speaker:main", exposed(), False),
        ("quay.io/metallb/speaker:v0.13.9", m.service("web"), False),
    ],
)
def test_a_metallb_that_ignores_the_exclusion_label_is_warned_of(image, service, is_warned):
    result = drain_of(*NODES, web(), service, agent("speaker", image))
    warnings = [(finding.code, finding.remedy) for finding in result.findings if finding.severity == "warning"]
    assert warnings == [("requests_at_risk", "Upgrade MetalLB to v0.14 or later.")] * is_warned


def test_no_pod_is_withdrawn_where_policies_cannot_be_read():
    cluster = cluster_of(*NODES, web(), m.service("web"))
    cluster.unread_policies = "ciliumnetworkpolicies.cilium.io"
    reasons = ["ciliumnetworkpolicies.cilium.io may not be listed"]
    assert outcome(forecast(cluster, ["w1"], parse_policy({}))) == ("evict", (), reasons)


def test_a_delay_of_zero_turns_it_off():
    assert outcome(drain_of(*NODES, web(), m.service("web"), traffic_delay="0")) == PLAIN


def test_the_plan_names_what_may_lose_requests_and_why(tmp_path):
    database = running(m.stateful_set("db"), "w1", "w2")
    text = on_snapshot(tmp_path, "upgrade_plan", *NODES, "w3", web(), database, m.service("web"), m.service("db"))[
        "text"
    ]
    section = text.partition("May lose a few requests\n")[2].partition("\n\n")[0]
    assert "StatefulSet default/db" in section
    assert "preStop" in section
    assert "web" not in section
