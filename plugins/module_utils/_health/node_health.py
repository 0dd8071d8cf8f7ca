"""Whether a node is really in service, judged from the cluster's objects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from .._model.cluster import Cluster
from .._model.constraints import untolerated
from .._model.finding import BLOCKER, WARNING, Finding
from .._model.node import Node
from .._model.observations import Disk
from .._model.pod import CRITICAL_PRIORITY, Pod
from .._model.quantity import format_quantity
from .._model.raw import epoch
from .._model.selector import Selector
from .._model.spec import PodSpec, parse_spec
from .._model.version import Version, version_in
from .._model.workload import Workload
from .baseline import Damage, NodeBaseline

CONTROL_PLANE_COMPONENTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_PRESSURE_CURES = {
    "DiskPressure": "Free disk space, for instance with crictl rmi --prune.",
    "MemoryPressure": "Find what uses the memory.",
    "PIDPressure": "Find what leaks processes.",
    "NetworkUnavailable": "Check the network plugin's pod on the node.",
}


def about_node(name: str, code: str, message: str, cure: str, severity: str = BLOCKER) -> Finding:
    return Finding(code, severity, "Node", "", name, message, cure, node=name)


def about_pod(cluster: Cluster, pod: Pod, code: str, message: str, severity: str = BLOCKER) -> Finding:
    cure = f"See kubectl -n {pod.namespace} describe pod {pod.name}."
    return Finding(
        code, severity, "Pod", pod.namespace, pod.name, message, cure, cluster.workload_of(pod).key, pod.node
    )


def _control_plane_pods(cluster: Cluster, name: str) -> dict[str, Pod]:
    pods = (pod for pod in cluster.pods_on(name) if pod.static and pod.namespace == "kube-system")
    return {pod.labels["component"]: pod for pod in pods if pod.labels.get("component") in CONTROL_PLANE_COMPONENTS}


def facts_of(cluster: Cluster, node: Node) -> NodeBaseline:
    drivers, static = sorted(cluster.csi_nodes.get(node.name, ())), sorted(_control_plane_pods(cluster, node.name))
    return NodeBaseline(node.boot_id, node.kubelet_version, drivers, static)


def daemon_sets(cluster: Cluster) -> list[Workload]:
    return [
        item for item in cluster.workloads.values() if item.kind == "DaemonSet" and item.template and not item.deleting
    ]


def condition_damage(node: Node) -> Iterator[Damage]:
    name = node.name
    if not node.ready:
        message = f"Node {name} is NotReady: {node.ready_message.rstrip('.') or 'it reports no status'}."
        cure = "Check that the machine is up, then journalctl -u kubelet there."
        yield Damage(about_node(name, "node_not_ready", message, cure), f"node_not_ready on {name}")
    for pressure in node.pressures:
        finding = about_node(name, "node_pressure", f"Node {name} reports {pressure}.", _PRESSURE_CURES[pressure])
        yield Damage(finding, f"{pressure} on {name}")


def runtime_damage(node: Node) -> Iterator[Damage]:
    if node.runtime_version.partition("://")[2].lower() in ("", "unknown"):
        message = f"Node {node.name} does not know its container runtime's version ({node.runtime_version or 'none'})."
        finding = about_node(node.name, "runtime_unknown", message, "Start the runtime, then restart the kubelet.")
        yield Damage(finding, f"runtime_unknown on {node.name}")


@lru_cache(maxsize=256)
def _template_of(daemon_set: Workload) -> PodSpec:
    return parse_spec((daemon_set.template or {})["spec"], daemon_set.namespace, {}, template=True)


def _belongs_on(spec: PodSpec, node: Node) -> bool:
    # A DaemonSet's pods are given tolerations for the taints that follow a node's conditions.
    taints = [taint for taint in node.taints if not taint.key.startswith("node.kubernetes.io/")]
    in_terms = spec.node_terms is None or any(term.matches(node.name, node.labels) for term in spec.node_terms)
    selected = in_terms and spec.node_selector.matches(node.labels) and spec.pinned_node in ("", node.name)
    return selected and not untolerated(taints, spec.tolerations)


def daemon_damage(cluster: Cluster, node: Node, daemons: Sequence[Workload]) -> Iterator[Damage]:
    pods = sorted((pod for pod in cluster.pods_on(node.name) if pod.daemon), key=lambda pod: pod.healthy)
    present = {pod.family: pod for pod in pods}
    for daemon in daemons:
        pod, spec = present.get(daemon.uid), _template_of(daemon)
        if not pod.healthy if pod else _belongs_on(spec, node):
            state = f"its pod {pod.name} is not Ready ({pod.trouble or 'Terminating'})" if pod else "it has no pod"
            telling = f"pod {pod.name}" if pod else f"daemonset {daemon.name}"
            cure = f"See kubectl -n {daemon.namespace} describe {telling}."
            critical = spec.priority_class.startswith("system-") or (pod and pod.spec.priority >= CRITICAL_PRIORITY)
            subject = ("DaemonSet", daemon.namespace, daemon.name, f"{daemon.key} on {node.name}: {state}.")
            finding = Finding(
                "daemonset_not_ready", BLOCKER if critical else WARNING, *subject, cure, daemon.key, node.name
            )
            yield Damage(finding, f"{daemon.key} on {node.name}", pod=pod)


def static_pod_damage(cluster: Cluster, node: Node, expected: Sequence[str]) -> Iterator[Damage]:
    pods = _control_plane_pods(cluster, node.name)
    for component in sorted({*expected, *pods}):
        pod = pods.get(component)
        if pod is None or not pod.healthy:
            state = f"is not Ready ({pod.trouble or 'Terminating'})" if pod else "is missing"
            cure = "Check its manifest in /etc/kubernetes/manifests, and crictl ps -a on the node."
            yield Damage(
                about_node(node.name, "control_plane_pod", f"{component} on {node.name} {state}.", cure), pod=pod
            )


def stuck_pod_damage(cluster: Cluster, node: Node, now: float, patience: float) -> Iterator[Damage]:
    for pod in cluster.pods_on(node.name):
        creating = pod.trouble.startswith("ContainerCreating") and now - epoch(pod.created) >= patience
        if not pod.daemon and (now > epoch(pod.deletion_due) + patience if pod.deletion_due else creating):
            held = f", held by {', '.join(pod.finalizers)}" if pod.finalizers else ""
            state = f"Terminating{held}" if pod.deletion_due else "ContainerCreating"
            finding = about_pod(cluster, pod, "pod_stuck", f"Pod {pod.key} on {node.name} is stuck in {state}.")
            yield Damage(finding, f"pod_stuck {finding.workload} on {node.name}", pod=pod)


def lasting_damage(cluster: Cluster, node: Node, daemons: Sequence[Workload]) -> dict[str, int]:
    """For a baseline: what is wrong with a node now."""
    stuck = stuck_pod_damage(cluster, node, float("inf"), 0)
    found = (*condition_damage(node), *runtime_damage(node), *daemon_damage(cluster, node, daemons), *stuck)
    return {damage.key: damage.level for damage in found}


def return_damage(
    cluster: Cluster, node: Node, before: NodeBaseline | None, version: Version | None, rebooted: bool
) -> Iterator[Damage]:
    """What was expected of the node after its maintenance, and is not so."""
    name = node.name
    if version and version_in(node.kubelet_version) != version:
        unchanged = before is None or before.kubelet_version == node.kubelet_version
        state = f"still {node.kubelet_version}: was the kubelet restarted?" if unchanged else f"{node.kubelet_version}."
        cure = "Check the installed version, then systemctl daemon-reload && systemctl restart kubelet."
        yield Damage(
            about_node(name, "kubelet_version", f"The kubelet on {name} should be {version}, and is {state}", cure)
        )
    if rebooted and (before is None or not before.boot_id):
        message = f"The reboot of {name} cannot be confirmed: its earlier boot ID is not known."
        yield Damage(about_node(name, "not_checked", message, "Pass a baseline, or cordon with safe_drain.", WARNING))
    elif rebooted and before and before.boot_id == node.boot_id:
        message = f"Node {name} should have rebooted, and still reports the boot ID that it had before."
        yield Damage(about_node(name, "node_not_rebooted", message, "Reboot it, and check that the kubelet starts."))
    for driver in before.csi_drivers if before and "CSINode" not in cluster.unread else ():
        if driver not in cluster.csi_nodes.get(name, ()):
            message = f"The CSI driver {driver} has not registered on {name} again."
            yield Damage(about_node(name, "csi_driver_missing", message, "Check the driver's node pod there."))


def required_pod_damage(cluster: Cluster, node: Node, selector: Selector) -> Iterator[Damage]:
    pods = [pod for pod in cluster.pods_on(node.name) if selector.matches(pod.labels) and not pod.finished]
    if not any(pod.healthy for pod in pods):
        state = f"{pods[0].key} is {pods[0].trouble or 'Terminating'}" if pods else "there is none"
        message = f"Node {node.name} needs a Ready pod with {selector}: {state}."
        yield Damage(about_node(node.name, "required_pod", message, "Check that pod's events and logs."))


def free_percent(disks: Sequence[Disk]) -> dict[str, float]:
    return {disk.name: round(100 * disk.available / disk.capacity, 1) for disk in disks}


def disk_damage(name: str, disks: Sequence[Disk], least: float, before: NodeBaseline | None) -> Iterator[Damage]:
    for disk, free in zip(disks, free_percent(disks).values()):
        if free < least:
            earlier = before.free_disk.get(disk.name, 100) if before else 100
            is_old = earlier < least and free >= earlier / 2  # an upgrade takes some room, but not half of the rest
            size = format_quantity("storage", disk.available * 1000)
            message = f"The {disk.name} disk of {name} has {size} free ({free:g}%), and {least:g}% is wanted."
            cure = _PRESSURE_CURES["DiskPressure"]
            yield Damage(about_node(name, "disk_low", message, cure, WARNING if is_old else BLOCKER))
