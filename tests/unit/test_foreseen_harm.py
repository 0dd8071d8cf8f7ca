"""Harm that a forecast can see coming, each beside the nearest case that is harmless. w1 is drained."""

import json
import time

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._forecast.forecast import forecast
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.finding import blockers
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import parse_policy
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import timestamp
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.spec import references_of
from tests.lab import manifests as m
from tests.support import codes, run_module

from .scenes import cluster_of, drain_of, objects_of, on_local_disks, on_snapshot, running

RECREATE = {"strategy": {"type": "Recreate"}}
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def mounting(path, source, *nodes, claim_at=None, kind=m.deployment, **mount):
    volumes, mounts = [{"name": "v", **source}], [{"name": "v", "mountPath": path, **mount}]
    if claim_at:
        volumes.append({"name": "claim", "persistentVolumeClaim": {"claimName": "claim"}})
        mounts.append({"name": "claim", "mountPath": claim_at})
    workload = kind("app", containers=[m.container(volumeMounts=mounts)], volumes=volumes)
    return [*m.volume("claim"), *running(workload, *(nodes or ["w1"]))]


def marked(key, value, app="app", age=0):
    *items, pod = running(m.deployment(app, annotations={key: value}), "w1")
    pod["metadata"]["creationTimestamp"] = timestamp(time.time() - age)
    return [*items, pod]


def with_image(workload, image, *nodes, **container):
    workload["spec"]["template"]["spec"]["containers"][0].update(image=image, **container)
    return running(workload, *nodes)


def drifted(running_image, template_image):
    workload, pod = with_image(m.stateful_set("db", own={"updateStrategy": {"type": "OnDelete"}}), running_image, "w1")
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = template_image
    return [workload, pod]


def with_sibling_in(reason, **own):
    *items, sibling = running(m.deployment("app", own=own), "w1", "w2")
    waiting = {"name": "main", "state": {"waiting": {"reason": reason, "message": "no such tag"}}}
    return [*items, sibling | {"status": {"phase": "Pending", "containerStatuses": [waiting]}}]


def node(name, architecture="amd64", *images):
    item = m.node(name)
    item["status"]["nodeInfo"]["architecture"] = architecture
    item["status"]["images"] = [{"names": [image]} for image in images]
    return item


def deleted_claim():
    volume, claim = m.volume("data")
    claim["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    return [volume, claim, *running(m.deployment("app", claim="data"), "w1")]


def preempting(*spare_nodes, image="lab.invalid/app"):
    urgent = m.deployment("urgent", own=RECREATE, cpu="3", priority=9, nodeSelector={"pool": "a"})
    nodes = [m.node(name, labels={"pool": "a"}) for name in ("w1", "w2")]
    victim = with_image(m.deployment("victim", cpu="3"), image, "w2")
    priority = m.make("PriorityClass", "high", value=9)
    urgent["spec"]["template"]["spec"]["priorityClassName"] = "high"
    return [*nodes, *spare_nodes, priority, *running(urgent, "w1"), *victim]


def blockers_of(*items, **options):
    nodes = [] if any(isinstance(item, str) or item["kind"] == "Node" for item in items) else ["w1", "w2"]
    cluster = cluster_of(*nodes, *items)
    cluster.now = time.time()
    return sorted({found.code for found in blockers(forecast(cluster, ["w1"], parse_policy(options)).findings)})


IN_MEMORY, ON_DISK = {"emptyDir": {"medium": "Memory"}}, {"emptyDir": {}}
LONE = {"own": RECREATE}
CASES = {
    "data in memory": (mounting("/data", IN_MEMORY), "emptydir_data"),
    "shared memory": (mounting("/dev/shm", IN_MEMORY), None),
    "a database beside a claim": (mounting("/var/lib/postgresql", ON_DISK, claim_at="/backup"), "emptydir_data"),
    "a mail queue beside a claim": (mounting("/var/spool/postfix", ON_DISK, claim_at="/mail"), "emptydir_data"),
    "the directory around a claim": (mounting("/var/lib/rabbitmq", ON_DISK, claim_at="/var/lib/rabbitmq/mnesia"), None),
    "a hostPath with data": (mounting("/var/lib/mysql", {"hostPath": {"path": "/srv/mysql"}}), "hostpath_data"),
    "... read-only": (mounting("/data", {"hostPath": {"path": "/srv/data"}}, readOnly=True), None),
    "... of several replicas": (mounting("/data", {"hostPath": {"path": "/srv/data"}}, "w1", "w2"), None),
    "a socket": (mounting("/s", {"hostPath": {"path": "/srv/s", "type": "Socket"}}), None),
    "logs": (mounting("/var/log/app", {"hostPath": {"path": "/srv/app"}}), None),
    "the kubelet's directory": (mounting("/data", {"hostPath": {"path": "/var/lib/kubelet/plugins"}}), None),
    "a claim that was deleted": (deleted_claim(), "claim_deleted"),
    "do-not-disrupt": (marked(DO_NOT_DISRUPT, "true"), "do_not_evict"),
    "... for an hour": (marked(DO_NOT_DISRUPT, "1h"), "do_not_evict"),
    "... which is over": (marked(DO_NOT_DISRUPT, "1h", age=4000), None),
    "not safe to evict": (marked(SAFE_TO_EVICT, "false"), "do_not_evict"),
    "... says the autoscaler of itself": (marked(SAFE_TO_EVICT, "false", "cluster-autoscaler"), None),
    "an eviction that upgrades": (drifted("postgres:15", "postgres:16"), "image_changes"),
    "a webhook's mirror and digest": (drifted("mirror.lan/hub/postgres:15@sha256:ab", "postgres:15"), None),
    "a sibling cannot pull": (with_sibling_in("ImagePullBackOff", **RECREATE), "pod_cannot_start"),
    "a sibling is starting": (with_sibling_in("ContainerCreating", **RECREATE), None),
    "another architecture": (
        [node("w1"), node("w2", "arm64"), *with_image(m.deployment("app", **LONE), "app:1", "w1")],
        "pod_cannot_start",
    ),
    "... that has the image": (
        [
            node("w1"),
            node("w2", "arm64", "docker.io/library/app:1"),
            *with_image(m.deployment("app", **LONE), "app:1", "w1"),
        ],
        None,
    ),
    "... with a hand-over": ([node("w1"), node("w2", "arm64"), *with_image(m.deployment("app"), "app:1", "w1")], None),
    "an image that is never pulled": (
        with_image(m.deployment("app", **LONE), "app:1", "w1", imagePullPolicy="Never"),
        "pod_cannot_start",
    ),
    "a registry pulls itself": (with_image(m.deployment("a", **LONE), "hub.lan/registry:2", "w1"), "pod_cannot_start"),
    "... from Docker Hub": (with_image(m.deployment("a", **LONE), "registry:2", "w1"), None),
    "a victim with nowhere to go": (preempting(), "pod_preempts"),
    "a victim with room": (preempting("w3"), None),
    "a victim that only holds room": (preempting(image="registry.k8s.io/pause:3.10"), None),
}


@pytest.mark.parametrize("case", CASES)
def test_what_blocks_and_that_a_rule_accepts_it(case):
    items, code = CASES[case]
    assert blockers_of(*items) == [code] * bool(code)
    assert blockers_of(*items, allow=[{"finding": code or "not_checked"}]) == []


def test_the_messages_name_what_the_operator_has_to_look_at():
    def message(items):
        return blockers(drain_of("w1", "w2", *items).findings)[0].message

    assert "runs postgres:15, and its replacement would run postgres:16" in message(
        drifted("postgres:15", "postgres:16")
    )
    assert "app-1 is in ImagePullBackOff: no such tag" in message(with_sibling_in("ImagePullBackOff", **RECREATE))
    assert "its data goes with it" in message(deleted_claim())


def on_exit_codes(action, operator, *values):
    return {"action": action, "onExitCodes": {"operator": operator, "values": list(values)}}


IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}


@pytest.mark.parametrize(
    ("spec", "awaited"),
    [
        ({}, [False, False]),
        ({"backoffLimit": 0}, [True, True]),
        ({"backoffLimit": 1}, [False, True]),
        ({"backoffLimitPerIndex": 0}, [True, True]),
        ({"backoffLimitPerIndex": 1}, [False, False]),
        ({"backoffLimit": 0, "podFailurePolicy": {"rules": [IGNORE]}}, [False, False]),
        ({"podFailurePolicy": {"rules": [on_exit_codes("FailJob", "NotIn", 1), IGNORE]}}, [True, True]),
        ({"podFailurePolicy": {"rules": [IGNORE, on_exit_codes("FailJob", "In", 143)]}}, [False, False]),
        ({"podFailurePolicy": {"rules": [on_exit_codes("FailJob", "In", 42)]}}, [False, False]),
    ],
)
def test_a_job_that_an_eviction_would_fail_is_left_to_finish(spec, awaited):
    items = ["w1", "w2", running(m.job("batch", own=spec), "w1", "w1")]
    result = drain_of(*items)
    assert (sorted(bool(move.awaited_for) for move in result.moves), blockers(result.findings)) == (awaited, [])
    assert not any(move.awaited_for for move in drain_of(*items, allow=[{"finding": "job_interrupted"}]).moves)


def test_longhorns_instance_manager_is_no_job():
    pod = m.pod("manager", "w1", restartPolicy="Never")
    pod["metadata"]["ownerReferences"] = [{"kind": "InstanceManager", "name": "im", "uid": "im", "controller": True}]
    assert drain_of("w1", "w2", pod).findings == []


def test_a_job_with_data_is_left_to_finish_too():
    result = drain_of("w1", "w2", running(m.job("batch", empty_dirs={"/data": ""}), "w1"))
    assert ([move.awaited_for for move in result.moves], blockers(result.findings)) == (["emptydir_data"], [])


def test_a_file_server_goes_after_its_clients():
    service = m.service("a-server")
    service["spec"]["clusterIPs"] = ["10.96.0.9"]
    server = running(m.deployment("a-server", **LONE), "w1")
    for address in ("10.96.0.9", "a-server.default.svc.cluster.local"):
        client = mounting("/mnt", {"nfs": {"server": address, "path": "/"}})
        moves = drain_of("w1", "w2", service, server, client).moves
        assert {move.pod.name: move.evict_last for move in moves} == {"app-0": False, "a-server-0": True}


def test_the_node_of_the_run_itself_is_refused():
    cluster = cluster_of("w1", "w2", running(m.job("awx"), "w1"))
    cluster.own_pod = "awx-0"
    found = [
        [item.code for item in blockers(forecast(cluster, [name], parse_policy({})).findings)] for name in cluster.nodes
    ]
    assert found == [["own_pod"], []]


def test_all_that_the_kubelet_needs():
    container = m.container(
        envFrom=[{"configMapRef": {"name": "a"}}, {"secretRef": {"name": "no", "optional": True}}],
        env=[{"name": "X", "valueFrom": {"secretKeyRef": {"name": "b", "key": "x"}}}, {"name": "Y", "value": ""}],
    )
    volumes = [{"secret": {"secretName": "c"}}, {"projected": {"sources": [{"configMap": {"name": "d"}}]}}]
    assert references_of({"containers": [container], "volumes": volumes}) == {
        *(("ConfigMap", name) for name in "ad"),
        *(("Secret", name) for name in "bc"),
    }


def test_members_that_wait_for_their_nodes_do_not_go_together():
    items = ["w1", "w2", "w3", on_local_disks(m.stateful_set("db"), "w1", "w2", "w3")]
    assert blockers(drain_of(*items).findings) == []
    [found] = blockers(drain_of(*items, nodes=("w1", "w2")).findings)
    assert found.message == "While w1, w2 are out, StatefulSet default/db has 1 Ready pod, and it needs 2."


def test_the_plan_lists_what_stays_what_is_preempted_and_a_job_that_fails(tmp_path):
    ingress = [m.service("ingress"), *running(m.daemon_set("ingress"), "w1")]
    job = running(m.job("batch", own={"backoffLimit": 0}), "w1")
    allow = [{"finding": "job_interrupted"}]
    result = on_snapshot(tmp_path, "upgrade_plan", *preempting("w3"), ingress, job, node=["w1"], allow=allow)
    assert {item["workload"] for item in result["outages"]} == {
        "DaemonSet default/ingress",
        "Deployment default/urgent",
        "Deployment default/victim",
    }
    assert result["losses"] == [{"pod": "default/batch-0", "code": "job_interrupted"}]


def test_no_rule_is_offered_for_what_can_break_the_control_plane_and_accepted_blockers_stay_in_sight(tmp_path):
    def plan(**params):
        return on_snapshot(tmp_path, "upgrade_plan", m.control_plane_node("cp"), kube_version="1.36.0", **params)

    refused, accepted = plan(), plan(allow=[{"finding": "version_skipped"}])
    assert (codes(refused, "blocker"), refused["allow"], "allow" in refused["text"].split("Fix or")[0]) == (
        ["version_skipped"],
        [],
        False,
    )
    assert "1 accepted blocker" in accepted["text"].splitlines()[0]
    assert "Blockers that your rules accept\n  Cluster version\n    [version_skipped]" in accepted["text"]


@pytest.mark.parametrize(("namespaces", "is_whole"), [(2, False), (4, True)])
def test_a_dump_of_two_namespaces_is_not_called_safe(tmp_path, namespaces, is_whole):
    lists = [{"kind": "NodeList", "items": objects_of("w1", "w2")}]
    lists += [{"kind": "EventList", "items": []}, {"kind": "PodList", "items": []}] * namespaces
    lists[-1] = {"kind": "PodList", "items": objects_of(m.static_pod("proxy", "w1"))}
    (tmp_path / "dump").write_text("\n".join(map(json.dumps, lists)))
    result = run_module("upgrade_plan", snapshot=str(tmp_path / "dump"))
    assert result["safe"] == is_whole
    assert is_whole or "two namespaces" in result["msg"]


def etcd_pods(tag):
    container = m.container("etcd") | {"image": f"registry.k8s.io/etcd:{tag}"}
    names = ("cp1", "cp2", "cp3")
    return [*map(m.control_plane_node, names), *(m.static_pod("etcd", name, containers=[container]) for name in names)]


@pytest.mark.parametrize(
    ("tag", "options", "expected"),
    [
        ("3.5.32-0", {}, None),
        ("3.5.21-0", {}, "can be allowed"),
        ("3.5.16-0", {}, "cannot be allowed"),
        ("3.5.16-0", {"kube_version": "1.33.9"}, None),
        ("3.5.16-0", {"etcd_version": "unchanged"}, None),
        ("3.5.16-0", {"etcd_version": "3.5.26"}, None),
        ("3.6.5-0", {"etcd_version": "3.7.0"}, "can be allowed"),
    ],
)
def test_etcds_step_to_its_next_minor_version(tmp_path, tag, options, expected):
    def blocks(**more):
        result = on_snapshot(tmp_path, "upgrade_plan", etcd_pods(tag), **{"kube_version": "1.34.3", **options, **more})
        return "etcd_version" in codes(result, "blocker")

    assert (blocks(), blocks(allow=[{"finding": "etcd_version"}])) == (bool(expected), expected == "cannot be allowed")


@pytest.mark.parametrize(("cordoned", "blocks"), [(["cp1"], True), (["cp3"], True), (["cp1", "cp2", "cp3"], False)])
def test_a_member_that_another_tool_has_cordoned_counts_as_out(tmp_path, cordoned, blocks):
    items = etcd_pods("3.6.5-0")
    for item in items[:3]:
        item["spec"]["unschedulable"] = item["metadata"]["name"] in cordoned
    assert ("etcd_quorum" in codes(on_snapshot(tmp_path, "upgrade_plan", items), "blocker")) == blocks
