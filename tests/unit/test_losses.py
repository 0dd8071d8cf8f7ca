"""What an eviction would destroy, and what only looks as if it would."""

import pytest

from tests.lab import manifests as m

from .scenes import codes_of, drain_of, on_snapshot, running


def with_volumes(volumes, *, claim=False, at_start=(), labels=None):
    """`volumes` maps an emptyDir's name to its mounts. A path that ends in :ro is mounted read-only."""

    def mounts(pairs):
        return [{"name": n, "mountPath": p.removesuffix(":ro"), "readOnly": p.endswith(":ro")} for n, p in pairs]

    main = m.container(volumeMounts=mounts((name, path) for name, paths in volumes.items() for path in paths))
    sources = [{"name": name, "emptyDir": {}} for name in volumes]
    if claim:
        sources.append({"name": "claim", "persistentVolumeClaim": {"claimName": "claim"}})
        main["volumeMounts"].append({"name": "claim", "mountPath": "/srv"})
    init = [m.container("init", volumeMounts=mounts(at_start))] if at_start else []
    workload = m.deployment("a", containers=[main], initContainers=init, volumes=sources, labels=labels)
    return ["w1", "w2", m.volume("claim"), running(workload, "w1", "w2")]


SCRATCH = {
    "by its name": with_volumes({"nginx-cache": ["/work"]}),
    "it also backs /tmp": with_volumes({"empty-dir": ["/tmp", "/opt/app/conf", "/opt/app/lib"]}),
    "read-only": with_volumes({"assets": ["/usr/share/html:ro"]}, at_start=[("assets", "/out")]),
    "logs": with_volumes({"v": ["/var/log/app"]}),
    "the data is on a claim": with_volumes({"home": ["/home/app"]}, claim=True),
    "a program prepared beside a claim": with_volumes({"bin": ["/app/bin"]}, claim=True, at_start=[("bin", "/out")]),
    "a program's directory beside a claim": with_volumes({"v": ["/opt/app/work"]}, claim=True),
    "CloudNativePG": with_volumes({"scratch-data": ["/run", "/controller"]}),
    "ECK": with_volumes({"elastic-internal-elasticsearch-bin-local": ["/usr/share/elasticsearch/bin"]}),
    "Rook's mgr": with_volumes({"ceph-daemon-data": ["/var/lib/ceph/mgr/ceph-a"]}, labels={"app": "rook-ceph-mgr"}),
    "Traefik": with_volumes({"data": ["/data"]}, labels={"app.kubernetes.io/name": "traefik"}),
    "a querier": with_volumes({"data": ["/var/loki"]}, labels={"app.kubernetes.io/component": "querier"}),
}
DATA = {
    "a broker's log": with_volumes({"v": ["/tmp/kafka-logs"]}),
    "a home": with_volumes({"home": ["/var/jenkins_home"]}),
    "/config": with_volumes({"config": ["/config"]}),
    "one scratch mount among others": with_volumes({"v": ["/var/cache/app", "/srv/app"]}),
    "an init container's mount alone": with_volumes({"v": ["/srv/app"]}, at_start=[("v", "/tmp")]),
    "a WAL beside a claim": with_volumes({"wal": ["/wal"]}, claim=True),
    "users' files beside a claim": with_volumes({"media": ["/app/media"]}, claim=True),
    "users' files in a home beside a claim": with_volumes({"v": ["/home/app/invoices"]}, claim=True),
    "users' files that start as a copy": with_volumes({"v": ["/app/media"]}, claim=True, at_start=[("v", "/out")]),
    "an unknown directory beside a claim": with_volumes({"v": ["/app/reports"]}, claim=True),
    "it backs /tmp and a database": with_volumes({"empty-dir": ["/tmp", "/bitnami/postgresql"]}),
    "an ingester": with_volumes({"data": ["/var/loki"]}, labels={"app.kubernetes.io/component": "ingester"}),
}


@pytest.mark.parametrize("case", [*SCRATCH, *DATA])
def test_signs_of_scratch(case):
    assert ("emptydir_data" in codes_of(drain_of(*(SCRATCH | DATA)[case]))) == (case in DATA)


def test_a_rule_for_one_volume_leaves_the_others_to_block():
    items = with_volumes({"first": ["/data"], "second": ["/db"]})
    result = drain_of(*items, allow=[{"finding": "emptydir_data", "volume": "first"}])
    assert sorted((f.severity, "first (/data)" in f.message) for f in result.findings) == [
        ("blocker", False),
        ("info", True),
    ]


@pytest.mark.parametrize(("within", "expected"), [(None, "hostpath_data"), ((m.HOSTNAME, "w1"), "pod_unschedulable")])
def test_a_claim_on_a_host_path(within, expected):
    volume, claim = m.volume("data", within=within)
    del volume["spec"]["csi"]
    volume["spec"]["hostPath"] = {"path": "/mnt/db"}
    result = drain_of("w1", "w2", volume, claim, running(m.stateful_set("db", claim="data"), "w1"))
    assert [finding.code for finding in result.findings if finding.severity == "blocker"] == [expected]


@pytest.mark.parametrize(("mounts", "method"), [([], "handover"), ([{"name": "v", "mountPath": "/cache"}], "evict")])
def test_a_pod_writes_only_to_a_host_path_that_it_mounts(mounts, method):
    volumes = [{"name": "v", "hostPath": {"path": "/var/cache/app"}}]
    app = m.deployment("a", containers=[m.container(volumeMounts=mounts)], volumes=volumes)
    assert [move.method for move in drain_of("w1", "w2", running(app, "w1")).moves] == [method]


@pytest.mark.parametrize(
    ("strategy", "is_migratable", "is_down"),
    [(None, True, True), ("LiveMigrate", True, False), ("LiveMigrateIfPossible", False, True)],
)
def test_a_virtual_machine_that_is_not_migrated(tmp_path, strategy, is_migratable, is_down):
    owner = {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance"}
    pod = m.pod("virt-launcher-vm", "w1", labels={"kubevirt.io": "virt-launcher"}, restartPolicy="Never")
    pod["metadata"]["ownerReferences"] = [{**owner, "name": "vm", "uid": "vm", "controller": True}]
    status = {"conditions": [{"type": "LiveMigratable", "status": str(is_migratable), "message": "a local disk"}]}
    machine = {**owner, "metadata": {"name": "vm"}, "spec": {"evictionStrategy": strategy}, "status": status}
    plan = on_snapshot(tmp_path, "upgrade_plan", "w1", "w2", pod, machine, node=["w1"])
    assert ("vm_shutdown" in [finding["code"] for finding in plan["findings"]]) == is_down
    assert [outage["workload"] for outage in plan["outages"]] == ["VirtualMachineInstance default/vm"] * is_down


def test_a_helper_that_serves_only_its_node_is_neither_a_blocker_nor_an_outage(tmp_path):
    helper = m.deployment("rook-ceph-crashcollector", nodeSelector={m.HOSTNAME: "w1"})
    plan = on_snapshot(tmp_path, "upgrade_plan", "w1", "w2", running(helper, "w1"))
    assert (plan["failed"], plan["outages"]) == (False, [])


def test_the_plan_has_the_verdict_first_and_each_problem_once(tmp_path):
    grafana = running(m.deployment("grafana", empty_dirs={"/var/lib/grafana": ""}), "w1", "w2")
    plan = on_snapshot(tmp_path, "upgrade_plan", "w1", "w2", grafana)
    titles = [line for line in plan["text"].splitlines()[2:-1] if line[:1].isalpha()]
    assert [title.split(" the ")[0] for title in titles[:7]] == [
        "Not ready:",
        "Readiness",
        "Duration",
        "Blockers",
        "Will be down",
        "Will be lost",
        "To accept",
    ]
    assert (len(plan["moves"]), len(plan["losses"]), plan["text"].count("[emptydir_data]")) == (3, 2, 1)
    assert "->" not in plan["text"]
    assert "-> w2" in on_snapshot(tmp_path, "upgrade_plan", "w1", "w2", grafana, list_moves=True)["text"]
