"""Each check of one node. A row gives the issue's stored key too, which can never change."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.baseline import NodeBaseline
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.context import (
    Expectations,
    KubeletReport,
    NodeContext,
)
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.node_health import node_issues, stability_issues
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.notices import unreadable_state
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.observations import Disk
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.selector import parse_selector
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.version import version_in
from tests.lab import manifests as m

from .scenes import cluster_of, not_ready, running, with_condition

ROOMY = [Disk("root", 50, 100)]


def w1(**info):
    node = m.node("w1")
    node["status"]["nodeInfo"] |= {"bootID": "boot", **info}
    return node


def was(csi_drivers=(), static_pods=(), **rest):
    return NodeBaseline("boot", "v1.33.4", list(csi_drivers), list(static_pods), **rest)


def terminating(pod):
    pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    return pod


CASES = {
    "healthy": ([w1(), running(m.daemon_set("cni"), "w1")], {"kubelet": KubeletReport(ROOMY, {}, True)}, []),
    "NotReady hides its consequences": (
        [with_condition(w1(), "Ready", False), m.daemon_set("cni")],
        {},
        [("node_not_ready", "blocker", "node_not_ready on w1")],
    ),
    "pressure": (
        [with_condition(w1(), "DiskPressure", True)],
        {},
        [("node_pressure", "blocker", "DiskPressure on w1")],
    ),
    "no runtime": (
        [w1(containerRuntimeVersion="containerd://Unknown")],
        {},
        [("runtime_unknown", "blocker", "runtime_unknown on w1")],
    ),
    "old kubelet": ([w1()], {"expected": Expectations(version_in("1.34.3"))}, [("kubelet_version", "blocker", "")]),
    "wanted kubelet": ([w1()], {"expected": Expectations(version_in("1.33.4"))}, []),
    "same boot": (
        [w1()],
        {"before": was(), "expected": Expectations(reboot=True)},
        [("node_not_rebooted", "blocker", "")],
    ),
    "new boot": ([w1(bootID="other")], {"before": was(), "expected": Expectations(reboot=True)}, []),
    "unknown boot": ([w1()], {"expected": Expectations(reboot=True)}, [("not_checked", "warning", "")]),
    "CSI driver gone": ([w1()], {"before": was(["ebs"])}, [("csi_driver_missing", "blocker", "")]),
    "DaemonSet absent": (
        [w1(), m.daemon_set("logs")],
        {},
        [("daemonset_not_ready", "warning", "DaemonSet default/logs on w1")],
    ),
    "critical DaemonSet absent": (
        [w1(), m.daemon_set("cni", priorityClassName="system-node-critical")],
        {},
        [("daemonset_not_ready", "blocker", "DaemonSet default/cni on w1")],
    ),
    "DaemonSet for other nodes": ([w1(), m.daemon_set("gpu", nodeSelector={"gpu": "yes"})], {}, []),
    "static pod gone": ([w1()], {"before": was(static_pods=["etcd"])}, [("control_plane_pod", "blocker", "")]),
    "static pod down": ([w1(), not_ready(m.static_pod("etcd", "w1"))], {}, [("control_plane_pod", "blocker", "")]),
    "another static pod down": (
        [w1(), not_ready(m.static_pod("kube-vip", "w1"))],
        {"before": was(static_pods=["kube-system/kube-vip"])},
        [("static_pod", "blocker", "static pod kube-system/kube-vip on w1")],
    ),
    "a record that lists only the control plane says nothing of others": (
        [w1(), m.static_pod("etcd", "w1"), not_ready(m.static_pod("kube-vip", "w1"))],
        {"before": was(static_pods=["etcd"])},
        [],
    ),
    "stuck pod": (
        [w1(), terminating(m.pod("old", "w1"))],
        {},
        [("pod_stuck", "blocker", "pod_stuck Pod default/old on w1")],
    ),
    "required pod absent": (
        [w1(), m.pod("cilium", "w2")],
        {"expected": Expectations(required_pods=[parse_selector("app=cilium", "")])},
        [("required_pod", "blocker", "")],
    ),
    "required pod Ready": (
        [w1(), m.pod("cilium", "w1")],
        {"expected": Expectations(required_pods=[parse_selector("app=cilium", "")])},
        [],
    ),
    "disk filled": (
        [w1()],
        {"expected": Expectations(min_free_disk=60), "kubelet": KubeletReport(ROOMY, {}, True)},
        [("disk_low", "blocker", "")],
    ),
    "disk was low before": (
        [w1()],
        {
            "before": was(free_disk={"root": 55}),
            "expected": Expectations(min_free_disk=60),
            "kubelet": KubeletReport(ROOMY, {}, True),
        },
        [("disk_low", "warning", "")],
    ),
    "dead kubelet": ([w1()], {"kubelet": KubeletReport(ROOMY, {}, False)}, [("node_lease_stale", "blocker", "")]),
    "setting not taken": (
        [w1()],
        {
            "expected": Expectations(kubelet_config={"maxPods": 200}),
            "kubelet": KubeletReport(ROOMY, {"maxPods": 110}, True),
        },
        [("kubelet_config", "blocker", "")],
    ),
}


@pytest.mark.parametrize(("items", "context", "expected"), CASES.values(), ids=CASES)
def test_node_checks(items, context, expected):
    cluster = cluster_of(*items)
    issues = node_issues(NodeContext(cluster, cluster.nodes["w1"], **context))
    assert [(issue.finding.code, issue.finding.severity, issue.key) for issue in issues] == expected


@pytest.mark.parametrize(
    ("node", "healthy_for", "timeout", "expected"),
    [
        (m.node("n"), 0, 600, []),
        (m.control_plane_node("n"), 14, 600, ["control_plane_unsteady"]),
        (m.control_plane_node("n"), 15, 600, []),
        (m.control_plane_node("n"), 5, 10, []),
    ],
)
def test_a_control_plane_node_must_stay_healthy_for_a_while(node, healthy_for, timeout, expected):
    cluster = cluster_of(node)
    issues = stability_issues(NodeContext(cluster, cluster.nodes["n"]), healthy_for, timeout)
    assert [issue.finding.code for issue in issues] == expected


def test_an_annotation_of_a_later_release_is_reported():
    node = m.node("w1")
    node["metadata"]["annotations"] = {"safeupgrade.k8s/cordon": '{"version":99}'}
    [found] = unreadable_state(cluster_of(node).nodes["w1"])
    assert found.code == "state_unreadable"
    assert "kubectl annotate node w1 safeupgrade.k8s/cordon-" in found.fix
