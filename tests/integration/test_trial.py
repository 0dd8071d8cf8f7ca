"""The real programs judge their settings."""

import os

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._kubeadm.trial import complaints_of
from tests.lab import programs

KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
SCHEDULER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
PROXY = {"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration"}
UNPRIVILEGED = ["unshare", "--user", "--net"] if os.geteuid() == 0 else []
GATE = {"featureGates": {"Gone": True}}


@pytest.mark.parametrize(
    ("program", "flags", "config", "kind", "words"),
    [
        ("kubelet", ["--v=2"], KUBELET, "", ""),
        ("kubelet", [], KUBELET | {"logging": {"format": "json"}}, "", ""),
        ("kubelet", ["--gone=1"], KUBELET, "refused", "unknown flag: --gone"),
        ("kubelet", ["--node-labels=node-role.kubernetes.io/x="], KUBELET, "refused", "labels"),
        ("kubelet", [], KUBELET | GATE, "refused", "unrecognized feature gate: Gone"),
        ("kubelet", [], KUBELET | {"imageGCHighThresholdPercent": 200}, "refused", "between 0 and 100, inclusive"),
        ("kubelet", [], KUBELET | {"maxPod": 5}, "ignored", "maxPod"),
        ("kubelet", ["--config-dir=/nonexistent"], KUBELET, "untried", "no such file"),
        ("kube-apiserver", ["--enable-admission-plugins=NodeRestriction", "--profiling=false"], None, "", ""),
        ("kube-apiserver", ["--feature-gates=Gone=true"], None, "refused", "unrecognized feature gate: Gone"),
        ("kube-apiserver", ["--enable-admission-plugins=Gone"], None, "refused", '"Gone" is unknown'),
        ("kube-apiserver", ["--runtime-config=gone/v1=true"], None, "refused", "unknown api groups gone"),
        ("kube-apiserver", ["--bind-address=$(POD_IP)"], None, "", ""),
        ("kube-controller-manager", ["--gone=1"], None, "refused", "unknown flag: --gone"),
        ("kube-scheduler", ["--config=/not/yet/written"], SCHEDULER, "", ""),
        ("kube-scheduler", [], SCHEDULER | {"gone": 1}, "refused", 'unknown field "gone"'),
        ("kube-proxy", [], PROXY, "", ""),
        ("kube-proxy", [], PROXY | GATE, "refused", "unrecognized feature gate: Gone"),
    ],
)
def test_a_program_judges_its_settings(tmp_path, program, flags, config, kind, words):
    command = [*UNPRIVILEGED, str(programs.kubernetes() / program)]
    found = list(complaints_of(program, command, {"flags": flags, "config": config}, tmp_path))
    assert [(own, words in text) for own, text in found] == ([(kind, True)] if kind else []), found
