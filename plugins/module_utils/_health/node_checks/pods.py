# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The pods on the node, apart from those of DaemonSets."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.cluster import Cluster
from ..._model.finding import BLOCKER, Finding
from ..._model.pod import Pod
from ..._model.raw import epoch
from ..context import NodeContext
from ..issue import HealthIssue, about_node, about_pod

_API_COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_COMPONENTS = ("etcd", *_API_COMPONENTS)
_SEE_MANIFEST = "Check its manifest in /etc/kubernetes/manifests, and crictl ps -a on the node."
_SLOW_START = 120.0  # in a single look, a pod must have been creating for this long to count as stuck


def control_plane_pods(cluster: Cluster, name: str) -> dict[str, Pod]:
    pods = cluster.pods_on(name, lambda pod: pod.static and pod.namespace == "kube-system")
    return {pod.labels["component"]: pod for pod in pods if pod.labels.get("component") in _COMPONENTS}


def _other_static_pods(cluster: Cluster, name: str) -> dict[str, Pod]:
    """Gives each by namespace/name, without the node's name that the kubelet appends."""
    components = control_plane_pods(cluster, name).values()
    pods = cluster.pods_on(name, lambda pod: pod.static and pod not in components)
    return {pod.key.removesuffix(f"-{name}"): pod for pod in pods}


def static_pods_to_expect(cluster: Cluster, name: str) -> list[str]:
    """Lists the control plane's components, and the other static pods that are Ready. Only those have a slash."""
    ready = (key for key, pod in _other_static_pods(cluster, name).items() if pod.healthy)
    return sorted((*control_plane_pods(cluster, name), *ready))


def _state_of(pod: Pod | None) -> str:
    return f"is not Ready ({pod.not_ready_reason or 'Terminating'})" if pod else "is missing"


def static_pods_ready(context: NodeContext) -> Iterator[HealthIssue]:
    """Finds the static pods beside the control plane's that were Ready before the work, and are not now."""
    node = context.node.name
    expected = [key for key in context.before.static_pods if "/" in key] if context.before else []
    pods = _other_static_pods(context.cluster, node) if expected else {}
    for key in expected:
        pod = pods.get(key)
        if pod is None or not pod.healthy:
            namespace, _, name = key.partition("/")
            message = f"The static pod {key} on {node} was Ready before the work, and {_state_of(pod)}."
            finding = Finding("static_pod", BLOCKER, "Pod", namespace, name, message, _SEE_MANIFEST, node=node)
            yield HealthIssue(finding, f"static pod {key} on {node}", pod=pod)


def control_plane_pods_ready(context: NodeContext) -> Iterator[HealthIssue]:
    cluster, node = context.cluster, context.node
    pods = control_plane_pods(cluster, node.name)
    expected = set(context.before.static_pods if context.before else ()).intersection(_COMPONENTS)
    if node.control_plane:
        # Where the control plane shows as pods, every control-plane node has all but etcd.
        expected.update(component for component in _API_COMPONENTS if cluster.static_pods(component))
    for component in sorted({*expected, *pods}):
        pod = pods.get(component)
        if pod is None or not pod.healthy:
            message = f"{component} on {node.name} {_state_of(pod)}."
            yield HealthIssue(about_node(node.name, "control_plane_pod", message, _SEE_MANIFEST), pod=pod)


def no_stuck_pods(context: NodeContext) -> Iterator[HealthIssue]:
    name = context.node.name
    cutoff = context.now if context.can_wait else context.now - _SLOW_START
    for pod in context.cluster.pods_on(name, lambda pod: not pod.healthy and not pod.daemon):
        if state := _stuck_state(pod, cutoff):
            finding = about_pod(context.cluster, pod, "pod_stuck", f"Pod {pod.key} on {name} is stuck in {state}.")
            yield HealthIssue(finding, f"pod_stuck {finding.workload} on {name}", pod=pod)


def _stuck_state(pod: Pod, cutoff: float) -> str:
    if pod.deletion_due:
        held = f", held by {', '.join(pod.finalizers)}" if pod.finalizers else ""
        return f"Terminating{held}" if epoch(pod.deletion_due) < cutoff else ""
    if pod.not_ready_reason.startswith("ContainerCreating") and epoch(pod.created) <= cutoff:
        return "ContainerCreating"
    return ""


def required_pods_ready(context: NodeContext) -> Iterator[HealthIssue]:
    name = context.node.name
    for selector in context.expected.required_pods:
        pods = [pod for pod in context.cluster.pods_on(name) if selector.matches(pod.labels) and not pod.finished]
        if not any(pod.healthy for pod in pods):
            state = f"{pods[0].key} is {pods[0].not_ready_reason or 'Terminating'}" if pods else "there is none"
            message = f"Node {name} needs a Ready pod with {selector}: {state}."
            yield HealthIssue(about_node(name, "required_pod", message, "Check that pod's events and logs."))
