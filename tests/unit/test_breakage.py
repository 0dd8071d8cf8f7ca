"""What the API shows would break a node at the wanted version, and the steps between versions."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import Cordon
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.observations import Disk, KubeletFacts
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.version import Version
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.breakage import breakage_findings
from tests.lab import manifests as m
from tests.support import codes, finding

from .scenes import cluster_of, marked, on_snapshot

V2 = KubeletFacts(cgroup_version=2)
GIT = m.pod("site", "w1")
GIT["spec"]["volumes"] = [{"name": "code", "gitRepo": {"repository": "r"}}]


def node(minor, runtime="containerd://2.1.4", build=""):
    item = m.node("w1", version=f"v1.{minor}.1{build}")
    item["status"]["nodeInfo"]["containerRuntimeVersion"] = runtime
    return item


@pytest.mark.parametrize(
    ("items", "facts", "minor", "settings", "expected"),
    [
        ([node(34)], KubeletFacts(1), 35, {}, ["cgroup_v1"]),
        ([node(34)], KubeletFacts(1), 35, {"failCgroupV1": False}, []),
        ([node(33)], KubeletFacts(1), 34, {}, []),
        ([node(35)], KubeletFacts(1), 36, {}, []),
        ([node(34)], KubeletFacts(error="forbidden"), 35, {}, ["not_checked"]),
        ([node(37, "containerd://1.7.27")], V2, 38, {}, ["runtime_too_old"]),
        ([node(36, "containerd://1.7.27")], V2, 37, {}, []),
        ([node(37, "containerd://1.7.27-k3s1", "+k3s1")], V2, 38, {}, []),
        ([node(35), GIT], V2, 36, {}, ["volume_type_removed"]),
        ([node(34), GIT], V2, 35, {}, []),
        ([node(33)], V2._replace(ending_gates=("Old",)), 34, {}, ["feature_gate_ending"]),
        ([node(33)], V2._replace(disks=(Disk("root", 1 << 29, 1 << 32),)), 34, {}, ["disk_low"]),
    ],
)
def test_what_would_break(items, facts, minor, settings, expected):
    findings = breakage_findings(cluster_of(*items), {"w1": facts}, Version(1, minor, 0), settings, {})
    assert [item.code for item in findings if item.severity != "info"] == expected


def test_a_node_moves_one_minor_version_at_most(tmp_path):
    nodes = (m.control_plane_node("cp", version="v1.34.3"), m.node("w1", version="v1.31.4"))
    refused = on_snapshot(tmp_path, "upgrade_plan", *nodes, kube_version="1.34.3")
    assert "Upgrade those nodes to v1.32 first" in finding(refused, "version_skipped")["fix"]
    step = on_snapshot(tmp_path, "upgrade_plan", *nodes, kube_version="1.32.3", skip_newer=True)
    assert (codes(step), step["waves"]) == ([], [["w1"]])


@pytest.mark.parametrize(("when_cordoned", "waves"), [("v1.32.3", [["w1"]]), ("v1.33.4", [])])
def test_a_cordoned_node_is_resumed_in_the_version_that_it_was_taken_out_for(tmp_path, when_cordoned, waves):
    stopped = marked(m.node("w1"), Cordon(True, "drained", kubelet_version=when_cordoned))
    result = on_snapshot(
        tmp_path, "upgrade_plan", m.control_plane_node("cp"), stopped, kube_version="1.33.4", skip_newer=True
    )
    assert result["waves"] == waves


def test_any_patch_release_meets_a_channel(tmp_path):
    nodes = (m.control_plane_node("cp", version="v1.34.7"), m.node("w1"))
    result = on_snapshot(tmp_path, "upgrade_plan", *nodes, kube_version="1.34/stable")
    assert (codes(result), result["waves"]) == ([], [["w1"]])
