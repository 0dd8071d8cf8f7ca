# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Each port of each Service has a Ready endpoint. A workload with no Ready pod at all is another check's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._model.endpoints import is_endpoint, pods_behind, ports_of_service
from ..._model.finding import INFO, WARNING, Finding
from ..._model.network import ServicePort
from ..context import ClusterContext
from ..issue import HealthIssue


def services_answer(context: ClusterContext) -> Iterator[HealthIssue]:
    cluster = context.cluster
    for port in (port for service in cluster.services.values() for port in ports_of_service(cluster, service)):
        pods = [pod for pod in pods_behind(cluster, port) if not (pod.finished or pod.deletion_due or pod.runs_once)]
        if not pods or any(is_endpoint(cluster, pod, port) for pod in pods):
            continue
        workload, ready = cluster.workload_of(pods[0]), [pod for pod in pods if pod.ready]
        # A cordoned node has left the load balancers on purpose.
        if ready and not any(cluster.nodes[pod.node].unschedulable for pod in ready):
            # Some balancers ignore the label, so this is only a problem where it is new.
            reason = f"no load balancer sends to {ready[0].node}, where {ready[0].name} runs"
            yield HealthIssue(replace(_finding(port, reason, ""), severity=INFO), str(port))
        elif not ready and cluster.ready_count(workload):
            reason = f"{pods[0].name} is not Ready"
            yield HealthIssue(_finding(port, reason, workload.key), str(port), pod=pods[0])


def leaders_are_elected(context: ClusterContext) -> Iterator[HealthIssue]:
    """Finds a Service that led to a leader when the roll began, and selects no pod now."""
    cluster = context.cluster
    led = context.history.leader_services if context.history else {}
    running = {workload.key for workload in map(cluster.workload_of, cluster.pods.values())} if led else set()
    for key, workload in led.items():
        port = ServicePort(key)
        if key in cluster.services and workload in running and not any(pods_behind(cluster, port)):
            yield HealthIssue(_finding(port, f"no pod of {workload} has taken over as its leader", workload), str(port))


def _finding(port: ServicePort, reason: str, workload: str) -> Finding:
    namespace, name = port.service.split("/")
    message, remedy = f"{port} has no Ready endpoint: {reason}.", f"See kubectl -n {namespace} describe service {name}."
    return Finding("service_down", WARNING, "Service", namespace, name, message, remedy, workload)
