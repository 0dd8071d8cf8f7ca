# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Pods, workloads and PodDisruptionBudgets are at full strength."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ..._admission.budgets import budget_status_of
from ..._model.finding import WARNING, Finding
from ..._model.pod import CRITICAL_PRIORITY, Pod
from ..._model.replica_set_owners import REPLICA_SET_OWNERS
from ..._model.workload import Workload
from ..context import ClusterContext
from ..issue import HealthIssue, about_pod
from ..starting import is_failing

_SCALED_KINDS = (*REPLICA_SET_OWNERS, "StatefulSet", "ReplicaSet", "ReplicationController")


def pods_running(context: ClusterContext) -> Iterator[HealthIssue]:
    cluster = context.cluster
    found = [(pod, finding) for pod in cluster.pods.values() if (finding := _pod_finding(context, pod))]
    counts = Counter(finding.workload for _, finding in found)
    for pod, finding in found:
        # A queue of Jobs comes and goes by itself.
        key = "" if pod.spec.runs_to_completion else f"pods of {finding.workload}"
        yield HealthIssue(finding, key, counts[finding.workload], pod)


def _pod_finding(context: ClusterContext, pod: Pod) -> Finding | None:
    if pod.ready or pod.finished or pod.deletion_due:
        return None
    if pod.static or (pod.daemon and pod.node):  # the node's own checks see to these
        return None
    cluster, reason = context.cluster, context.pending_pods.reason(pod)
    if pod.spec.priority >= CRITICAL_PRIORITY and not pod.spec.runs_to_completion:
        finding = about_pod(cluster, pod, "critical_pod", f"Critical pod {pod.key} is down: {reason}.")
    elif pod.phase == "Pending":
        finding = about_pod(cluster, pod, "pod_pending", f"Pod {pod.key} is Pending: {reason}.", WARNING)
    else:
        return None
    fit_error = context.pending_pods.explain(pod)
    return replace(finding, remedy=fit_error.remedy) if fit_error else finding


def workloads_ready(context: ClusterContext) -> Iterator[HealthIssue]:
    cluster = context.cluster
    for workload in filter(keeps_a_count, cluster.workloads.values()):
        ready, wanted = cluster.ready_count(workload), workload.replicas or 0
        if ready >= wanted:
            continue
        pod = next((pod for pod in cluster.members(workload) if not pod.ready and not pod.finished), None)
        example = f" ({pod.name}: {context.pending_pods.reason(pod)})" if pod else ""
        message = f"{workload.key} has {ready} of {wanted} pods Ready{example}."
        remedy = f"See kubectl -n {workload.namespace} describe {workload.kind.lower()} {workload.name}."
        subject = (workload.kind, workload.namespace, workload.name)
        finding = Finding("workload_degraded", WARNING, *subject, message, remedy, workload.key)
        yield HealthIssue(finding, workload.key, wanted - ready, pod)


def rollouts_succeed(context: ClusterContext) -> Iterator[HealthIssue]:
    """Finds the failing pods of the roll's own rollouts, which leave no pod missing where the old ones stay."""
    cluster = context.cluster
    for workload in filter(keeps_a_count, cluster.workloads.values()):
        if workload.key not in context.our_rollouts or context.was_known(workload.key):
            continue
        for pod in filter(is_failing, cluster.members(workload)):
            message = (
                f"{workload.key} got a new template during the work, and {pod.name} fails: {pod.not_ready_reason}."
            )
            yield HealthIssue(about_pod(cluster, pod, "rollout_failed", message), f"rollout of {workload.key}", pod=pod)


def keeps_a_count(workload: Workload) -> bool:
    is_part_of_a_deployment = workload.kind == "ReplicaSet" and workload.owner is not None
    return workload.kind in _SCALED_KINDS and not workload.deleting and not is_part_of_a_deployment


def budgets_met(context: ClusterContext) -> Iterator[HealthIssue]:
    were_open = set(context.baseline.open_budgets if context.baseline else ())
    were_open.update(context.record.open_budgets if context.record else ())
    for node in context.cluster.nodes.values():
        were_open.update(node.roll.open_budgets if node.roll else ())
    for budget in context.cluster.budgets.values():
        status = budget_status_of(context.cluster, budget)
        short = status.desired - status.healthy if status.expected else 0
        # An operator closes its budget for as long as its data is being rebuilt.
        has_closed = budget.key in were_open and not status.allowed(status.healthy)
        if short > 0 or has_closed:
            message = f"PDB {budget.key} has too few Ready pods: {status}."
            subject = ("PodDisruptionBudget", budget.namespace, budget.name)
            finding = Finding("budget_degraded", WARNING, *subject, message, "Bring its pods back to Ready.")
            pods = context.cluster.index.select(budget.namespace, budget.selector)
            unready = [pod for pod in pods if not pod.ready and not pod.finished]
            is_one_workload = short > 0 and len({context.cluster.workload_of(pod) for pod in pods}) == 1
            pod = unready[0] if unready and is_one_workload else None
            yield HealthIssue(finding, f"budget {budget.key}", max(1, short), pod)
