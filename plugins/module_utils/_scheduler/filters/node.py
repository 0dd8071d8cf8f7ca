# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The scheduler's filters that look at one node alone."""

from __future__ import annotations

from ..._model.constraints import untolerated
from ..._model.pod import Pod
from ..._model.quantity import format_quantity
from ..._model.spec import HostPort, PodSpec
from ..cluster import NodeInfo, SimulatedCluster
from ..reason import Check, Reason, Reasons

_SIDECAR_PORTS_COUNT_FROM = 34


def node_unschedulable(_simulated: SimulatedCluster, _pod: Pod) -> Check:
    def check(node_info: NodeInfo) -> Reasons:
        return (Reason("node(s) were unschedulable", "", ""),) if node_info.cordoned else ()

    return check


def taint_toleration(_simulated: SimulatedCluster, pod: Pod) -> Check:
    def check(node_info: NodeInfo) -> Reasons:
        node = node_info.node
        taint = node.condition_taint or untolerated(node.taints, pod.spec.tolerations)
        if taint is None:
            return ()
        text = f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}"
        if node.condition_taint is None:
            return (Reason(text, "", f"tolerate or remove the taint {taint.key}"),)
        state = f"under {', '.join(node.pressures)}" if node.ready else "NotReady"
        return (Reason(text, f"{node_info.name} is {state}", "repair the unhealthy nodes"),)

    return check


def node_affinity(simulated: SimulatedCluster, pod: Pod) -> Check:
    spec = pod.spec
    asked = (spec.pinned_node, str(spec.node_selector), " or ".join(map(str, spec.node_terms or ())))
    detail = "it asks for " + " and ".join(filter(None, asked))
    refusal = (Reason("node(s) didn't match Pod's node affinity/selector", detail, "label another node to match"),)
    eligible = simulated.eligible(spec)
    return lambda node_info: () if node_info.name in eligible else refusal


def _ports(spec: PodSpec, minor: int) -> list[HostPort]:
    roles = ("main", "sidecar") if minor >= _SIDECAR_PORTS_COUNT_FROM else ("main",)
    return [port for container in spec.containers if container.role in roles for port in container.ports]


def node_ports(simulated: SimulatedCluster, pod: Pod) -> Check | None:
    if not pod.spec.has_ports:
        return None
    wanted = _ports(pod.spec, simulated.cluster.minor)

    def check(node_info: NodeInfo) -> Reasons:
        for resident in node_info.pods:
            if not resident.spec.has_ports:
                continue
            for held in _ports(resident.spec, simulated.cluster.minor):
                if any(held.clashes(port) for port in wanted):
                    text = "node(s) didn't have free ports for the requested pod ports"
                    detail = f"{resident.key} holds port {held.port} on {node_info.name}"
                    sibling = simulated.cluster.workload_of(resident) is simulated.cluster.workload_of(pod)
                    return (Reason(text, detail, f"free host port {held.port}", sibling),)
        return ()

    return check


def node_resources_fit(_simulated: SimulatedCluster, pod: Pod) -> Check:
    return lambda node_info: _shortfalls(node_info, pod)


def has_room(node_info: NodeInfo, pod: Pod) -> bool:
    """Says whether the pod's requests fit on the node. This is the fast path of `node_resources_fit`."""
    room, used = node_info.node.allocatable, node_info.used
    for name, amount in pod.usage.items():
        if amount > room.get(name, 0) - used.get(name, 0):
            return False
    return (len(node_info.pods) + 1) * 1000 <= room.get("pods", 0)


def _shortfalls(node_info: NodeInfo, pod: Pod) -> Reasons:
    reasons = []
    slots = node_info.node.allocatable.get("pods", 0) // 1000
    if len(node_info.pods) >= slots:
        detail = f"{node_info.name} runs {len(node_info.pods)} of {slots} pods"
        reasons.append(Reason("Too many pods", detail, "raise the kubelet's maxPods or move pods off the full nodes"))
    for name, amount in sorted(pod.usage.items()):
        free = max(0, node_info.node.allocatable.get(name, 0) - node_info.used.get(name, 0))
        if amount > free:
            needed, left, short = (format_quantity(name, number) for number in (amount, free, amount - free))
            detail = f"it needs {needed} {name} and {node_info.name} has {left} free, {short} short"
            reasons.append(Reason(f"Insufficient {name}", detail, f"free {name} or lower the request"))
    return tuple(reasons)
