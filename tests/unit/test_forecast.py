"""Single rules of the forecast."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._forecast.findings.budgets import verdicts_of
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.kubelet_config import setting_changes
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import Cordon
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import Policy
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.pools import Pool
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.waves import WavePlanner
from tests.benchmarks.synthetic import full_objects, objects
from tests.lab import manifests as m
from tests.support import codes

from .scenes import (
    UNSCHEDULABLE,
    cluster_of,
    codes_of,
    drain_of,
    marked,
    objects_of,
    on_local_disks,
    on_snapshot,
    running,
)


def verdict(*items, **options):
    result = drain_of("w1", "w2", *items, **options)
    [item] = verdicts_of(result.simulated, result.moves)
    return item.verdict


def reasons(*items, **options):
    [move] = drain_of(*items, handover="never", **options).moves
    if move.fit_error is None:
        assert move.target
        return ""
    assert move.fit_error.reasons
    return " ".join(move.fit_error.reasons)


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({"minAvailable": 1}, "passes"),
        ({"minAvailable": "34%"}, "in_steps"),
        ({"maxUnavailable": "1%"}, "in_steps"),
        ({"minAvailable": "80%"}, "by_handover"),
        ({"minAvailable": 4}, "never"),
        ({"minAvailable": "100%"}, "never"),
        ({}, "never"),
    ],
)
def test_verdicts_for_two_of_three_pods(limit, expected):
    assert verdict(running(m.deployment("web"), "w1", "w1", "w2"), m.budget("web", **limit)) == expected


def test_the_rounding_and_the_replica_count_that_opens_a_budget():
    [finding] = drain_of(
        "w1", "w2", running(m.stateful_set("db"), "w1", "w2", "w2"), m.budget("db", minAvailable="80%")
    ).findings
    assert "minAvailable: 80% of 3, rounded up, needs 3 Ready pods and has 3" in finding.message
    assert finding.fix.startswith("Run 5 replicas")


def owned_by(kind, name, node, **options):
    pod = m.pod(name, node, **options)
    pod["metadata"]["ownerReferences"] = [
        {"apiVersion": "x.io/v1", "kind": kind, "name": "x", "uid": "x", "controller": True}
    ]
    return pod


@pytest.mark.parametrize(
    ("items", "options", "expected"),
    [
        ([owned_by("InstanceManager", "a", "w1"), m.budget("a", minAvailable=1)], {}, "waits"),
        ([owned_by("Cluster", "a", "w1"), owned_by("Cluster", "b", "w2"), m.budget("a", minAvailable=1)], {}, "waits"),
        ([owned_by("Cluster", "a", "w1"), m.budget("a", minAvailable=1)], {}, "never"),
        ([*running(m.job("a"), "w1"), m.budget("a", maxUnavailable=0)], {}, "waits"),
        (
            [*running(m.stateful_set("a"), "w1", "w2"), m.budget("a", name="rook-ceph-osd-host-w1", maxUnavailable=0)],
            {},
            "waits",
        ),
        (
            [
                *running(m.stateful_set("a"), "w1", "w2"),
                m.budget("a", maxUnavailable=0),
                m.webhook("cleaner", "pods/eviction"),
            ],
            {},
            "waits",
        ),
        (
            [
                *running(m.stateful_set("a"), "w1", "w2"),
                m.budget("a", maxUnavailable=0),
                m.webhook("other", "pods/eviction", matchConditions=[{"name": "x", "expression": "false"}]),
            ],
            {},
            "never",
        ),
        (
            [
                owned_by("Elasticsearch", "a", "w1", labels={"elasticsearch.k8s.elastic.co/node-master": "true"}),
                m.budget("a", minAvailable=1),
            ],
            {},
            "never",
        ),
        ([owned_by("Unheard", "a", "w1"), m.budget("a", minAvailable=1)], {}, "never"),
        (
            [*running(m.stateful_set("a"), "w1", "w2"), m.budget("a", maxUnavailable=0)],
            {"operator_budgets": ["default/*"]},
            "waits",
        ),
        ([*running(m.stateful_set("a"), "w1", "w2"), m.budget("a", maxUnavailable=0)], {}, "never"),
    ],
    ids=[
        "Longhorn",
        "CloudNativePG",
        "one member",
        "Job",
        "Rook",
        "Strimzi",
        "another's webhook",
        "ECK's one master",
        "any owner",
        "named",
        "nobody",
    ],
)
def test_budgets_that_someone_will_open(items, options, expected):
    assert verdict(items, **options) == expected


@pytest.mark.parametrize(
    "path", ["/tmp", "/var/cache/nginx", "/run/x", "/csi", "/home/app/.cache", "/var/lib/csi/sockets/p"]
)
def test_scratch_paths(path):
    assert codes_of(drain_of("w1", "w2", running(m.deployment("a", empty_dirs={path: ""}), "w1"))) == []


@pytest.mark.parametrize(
    "path", ["/data", "/prometheus", "/var/lib/mysql", "/templates", "/runtime", "/srv/run", "/cachet"]
)
def test_data_paths_and_the_autoscalers_annotations(path):
    def codes(**annotations):
        marks = {
            f"cluster-autoscaler.kubernetes.io/{key.replace('_', '-')}": value for key, value in annotations.items()
        }
        return codes_of(
            drain_of("w1", "w2", running(m.deployment("a", empty_dirs={path: ""}, annotations=marks), "w1"))
        )

    assert codes() == ["emptydir_data"]
    assert codes(safe_to_evict="true") == codes(safe_to_evict_local_volumes="x, v0") == []
    assert codes(safe_to_evict="false") == ["do_not_evict", "emptydir_data"]


def test_pods_are_judged_one_by_one_and_never_by_sums():
    half_full = [m.pod(f"filler-{name}", name, cpu="2500m") for name in ("w2", "w3")]
    assert "2 Insufficient cpu" in reasons("w1", "w2", "w3", half_full, running(m.deployment("a", cpu="2"), "w1"))


def test_an_injected_sidecar_counts_and_a_resize_does_not():
    items = running(m.deployment("a", cpu="500m"), "w1")
    containers = items[-1]["spec"]["containers"]
    containers[0]["resources"]["requests"]["cpu"] = "3"
    assert reasons("w1", m.node("w2", cpu="1"), items) == ""
    containers.append(m.container("istio-proxy", "600m"))
    assert "Insufficient cpu" in reasons("w1", m.node("w2", cpu="1"), items)


def test_a_resident_in_mid_resize_holds_the_larger_amount():
    shrinking = m.pod("shrinking", "w2", cpu="1")
    status = {"name": "main", "resources": {"requests": {"cpu": "4"}}}
    shrinking["status"] = {
        "phase": "Running",
        "conditions": [{"type": "PodResizeInProgress", "status": "True"}],
        "containerStatuses": [status],
    }
    assert "Insufficient cpu" in reasons("w1", "w2", shrinking, running(m.deployment("a", cpu="1"), "w1"))


@pytest.mark.parametrize(("version", "clashes"), [("1.33.4", False), ("1.34.3", True)])
def test_a_sidecars_host_port_counts_from_1_34(version, clashes):
    port = {"ports": [{"containerPort": 80, "hostPort": 80}]}
    moving = running(m.deployment("a", initContainers=[m.container("side", restartPolicy="Always", **port)]), "w1")
    assert (
        "free ports" in reasons("w1", "w2", m.pod("b", "w2", containers=[m.container(**port)]), moving, version=version)
    ) == clashes


def test_an_ephemeral_volume_is_provisioned_afresh_where_its_class_allows():
    claim = {"spec": {"storageClassName": "fast", "resources": {"requests": {"storage": "2Gi"}}}}
    moving = running(m.deployment("a", volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": claim}}]), "w1")
    fast = m.make("StorageClass", "fast", provisioner="lab.csi", volumeBindingMode="WaitForFirstConsumer")
    assert reasons("w1", "w2", moving, fast) == ""
    small = m.make("CSIStorageCapacity", "w2", storageClassName="fast", capacity="1Gi", nodeTopology={})
    assert "enough free storage" in reasons("w1", "w2", moving, fast, small)
    fast["allowedTopologies"] = [{"matchLabelExpressions": [{"key": m.HOSTNAME, "values": ["w1"]}]}]
    assert "persistent volumes to bind" in reasons("w1", "w2", moving, fast)


def test_one_a_node_is_by_design_only_if_no_other_node_merely_lacks_room():
    pair = running(m.deployment("a", cpu="1", affinity=m.apart("a")), "w1", "w2")
    assert codes_of(drain_of("w1", "w2", pair)) == ["pod_waits_for_node"]
    assert codes_of(drain_of("w1", "w2", m.node("w3", cpu="500m"), pair)) == ["pod_unschedulable"]


@pytest.mark.parametrize(
    ("own", "extra", "no_handover_reason"),
    [
        ({"paused": True}, [], "paused"),
        ({"strategy": {"rollingUpdate": {"maxSurge": 0}}}, [], "maxSurge: 0"),
        ({}, [m.service("a", **{"pod-template-hash": "abc"})], "Service a selects on"),
        (
            {},
            [
                m.make("NetworkPolicy", "p", spec={"podSelector": {"matchLabels": {"pod-template-hash": "abc"}}}),
                m.service("a"),
            ],
            "NetworkPolicy default/p selects on pod-template-hash, Service a selects on app",
        ),
        ({}, [m.budget("a", minAvailable=2)], "would not open the PDB"),
    ],
)
def test_obstacles_to_a_handover(own, extra, no_handover_reason):
    [move] = drain_of("w1", "w2", running(m.deployment("a", own=own), "w1"), extra).moves
    assert no_handover_reason in move.no_handover_reason


def test_a_blanket_option_is_no_consent_to_run_a_single_writer_twice():
    items = (
        "w1",
        "w2",
        m.volume("nfs", modes=["ReadWriteMany"]),
        running(m.deployment("a", claim="nfs"), "w1"),
        m.budget("a", minAvailable=1),
    )
    assert drain_of(*items, disable_eviction=True).moves[0].method == "delete"
    assert drain_of(*items, allow=[{"finding": "budget_blocks", "name": "a"}]).moves[0].method == "handover"


def test_waves_cover_every_node_once_and_stay_within_room():
    cluster = cluster_of(list(objects(40)))
    waves = WavePlanner(cluster, list(cluster.nodes), Policy(), {}, lambda _: None).plan(
        [Pool(nodes=cluster.nodes)], ["40"], by_zone=False
    )
    assert sorted(name for wave in waves for name in wave.nodes) == sorted(cluster.nodes)
    assert len(waves) <= 4
    assert [finding for wave in waves for finding in wave.findings] == []
    assert max(load for wave in waves for load in wave.loads.values()) <= 1


def test_kubelet_settings_that_only_look_different():
    live = {"syncFrequency": "1m0s", "maxPods": 110, "evictionHard": {"memory.available": "1Gi"}, "failSwapOn": True}
    same = {
        "syncFrequency": "60s",
        "maxPods": "110",
        "evictionHard": {"memory.available": "1024Mi"},
        "rotateCertificates": False,
    }
    assert list(setting_changes(live, same)) == []
    changes = setting_changes(live, {"syncFrequency": "1h", "failSwapOn": False, "featureGates": {"X": False}})
    assert list(map(str, changes)) == [
        "failSwapOn: true -> false",
        "featureGates.X: (not set) -> false",
        "syncFrequency: 1m0s -> 1h0m0s",
    ]


FEATURES = {
    "UserNamespacesHostNetworkSupport": {"hostNetwork": True, "hostUsers": False},
    "VolumeBindMountOptions": {
        "containers": [
            m.container(volumeMounts=[{"name": "tmp", "mountPath": "/tmp", "bindMountOptions": ["noexec"]}])
        ],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    },
}


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize(("declaring", "expected"), [("w1", ["pod_unschedulable"]), ("w1 w2", []), ("", [])])
def test_a_pod_needs_a_node_that_declares_its_features(feature, declaring, expected):
    nodes = {name: m.node(name) for name in ("w1", "w2")}
    for name in declaring.split():
        nodes[name]["status"]["declaredFeatures"] = [feature]
    app = running(m.deployment("a", **FEATURES[feature]), "w1")
    assert codes_of(drain_of(*nodes.values(), app)) == expected


@pytest.mark.parametrize(("operator", "expected"), [("Gt", []), ("Lt", ["pod_unschedulable"])])
def test_a_toleration_that_compares_numbers(operator, expected):
    tainted = m.node("w2", taints=[{"key": "sla", "value": "950", "effect": "NoSchedule"}])
    app = m.deployment("a", tolerations=[{"key": "sla", "operator": operator, "value": "900"}])
    assert codes_of(drain_of("w1", tainted, running(app, "w1"))) == expected


def test_what_is_not_modelled_is_said_to_be_unknown():
    gang = running(m.deployment("a", 2, schedulingGroup={"podGroupName": "g"}), "w1", "w2")
    assert codes_of(drain_of("w1", "w2", gang)) == ["placement_unknown"]
    gpu = running(
        m.deployment("a", containers=[m.container() | {"resources": {"requests": {"x.io/gpu": "1"}}}]), "w1", "w2"
    )
    for pod in gpu[2:]:
        claimed = {"requestMappings": [{"resourceName": "x.io/gpu"}]}
        pod["status"] = {**objects_of(pod)[0]["status"], "extendedResourceClaimStatus": claimed}
    assert codes_of(drain_of("w1", "w2", gpu)) == ["placement_unknown"]


@pytest.mark.parametrize(("load", "widest", "warned"), [(0.5, 12, set()), (0.85, 7, set()), (0.95, 2, {"tight_fit"})])
def test_the_search_for_waves_is_short_in_a_full_cluster(load, widest, warned):
    cluster, simulations = cluster_of(list(full_objects(60, load))), []
    waves = WavePlanner(cluster, list(cluster.nodes), Policy(), {}, simulations.append).plan(
        [Pool(nodes=cluster.nodes)], ["12"], by_zone=False
    )
    assert sorted(name for wave in waves for name in wave.nodes) == sorted(cluster.nodes)
    assert max(len(wave.nodes) for wave in waves) >= widest
    assert {finding.code for wave in waves if len(wave.nodes) > 1 for finding in wave.findings} == warned
    assert len(simulations) < 8 * len(cluster.nodes)


def test_nodes_that_share_no_workload_go_together():
    apps = [running(m.deployment(name), *nodes) for name, nodes in (("a", ("w2", "w3")), ("b", ("w4", "w5")))]
    cluster = cluster_of("spare", "w2", "w3", "w4", "w5", "w1", running(m.deployment("c"), "w1"), *apps)
    waves = WavePlanner(cluster, ["w1", "w2", "w3", "w4", "w5"], Policy(), {}, lambda _: None).plan(
        [Pool(nodes=cluster.nodes)], ["2"], by_zone=False
    )
    assert [wave.nodes for wave in waves] == [["w1"], ["w2", "w4"], ["w3", "w5"]]


@pytest.mark.parametrize("options", [{}, {"each_alone": True, "batches": [["w1"], ["w2"], ["w3"]]}])
def test_a_pod_that_waits_for_a_resumed_node_blocks_no_later_node(tmp_path, options):
    *trio, waiting = running(m.deployment("trio", affinity=m.apart("trio")), "w2", "w3", "")
    waiting["status"] = UNSCHEDULABLE
    stopped = marked(m.node("w1"), Cordon(True, "drained", displaced={"Deployment default/trio": [3, 2]}))
    items = (stopped, "w2", "w3", trio, waiting, m.budget("trio", minAvailable=2))
    plan = on_snapshot(tmp_path, "upgrade_plan", *items, **options)
    assert codes(plan, "blocker") == []
    assert "An earlier run has left w1 cordoned" in plan["text"]


@pytest.mark.parametrize(("phase", "is_blocked"), [("waiting", False), ("draining", True)])
def test_a_node_that_only_waits_for_a_job_uses_up_no_budget(phase, is_blocked):
    store = on_local_disks(m.stateful_set("db"), "w1", "w2", "w3")
    cordoned = marked(m.node("w1"), Cordon(True, phase))
    result = drain_of(cordoned, "w2", "w3", store, m.budget("db", maxUnavailable=1), nodes=["w2"])
    assert any(finding.severity == "blocker" for finding in result.findings) == is_blocked
