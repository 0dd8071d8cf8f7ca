"""The lab: a real control plane, simulated kubelets, and short ways to set a scene."""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from . import manifests, programs
from .client import CLUSTER_WIDE, StatusError, wait_for
from .control_plane import ControlPlane
from .kubelets import LEASES, Kubelets
from .observer import Observer, is_ready

_WEBHOOKS = ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")
_OWNERS = ("HorizontalPodAutoscaler", "Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet")
_REST = ("Pod", "PodDisruptionBudget", "Service", "ResourceQuota", "LimitRange", "NetworkPolicy", "ConfigMap", "Secret")
_REST += ("PersistentVolumeClaim", "PersistentVolume", "VolumeAttachment", "CSINode", "StorageClass", "RuntimeClass")
_REST += ("PriorityClass", "EndpointSlice", "ControllerRevision", "Node")
_REMOVED_BY_NAME = (
    "APIService",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
)


def _is_built_in(item):
    name = item["metadata"]["name"]
    return name in ("kubernetes", "kube-root-ca.crt") or name.startswith(
        ("system-", "extension-api", "kube-apiserver-leg")
    )


def _is_marked(item):
    meta = item["metadata"]
    taints = [taint["key"] for taint in item["spec"].get("taints", ())]
    names = [meta["name"], *meta.get("annotations", {}), *meta.get("labels", {}), *taints]
    # The record of kubespray's release is meant to stay.
    return any("safeupgrade" in name for name in names if name != "safeupgrade.k8s/kubespray")


class Lab:
    def __init__(self, version=programs.DEFAULT_VERSION, renewal=1.0):
        self.programs = programs.kubernetes(version)
        self._renewal, self._observers = renewal, []
        self._namespaces, self._made = set(), []

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="lab-"))
        self.control_plane = ControlPlane(self.programs, self.directory)
        self.kubelets = None
        try:
            self.control_plane.start()
            self.api = self.control_plane.client
            self.kubeconfig = str(self.control_plane.kubeconfig())
            self.kubelets = Kubelets(self.api, self.directory, self._renewal)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for listener in filter(None, (*self._observers, self.kubelets)):
            listener.stop()
        self.control_plane.stop()
        shutil.rmtree(self.directory)

    def kubectl(self, *arguments, **options):
        command = [self.programs / "kubectl", "--kubeconfig", self.kubeconfig, f"--cache-dir={self.directory}/cache"]
        return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True, **options).stdout

    @property
    def environment(self):
        """For Ansible, and for upgrade_node.yml."""
        return {
            "KUBECONFIG": self.kubeconfig,
            "LAB_KUBECONFIG": self.kubeconfig,
            "LAB_KUBECTL": str(self.programs / "kubectl"),
        }

    def versions(self):
        return {
            node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"] for node in self.api.list("Node")
        }

    def observe(self):
        self.namespace("kube-public")
        self._observers.append(Observer(self.api))
        return self._observers[-1]

    def nodes(self, *nodes):
        """Names or manifests. Returns once the scheduler may use them."""
        for node in nodes:
            self.kubelets.register(manifests.node(node) if isinstance(node, str) else node)

        def untainted():
            nodes = (node for node in self.api.list("Node") if node["metadata"]["name"] in self.kubelets.alive)
            return all("not-ready" not in str(node["spec"].get("taints")) for node in nodes)

        wait_for(untainted, "the not-ready taints to go")

    def namespace(self, name, labels=None):
        if name not in self._namespaces:
            if not self.api.get("Namespace", name):
                self.api.create(manifests.make("Namespace", name, labels=labels))
            wait_for(lambda: self.api.get("ServiceAccount", "default", name), f"the namespace {name}")
            self._namespaces.add(name)

    def create(self, *objects):
        for item in objects:
            meta = item["metadata"]
            self.namespace(meta.get("namespace", "default"))
            self.api.create(item)
            if item["kind"] in _REMOVED_BY_NAME:
                self._made.append((item["kind"], meta["name"], meta.get("namespace")))
            if item["kind"] in ("PersistentVolume", "PersistentVolumeClaim"):  # or binding may wait for a resync
                wait_for(partial(self._is_past_pending, item["kind"], meta), "a volume to bind")

    def _is_past_pending(self, kind, meta):
        return self.api.get(kind, meta["name"], meta.get("namespace"))["status"]["phase"] != "Pending"

    def run(self, *objects, on=None):
        """Creates objects and waits until they have settled. With `on`, new pods go to that node."""
        others = (
            [n["metadata"]["name"] for n in self.api.list("Node") if not n["spec"].get("unschedulable")] if on else []
        )
        others = [name for name in others if name != on]
        self.cordon(*others)
        self.create(*objects)
        self.settle()
        self.cordon(*others, value=None)

    def cordon(self, *names, value=True):
        for name in names:
            self.api.patch("Node", name, {"spec": {"unschedulable": value}})

        def followed():
            nodes = (node for node in self.api.list("Node") if node["metadata"]["name"] in names)
            return all(("unschedulable" in str(node["spec"].get("taints"))) == bool(value) for node in nodes)

        wait_for(followed, "the cordon's taint to follow")

    def settle(self, timeout=90):
        """Until every pod has started or been turned away, and the controllers have counted them."""
        wait_for(self.is_settled, "the cluster to settle", timeout)

    def is_settled(self):
        owners = [
            (kind, item) for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job") for item in self.api.list(kind)
        ]
        budgets, pods = self.api.list("PodDisruptionBudget"), self.api.list("Pod")
        by_namespace = {}
        for pod in pods:
            by_namespace.setdefault(pod["metadata"]["namespace"], []).append(pod)

        def members(item):
            wanted = (item["spec"].get("selector") or {}).get("matchLabels", {}).items()
            return [
                p
                for p in by_namespace.get(item["metadata"]["namespace"], ())
                if wanted <= p["metadata"].get("labels", {}).items()
            ]

        return (
            all(self._pod_is_settled(pod) for pod in pods)
            and all(_owner_is_settled(kind, item, members(item)) for kind, item in owners)
            and all(_budget_is_settled(item, members(item)) for item in budgets)
        )

    def _pod_is_settled(self, pod):
        if not pod["spec"].get("nodeName"):
            refused = any(c["type"] == "PodScheduled" for c in pod["status"].get("conditions", ()))
            return (refused and not pod["status"].get("nominatedNodeName")) or pod["spec"][
                "schedulerName"
            ] != "default-scheduler"
        started = "containerStatuses" in pod["status"] and not pod["metadata"].get("deletionTimestamp")
        return started or pod["spec"]["nodeName"] not in self.kubelets.alive

    def node(self, name):
        return self.api.get("Node", name)

    def is_cordoned(self, name):
        return bool(self.node(name)["spec"].get("unschedulable"))

    def cordoned(self):
        return [node["metadata"]["name"] for node in self.api.list("Node") if node["spec"].get("unschedulable")]

    def pods(self, app=None, on=None):
        query = {"labelSelector": f"app={app}" if app else "app", "fieldSelector": f"spec.nodeName={on}" if on else ""}
        return self.api.list("Pod", **query)

    def ready(self, app):
        return sum(map(is_ready, self.pods(app)))

    def events(self, kind):
        """Those of the objects that exist now. A controller may post an earlier test's Event at any time."""
        present = {item["metadata"]["uid"] for item in self.api.list(kind)}
        return [event for event in self.api.list("Event") if event["involvedObject"].get("uid") in present]

    def leftovers(self):
        """Returns every object that has the collection's name in its own, or in an annotation, a label or a taint."""
        return [
            f"{kind} {item['metadata']['name']}"
            for kind in ("Node", "Pod", "PodDisruptionBudget", "Lease")
            for item in self.api.list(kind)
            if _is_marked(item)
        ]

    def reset(self):
        """Far quicker than a new control plane, or than deleting namespaces."""
        while self._observers:
            self._observers.pop().stop()
        while self._made:
            made = self._made.pop()
            self.api.delete(*made)
            wait_for(lambda made=made: not self.api.get(*made), f"{made} to go")
        self.kubelets.reset()
        self.api.delete("Lease", "", LEASES)
        for name in (lease["metadata"]["name"] for lease in self.api.list("Lease", "kube-system")):
            if name.startswith(("safeupgrade", "kube-scheduler")):
                self.api.delete("Lease", name, "kube-system")
        wait_for(lambda: not sum(map(self._sweep, (*_WEBHOOKS, *_OWNERS, *_REST))), "an empty cluster")

    def _sweep(self, kind):
        items = [item for item in self.api.list(kind) if not _is_built_in(item)]
        for meta in (item["metadata"] for item in items):
            namespace = "" if kind in CLUSTER_WIDE else meta["namespace"]
            self.api.delete(kind, meta["name"], namespace, gracePeriodSeconds=0)
            try:
                if meta.get("finalizers"):
                    self.api.patch(kind, meta["name"], {"metadata": {"finalizers": None}}, namespace)
            except StatusError as error:
                if error.code != 404:
                    raise
        return len(items)


def _owner_is_settled(kind, item, pods):
    status = item["status"]
    if kind == "Job":
        return bool(pods)
    if status.get("observedGeneration") != item["metadata"]["generation"]:
        return False
    if kind == "DaemonSet":
        return len(pods) >= status["desiredNumberScheduled"]
    ready = sum(map(is_ready, pods))
    held_up = "ReplicaFailure" in str(status.get("conditions")) or (kind == "StatefulSet" and ready < len(pods))
    counted = status.get("readyReplicas", 0) == ready and status.get("replicas", 0) == len(pods)
    return counted and (len(pods) == item["spec"]["replicas"] or held_up)


def _budget_is_settled(item, pods):
    status = item["status"]
    counted = status.get("observedGeneration") == item["metadata"]["generation"] and not status.get("disruptedPods")
    return "SyncFailed" in str(status) or (counted and status["currentHealthy"] == sum(map(is_ready, pods)))
