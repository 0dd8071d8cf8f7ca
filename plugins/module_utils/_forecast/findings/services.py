# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The Services that a drain leaves with no Ready endpoint, although their workloads keep running."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..._model.annotations import EXCLUDE_FROM_BALANCERS
from ..._model.finding import BLOCKER, WARNING, Finding
from ..._model.network import ServicePort
from ..._model.policy import Policy
from ..._scheduler.cluster import SimulatedCluster
from ..move import Move


def service_findings(simulated: SimulatedCluster, moves: Iterable[Move], policy: Policy) -> Iterator[Finding]:
    for move in moves:
        for port in ports_to_report(simulated, move):
            severity, until, remedy = _consequence(simulated, move, port)
            message = f"{port} has no Ready endpoint once {move.pod.name} has left, until {until}."
            namespace, name = port.service.split("/")
            subject = ("Service", namespace, name)
            finding = Finding("service_down", severity, *subject, message, remedy, str(port), move.pod.node)
            yield policy.judge(replace(finding, reason=until), move.pod, name, move.workload.name)


def ports_to_report(simulated: SimulatedCluster, move: Move) -> list[ServicePort]:
    """Leaves out what the workload's own outage tells, and what an operator hands to another pod beforehand."""
    if not move.ports_down or move.opened_by:
        return []
    inside = [] if move.outage else [port for port in move.ports_down if not port.is_from_outside]
    return [port for port in move.ports_down if _is_cut_off(simulated, move, port)] or inside


def _is_cut_off(simulated: SimulatedCluster, move: Move, port: ServicePort) -> bool:
    target = simulated.cluster.nodes.get(move.target)
    return port.is_from_outside and target is not None and not target.is_balanced


def _consequence(simulated: SimulatedCluster, move: Move, port: ServicePort) -> tuple[str, str, str]:
    """Returns the severity, for how long it lasts, and the fix."""
    if _is_cut_off(simulated, move, port):
        until = f"that pod is moved again, since no load balancer sends to {move.target}"
        remedy = (
            f"Make room on a node without the label {EXCLUDE_FROM_BALANCERS}, or set externalTrafficPolicy: Cluster."
        )
        return BLOCKER, until, remedy
    if move.replacement_spec and port not in simulated.ports_of(move.replacement()):
        return WARNING, "another pod has taken over its role", "Choose a quiet time, or switch over beforehand."
    end = f"{move.pod.node} is back" if move.unschedulable else "its new pod is Ready"
    return WARNING, f"{end} ({move.no_handover_reason})", "Choose a quiet time, or put a second pod behind the Service."


def promotion_findings(moves: Iterable[Move], policy: Policy) -> Iterator[Finding]:
    for workload, move in {move.workload: move for move in moves if move.workload.awaits_promotion}.items():
        message = (
            f"{workload.key} runs a new version that is not fully promoted. Its pods are evicted with no hand-over, "
            "which can fail its analysis."
        )
        subject = (workload.kind, workload.namespace, workload.name)
        remedy = "Promote it, or undo it, before the roll."
        yield policy.judge(
            Finding("rollout_unfinished", WARNING, *subject, message, remedy, workload.key, move.pod.node), move.pod
        )
