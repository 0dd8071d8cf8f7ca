"""Admission that refuses a replacement or a hand-over, on the real API server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.lab import manifests as m
from tests.lab.client import StatusError, wait_for
from tests.support import codes, finding


def is_refused(call, *arguments):
    try:
        call(*arguments)
    except StatusError:
        return True
    return False


@pytest.fixture
def restrict(lab):
    def enforce(level):
        lab.api.patch("Namespace", "strict", {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}})
        probe = ("POST", "/api/v1/namespaces/strict/pods?dryRun=All", m.pod("probe", namespace="strict"))
        wait_for(lambda: is_refused(lab.api.request, *probe) == bool(level))

    yield lambda: enforce("restricted")
    enforce(None)


@pytest.mark.parametrize("kind", [m.deployment, m.stateful_set])
def test_pod_security_that_came_later_blocks_before_the_cordon(lab, run, drain, restrict, kind):
    lab.nodes("w1", "w2")
    lab.run(kind("app", namespace="strict"), on="w1")
    assert "admission_refuses" not in codes(run("upgrade_plan", ask_admission=True))
    restrict()
    result = drain()
    assert (result["refused"], lab.cordoned(), lab.ready("app")) == (True, [], 1)
    assert 'violates PodSecurity "restricted' in finding(result, "admission_refuses")["message"]
    assert "admission_refuses" in codes(run("upgrade_plan", ask_admission=True))
    assert not drain(allow=[{"finding": "admission_refuses"}])["failed"]


def test_without_the_right_to_ask_the_failure_quotes_the_event(lab, drain, grant, restrict):
    lab.nodes("w1", "w2")
    lab.run(m.stateful_set("app", namespace="strict"), on="w1")
    restrict()
    message = finding(drain(kubeconfig=grant("read-only", "drain"), timeout="4s"), "workload_not_recovered")["message"]
    assert "FailedCreate" in message
    assert "violates PodSecurity" in message


@contextmanager
def frozen_labels(lab):
    group = "/apis/admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}
    check = {"expression": "object.metadata.labels == oldObject.metadata.labels", "message": "labels are frozen"}
    specs = {
        "validatingadmissionpolicies": {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]},
        "validatingadmissionpolicybindings": {"policyName": "frozen", "validationActions": ["Deny"]},
    }
    for resource, spec in specs.items():
        lab.api.request("POST", f"{group}/{resource}", {"metadata": {"name": "frozen"}, "spec": spec})

    def are_frozen():
        name = lab.pods("web")[0]["metadata"]["name"]
        return is_refused(lab.api.patch, "Pod", f"{name}?dryRun=All", {"metadata": {"labels": {"x": "y"}}})

    wait_for(are_frozen)
    yield
    for resource in specs:
        lab.api.request("DELETE", f"{group}/{resource}/frozen")
    wait_for(lambda: not are_frozen())


def test_a_policy_that_freezes_labels_ends_the_handover_at_once(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web"), on="w1")
    with frozen_labels(lab):
        result = drain(timeout="4m")
        assert "a hand-over was refused" in result["msg"]
        assert "labels are frozen" in finding(result, "handover_failed")["message"]
        assert "handover: never" in finding(result, "handover_failed")["fix"]
        assert (lab.cordoned(), lab.ready("web")) == ([], 1)
        assert not drain(handover="never")["failed"]


def test_a_new_pod_that_is_ready_only_as_leader(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web"), on="w1")
    [old] = lab.pods("web")
    lab.create(m.make("Lease", "leader", "default", spec={"holderIdentity": f"{old['metadata']['name']}_1f"}))
    lab.kubelets.failing["web"] = "NotReady"
    result = drain(timeout="4m")
    lab.api.delete("Lease", "leader", "default")
    assert "a hand-over cannot finish" in result["msg"]
    assert "holds the Lease default/leader" in finding(result, "handover_failed")["message"]
    assert (lab.cordoned(), lab.ready("web"), lab.leftovers()) == ([], 1, [])


def test_a_pending_pod_is_explained_with_the_taint_at_fault(lab, run, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", lab={"start": 1}), on="w1")
    taint = {"spec": {"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]}}
    lab.api.patch("Node", "w2", taint)
    lab.run(m.deployment("late", nodeSelector={m.HOSTNAME: "w2"}))
    assert "gpu" in finding(run("cluster_health_check", timeout="0"), "pod_pending")["message"]

    lab.api.patch("Node", "w2", {"spec": {"taints": None}})
    lab.settle()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain, timeout="5s")
        new = wait_for(lambda: lab.pods("web", on="w2"))[0]["metadata"]["name"]
        lab.api.patch("Node", "w2", taint)
        lab.api.delete("Pod", new)
    assert "gpu" in finding(running.result(), "handover_failed")["message"]


def test_an_emptydir_blocker_has_the_size_that_the_kubelet_tells(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("db", empty_dirs={"/data": ""}), on="w1")
    pod = {"uid": lab.pods("db")[0]["metadata"]["uid"]}
    lab.kubelets.pod_stats["w1"] = [{"podRef": pod, "volume": [{"name": "v0", "usedBytes": 3 << 29}]}]
    assert "v0 (/data, 1,536.0 MiB)" in finding(drain(), "emptydir_data")["message"]
