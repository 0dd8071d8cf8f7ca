"""The short-lived pod that shows whether pods start on a canary."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.canary_pod import LABEL, start_pod_on
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.api import connect
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.controller import CancelledError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.node import parse_node
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.local_controller import LocalController
from tests.lab import manifests as m
from tests.lab.client import wait_for

PAUSE = "lab.invalid/rancher/mirrored-pause:3.6"
APPLICATIONS = ("lab.invalid/shop/video-pause:1.0", "lab.invalid/pause/web:1.0")
ENFORCE = "pod-security.kubernetes.io/enforce"


def node(name, *images, **options):
    manifest = m.node(name, **options)
    manifest["status"]["images"] = [{"names": [image]} for image in images]
    return manifest


def canary_pods(lab):
    return lab.api.list("Pod", "kube-system", labelSelector=LABEL)


class Watcher(LocalController):
    """Keeps the pod as it was at the first check, and then does something to it."""

    def __init__(self, lab, action=lambda pod: None):
        super().__init__()
        self._lab, self._action, self.pod = lab, action, None

    def check(self):
        if self.pod is None:
            [self.pod] = [pod for pod in canary_pods(self._lab) if pod["spec"]["nodeName"] == "w1"]
            self._action(self.pod)


@pytest.fixture
def start(lab):
    """Tries a pod on w1, and asserts that none is left there, however that ends."""
    lab.namespace("kube-system")

    def start(controller=None, timeout=30, kubeconfig=lab.kubeconfig):
        try:
            with connect({"kubeconfig": kubeconfig}) as api:
                return start_pod_on(api, controller or LocalController(), parse_node(lab.node("w1")), timeout)
        finally:
            assert [pod for pod in canary_pods(lab) if pod["spec"]["nodeName"] == "w1"] == []

    return start


@pytest.fixture
def restricted(lab):
    lab.api.patch("Namespace", "kube-system", {"metadata": {"labels": {ENFORCE: "restricted"}}})
    yield
    lab.api.patch("Namespace", "kube-system", {"metadata": {"labels": {ENFORCE: None}}})


@pytest.mark.usefixtures("restricted")
def test_a_harmless_pod_runs_from_the_nodes_own_pause_image(lab, start):
    by_digest = f"lab.invalid/rancher/mirrored-pause@sha256:{'0' * 64}"
    lab.nodes(node("w1", *APPLICATIONS, by_digest, PAUSE, taints=[{"key": "gpu", "effect": "NoExecute"}]))
    watcher = Watcher(lab)
    assert start(watcher) == ""
    spec = watcher.pod["spec"]
    assert spec["containers"][0]["image"] == PAUSE
    assert spec["containers"][0]["imagePullPolicy"] == "Never"
    assert spec["tolerations"] == [{"operator": "Exists"}]
    assert spec["activeDeadlineSeconds"] == 90
    assert "volumes" not in spec
    assert "hostNetwork" not in spec


def test_only_a_node_of_the_same_kind_may_name_the_image(lab, start):
    windows = node("windows", "lab.invalid/windows/pause:3.9", labels={"kubernetes.io/os": "windows"})
    arm = node("arm", "lab.invalid/pause-arm64:3.9", labels={"kubernetes.io/arch": "arm64"})
    lab.nodes(node("w1", *APPLICATIONS), windows, arm)
    assert start() == "no node like it lists a pause image"
    lab.nodes(node("w2", PAUSE))
    watcher = Watcher(lab)
    assert start(watcher) == ""
    assert watcher.pod["spec"]["containers"][0]["image"] == PAUSE
    assert watcher.pod["spec"]["containers"][0]["imagePullPolicy"] == "IfNotPresent"


def test_a_killed_runs_pod_is_deleted_even_where_none_is_tried(lab, start):
    lab.nodes(node("w1", PAUSE, labels={"kubernetes.io/os": "windows"}), "w2")
    options = {"labels": {LABEL: "true"}, "terminationGracePeriodSeconds": 0}
    lab.create(*(m.pod(f"on-{name}", name, "kube-system", **options) for name in ("w1", "w2")))
    assert start() == "it runs Windows"
    assert [pod["metadata"]["name"] for pod in canary_pods(lab)] == ["on-w2"]


def test_a_missing_right_or_a_quota_is_no_fault_of_the_node(lab, start, grant):
    lab.nodes(node("w1", PAUSE))
    assert start(kubeconfig=grant("read-only")) == "the rights to list and delete pods in kube-system are missing"
    assert start(kubeconfig=grant("drain")) == "the right to create pods in kube-system is missing"
    lab.create(m.make("ResourceQuota", "none", "kube-system", spec={"hard": {"pods": "0"}}))
    wait_for(lambda: lab.api.get("ResourceQuota", "none", "kube-system")["status"].get("used"))
    assert "exceeded quota: none" in start()


def test_what_the_kubelet_says_decides_whether_the_node_is_at_fault(lab, start):
    def rejected(reason):
        status = {"status": {"phase": "Failed", "reason": reason, "message": "Pod was rejected."}}
        return Watcher(
            lab, lambda pod: lab.api.patch("Pod", f"{pod['metadata']['name']}/status", status, "kube-system")
        )

    lab.nodes(node("w1", PAUSE))
    lab.kubelets.failing_nodes["w1"] = "ErrImageNeverPull"
    assert start() == f"it cannot get the image {PAUSE} (ErrImageNeverPull: simulated)"
    lab.kubelets.die("w1", noticed=False)
    assert start(rejected("OutOfpods")) == "it is full (OutOfpods: Pod was rejected)"
    with pytest.raises(UserError, match="A pod failed to start on w1: Evicted: Pod was rejected"):
        start(rejected("Evicted"))


def test_a_pod_that_does_not_start_gives_its_reason_and_its_last_warning(lab, start):
    def warn(pod):
        lab.kubelets.set_status(pod, "Pending", "ContainerCreating")
        subject = {"kind": "Pod", **{key: pod["metadata"][key] for key in ("name", "namespace", "uid")}}
        warning = {"type": "Warning", "reason": "FailedCreatePodSandBox", "message": "no network plugin"}
        lab.api.create(m.make("Event", subject["name"], "kube-system", involvedObject=subject, **warning))

    lab.nodes(node("w1", PAUSE))
    lab.kubelets.failing_nodes["w1"] = "ContainerCreating"
    with pytest.raises(UserError) as raised:
        start(Watcher(lab, warn), timeout=1)
    cause = "ContainerCreating: simulated (FailedCreatePodSandBox: no network plugin)"
    assert str(raised.value) == f"A pod did not start on w1 within 1s: {cause}."


def test_an_interrupt_ends_the_wait(lab, start):
    def interrupt(_pod):
        raise CancelledError

    lab.nodes(node("w1", PAUSE))
    with pytest.raises(CancelledError):
        start(Watcher(lab, interrupt))
