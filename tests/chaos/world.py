"""The scenario's cluster on the lab: how it is built, changed by others, broken and repaired."""

import threading
import uuid
from contextlib import suppress

from tests.lab import manifests as m
from tests.lab.client import StatusError, wait_for
from tests.lab.cluster import Lab
from tests.lab.kubelets import LEASES, node_condition

from .observer import APP_LABEL, node_seen, pod_seen
from .scenario import JOINING, SPARE, App, Node, Scenario, Service

NEW_VERSION = "v1.34.3"
PAUSE_IMAGE = "registry.k8s.io/pause:3.10"
_PATIENCE = 120


def _node(node: Node) -> dict:
    labels = {key: value for key, value in ((m.ZONE, node.zone), ("pool", node.pool)) if value}
    manifest = m.node(node.name, labels=labels) if node.is_worker else m.control_plane_node(node.name)
    manifest["status"]["images"] = [{"names": [PAUSE_IMAGE], "sizeBytes": 320368}]
    return manifest


def _objects(app: App, scenario: Scenario, runs_for: int = 3600) -> list[dict]:
    options = {"labels": {APP_LABEL: app.name}, "lab": {"start": 0.3, "stop": 0.1}, "cpu": "100m"}
    options["labels"] |= {service.name: "yes" for service in scenario.other_services if app.name in service.apps}
    if app.kind == "DaemonSet":
        return [m.daemon_set(app.name, **options)]
    if scenario.confines_apps:
        options["nodeSelector"] = {"pool": "general"}
    if app.kind == "Job":
        options["lab"]["runs-for"] = runs_for
        return [m.job(app.name, **options)]
    if app.spread:
        # A cordoned node is no domain, so every drain stays possible.
        key = m.ZONE if scenario.nodes[-1].zone else m.HOSTNAME
        rule = {"whenUnsatisfiable": app.spread, "nodeTaintsPolicy": "Honor"}
        options["topologySpreadConstraints"] = m.spread(app.name, key, **rule)
    make = m.deployment if app.kind == "Deployment" else m.stateful_set
    objects = [make(app.name, app.replicas, **options)]
    if app.has_service:
        objects.append(m.service(app.name))
    if app.has_budget:
        limit = {"minAvailable": 1} if app.replicas == 1 else {"maxUnavailable": 1}
        objects.append(m.budget(app.name, **limit))
    return objects


def _service(service: Service) -> dict:
    selector = {service.name: "yes"} | ({"statefulset.kubernetes.io/pod-name": service.pod} if service.pod else {})
    return m.make("Service", service.name, spec={"selector": selector, "ports": [{"port": 443}]})


class World:
    def __init__(self, lab: Lab, scenario: Scenario) -> None:
        self._lab, self._scenario = lab, scenario
        self._flapping, self._joining = "", ""
        self._timers: list[threading.Timer] = []

    def build(self) -> None:
        lab, scenario = self._lab, self._scenario
        lab.reset()
        lab.nodes(*map(_node, scenario.nodes))
        if scenario.has_spare:
            lab.nodes(_node(Node(SPARE)))
            lab.cordon(SPARE)
        lab.create(*map(_service, scenario.other_services))
        lab.run(*(item for app in scenario.apps for item in _objects(app, scenario)))

    def close(self) -> None:
        self._flapping = ""
        for timer in self._timers:
            timer.cancel()

    def in_service(self) -> list[str]:
        nodes = map(node_seen, self._lab.api.list("Node"))
        return [node.node for node in nodes if node.is_ready and not node.is_cordoned]

    def upgrade(self, name: str) -> None:
        reboot = {"bootID": str(uuid.uuid4())} if self._scenario.work_reboots else {}
        self._lab.kubelets.report(name, kubeletVersion=NEW_VERSION, **reboot)

    def roll_out(self, name: str) -> None:
        template = {"metadata": {"annotations": {"restartedAt": str(uuid.uuid4())}}}
        self._lab.api.patch(self._scenario.app(name).kind, name, {"spec": {"template": template}})

    def scale(self, name: str) -> None:
        app = self._scenario.app(name)
        self._lab.api.patch(app.kind, name, {"spec": {"replicas": 2 if app.replicas == 3 else app.replicas + 1}})

    def start_job(self) -> None:
        self._lab.create(*_objects(App("cron", "Job"), self._scenario, runs_for=3))

    def join(self, how: str) -> None:
        """Adds a node that is in no inventory, and that becomes the first Node by name."""
        last = self._scenario.nodes[-1]
        node = _node(Node(JOINING, zone=last.zone, pool=last.pool))
        if how == "Ready":
            self._lab.kubelets.register(node)
            return
        node["status"]["conditions"] = [node_condition("Ready", False, "The network plugin is not ready.")]
        self._lab.kubelets.failing_nodes[JOINING] = "ContainerCreating"
        self._lab.kubelets.register(node)
        self._joining = JOINING
        if how == "slow":
            self._later(5, self.finish_joining)

    def finish_joining(self) -> None:
        name, self._joining = self._joining, ""
        if name:
            self._lab.kubelets.failing_nodes.pop(name, None)
            self._lab.kubelets.report(name, node_condition("Ready", True))
            self._lab.kubelets.revive(name)

    def remove(self, name: str) -> None:
        """Deletes a node and its pods, as an autoscaler and the garbage collector would."""
        self._lab.kubelets.die(name, noticed=False)
        self._lab.api.delete("Node", name)
        self._lab.api.delete("Lease", name, LEASES)

        def is_empty() -> bool:
            pods = self._pods_on(name)
            for pod in pods:
                self._delete(pod)
            return not pods

        wait_for(is_empty, f"the pods of {name} to go", _PATIENCE)

    def break_node(self, name: str, how: str) -> None:
        kubelets = self._lab.kubelets
        if how in ("NotReady", "NotReady later", "reboots later"):
            kubelets.die(name)
        if how == "reboots later":
            kubelets.reboot(name)
        elif how == "no pod starts":
            kubelets.failing_nodes[name] = "RunContainerError"
        elif how == "pods flap":
            self._flapping = name
        elif how == "pods crash later":
            kubelets.failing_nodes[name] = "CrashLoopBackOff"
            for pod in self._pods_on(name):
                if pod_seen(pod).is_running and not pod_seen(pod).is_daemon:
                    self._set_status(pod, "CrashLoopBackOff", 1)

    def see_pod_ready(self, pod: dict) -> None:
        """On a node whose pods flap, an application's pod crashes twice, and is Ready again after each crash."""
        seen = pod_seen(pod)
        if seen.node == self._flapping and seen.app and not seen.is_daemon and seen.restarts < 2:
            self._later(0.7, self._crash, pod, seen.restarts + 1)

    def repair(self, name: str) -> None:
        kubelets = self._lab.kubelets
        self._flapping = ""
        kubelets.failing_nodes.pop(name, None)
        if name not in kubelets.alive:
            kubelets.report(name, node_condition("Ready", True))
            kubelets.revive(name)

        def has_recovered() -> bool:
            pods = [(pod, pod_seen(pod)) for pod in self._pods_on(name)]
            for pod, seen in pods:
                if seen.is_failing or seen.restarts:
                    self._delete(pod)
            is_tainted = "NoExecute" in str(self._lab.node(name)["spec"].get("taints"))
            return not is_tainted and all(seen.is_gone or (seen.is_running and not seen.restarts) for _, seen in pods)

        wait_for(has_recovered, f"{name} to recover", _PATIENCE)
        wait_for(self._are_apps_whole, "the applications to recover", _PATIENCE)

    def _are_apps_whole(self) -> bool:
        owners = [item for kind in ("Deployment", "StatefulSet") for item in self._lab.api.list(kind)]
        pods = [pod_seen(pod) for pod in self._lab.api.list("Pod")]
        running = [pod.app for pod in pods if pod.is_running]
        return all(running.count(item["metadata"]["name"]) >= item["spec"]["replicas"] for item in owners)

    def _crash(self, pod: dict, restarts: int) -> None:
        if self._flapping:
            self._set_status(pod, "CrashLoopBackOff", restarts)
            self._later(0.7, self._set_status, pod, "", restarts)

    def _set_status(self, pod: dict, waiting: str, restarts: int) -> None:
        with suppress(StatusError):  # the pod may be gone
            self._lab.kubelets.set_status(pod, "Running", waiting, restarts)

    def _pods_on(self, name: str) -> list[dict]:
        return self._lab.api.list("Pod", fieldSelector=f"spec.nodeName={name}")

    def _delete(self, pod: dict) -> None:
        meta = pod["metadata"]
        only_this = {"uid": meta["uid"]}
        self._lab.api.delete("Pod", meta["name"], meta["namespace"], gracePeriodSeconds=0, preconditions=only_this)

    def _later(self, delay: float, action, *arguments) -> None:
        self._timers.append(timer := threading.Timer(delay, action, arguments))
        timer.start()
