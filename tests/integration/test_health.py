"""The checks of a node and of the cluster."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.lab.kubelets import node_condition
from tests.support import codes, finding

COMPONENTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


@pytest.fixture
def node_check(run):
    return partial(run, "node_health_check", node="w1", timeout="0.5s")


@pytest.fixture
def cluster_check(run):
    return partial(run, "cluster_health_check")


def control_planes(lab, *names):
    lab.nodes(*map(m.control_plane_node, names))
    lab.run(*(m.static_pod(component, name) for name in names for component in COMPONENTS))


def test_a_node_that_is_not_really_back_says_what_is_wrong(lab, drain, node_check):
    lab.nodes("w1", "w2")
    lab.run(m.daemon_set("cni"), m.make("CSINode", "w1", spec={"drivers": [{"name": "lab.csi", "nodeID": "w1"}]}))
    drain()
    assert node_check()["findings"] == []
    lab.api.delete("CSINode", "w1")
    lab.kubelets.set_status(lab.pods("cni", on="w1")[0], "Running", "CrashLoopBackOff")
    lab.kubelets.report("w1", node_condition("MemoryPressure", True), containerRuntimeVersion="containerd://Unknown")
    lab.kubelets.free_disk["w1"] = 4
    lab.run(m.pod("stuck", "w1", lab={"fails": "ContainerCreating"}))
    result = node_check(kubelet_version="1.34.3", reboot_expected=True, kubelet_config={"runtimeRequestTimeout": "10m"})
    assert codes(result, "blocker") == [
        *("csi_driver_missing", "daemonset_not_ready", "disk_low", "kubelet_config", "kubelet_version"),
        *("node_not_rebooted", "node_pressure", "pod_stuck", "runtime_unknown"),
    ]
    assert "still v1.33.4: was the kubelet restarted?" in result["msg"]
    assert "4Gi free (4%)" in result["msg"]


def test_it_waits_until_the_node_is_back(lab, drain, node_check):
    lab.nodes("w1", "w2")
    drain()
    lab.kubelets.die("w1")
    assert codes(node_check(), "blocker") == ["node_not_ready"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(node_check, kubelet_version="v1.34.3", reboot_expected=True, timeout="60s")
        lab.kubelets.reboot("w1", kubeletVersion="v1.34.3+vendor1")
    assert waiting.result()["findings"] == []


def test_a_dead_kubelet_whose_node_still_shows_ready(lab, node_check):
    lab.nodes("w1")
    lab.kubelets.die("w1", noticed=False)
    assert codes(node_check(timeout="2s"), "blocker") == ["node_lease_stale"]
    assert "Did you mean 'w1'?" in finding(node_check(node="w11"), "node_missing")["message"]


def test_a_nodes_old_damage_is_a_warning_and_a_rerun_does_not_make_new_damage_old(
    lab, drain, node_check, cluster_check
):
    lab.nodes("w1", "w2")
    lab.run(m.daemon_set("broken", lab={"fails": "CrashLoopBackOff"}), m.daemon_set("cni"))
    lab.kubelets.free_disk["w1"] = 8
    before = cluster_check(node="w1")["baseline"]
    drain()
    result = node_check(baseline=before)
    assert (result["failed"], codes(result)) == (False, ["daemonset_not_ready", "disk_low"])
    lab.kubelets.set_status(lab.pods("cni", on="w1")[0], "Running", "CrashLoopBackOff")
    drain()
    result = node_check(baseline=cluster_check(node="w1")["baseline"])
    assert [item["name"] for item in result["findings"] if item["severity"] == "blocker"] == ["cni"]
    assert not node_check(baseline=before, allow=[{"finding": "daemonset_not_ready", "name": "cni"}])["failed"]


def test_a_control_plane_node_must_be_steady_through_an_api_outage(lab, node_check):
    control_planes(lab, "w1")
    lab.control_plane.stop_api_server()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(node_check, stable_for="3s", timeout="2m")
        lab.control_plane.start_api_server()
        [etcd] = lab.pods("etcd-w1")
        lab.kubelets.set_status(etcd, "Running", "CrashLoopBackOff")
        assert codes(node_check(), "blocker") == ["control_plane_pod"]
        assert not waiting.done()
        lab.kubelets.set_status(etcd, "Running")
    assert not waiting.result()["failed"], waiting.result()["msg"]


def test_a_healthy_cluster_whose_control_plane_is_not_pods(lab, cluster_check):
    lab.nodes(m.control_plane_node("cp"), "w1")
    lab.run(*m.istiod(), m.daemon_set("cni"), m.webhook("absent", policy="Ignore"))
    assert cluster_check(expected_nodes=["cp", "w1"])["findings"] == []


def test_each_kind_of_damage_is_new_once_and_then_old(lab, cluster_check):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", 2), m.budget("web", minAvailable=2), on="w1")
    healthy = cluster_check()["baseline"]
    lab.kubelets.die("w2")
    lab.kubelets.set_status(lab.pods("web")[0], "Running", "CrashLoopBackOff")
    critical = m.deployment("dns", priorityClassName="system-cluster-critical", lab={"fails": "CrashLoopBackOff"})
    lab.run(critical, m.deployment("huge", cpu="64"))
    backend = {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100}
    backend["service"] = {"namespace": "default", "name": "metrics"}
    lab.create(m.webhook("policy", "podtemplates"), m.make("APIService", "v1beta1.metrics.k8s.io", spec=backend))
    wait_for(lambda: "apiservice_unavailable" in codes(cluster_check()))

    grave = ["apiservice_unavailable", "critical_pod", "node_not_ready", "webhook_unavailable"]
    mild = ["budget_degraded", "pod_pending", "workload_degraded"]
    now = cluster_check()
    assert (codes(now, "blocker"), codes(now, "warning")) == (grave, mild)
    assert "Insufficient cpu" in finding(now, "pod_pending")["message"]
    assert codes(cluster_check(baseline=healthy), "blocker") == sorted(grave + mild)
    assert codes(cluster_check(tolerate_existing=True, expected_nodes=["w3"]), "blocker") == ["node_missing"]

    lab.api.delete("Pod", lab.pods("dns")[0]["metadata"]["name"])  # a new pod, but the same damage
    lab.settle()
    assert not cluster_check(baseline=now["baseline"])["failed"]
    for pod in lab.pods("web"):
        lab.kubelets.set_status(pod, "Running", "CrashLoopBackOff")
    assert codes(cluster_check(baseline=now["baseline"]), "blocker") == ["budget_degraded", "workload_degraded"]


def test_etcd_quorum_without_a_node(lab, cluster_check):
    control_planes(lab, "cp1", "cp2", "cp3")
    assert cluster_check(node="cp1")["findings"] == []
    assert codes(cluster_check(node=["cp1", "cp2"]), "blocker") == ["etcd_quorum"]
    lab.kubelets.set_status(lab.pods("etcd-cp3")[0], "Running", "CrashLoopBackOff")
    result = cluster_check(node="cp1", tolerate_existing=True)
    assert codes(result, "blocker") == ["control_plane_pod", "etcd_quorum"]
    assert "etcd has 1 of 3 members and needs 2" in result["msg"]


def test_a_displaced_workload_must_recover_even_against_a_baseline_from_after_the_drain(lab, drain, cluster_check):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("pair", 2, affinity=m.apart("pair")))
    drain()
    lab.settle()
    meanwhile = cluster_check()
    assert not cluster_check(baseline=meanwhile["baseline"])["failed"]
    lab.kubelets.failing["pair"] = "CrashLoopBackOff"
    drain(state="uncordoned")
    assert "workload_degraded" in codes(cluster_check(baseline=meanwhile["baseline"]), "blocker")
