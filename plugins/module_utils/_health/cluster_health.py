# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether a cluster is fit to lose a node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from .._admission.budgets import budget_status_of
from .._model.annotations import RollRecord
from .._model.cluster import Cluster
from .._model.finding import BLOCKER, WARNING, Finding
from .._model.policy import Policy
from . import node_health
from .baseline import Baseline, judged, recorded_on
from .blame import OF_JOINING_NODES, note_joining_nodes, suspects_of, unrelated_workload
from .cluster_checks import api, ceph, failures, gates, nodes, quorum, services, workloads
from .context import ClusterContext
from .history import History
from .issue import HealthIssue

ClusterCheck = Callable[[ClusterContext], Iterable[HealthIssue]]

# These decide whether a node of the control plane may go, so a roll repeats them under the lock, with its cordon.
QUORUM_CHECKS: list[ClusterCheck] = [
    api.an_api_server_stays,
    quorum.members_healthy,
    quorum.quorum_kept,
    quorum.members_asked,
]
CLUSTER_CHECKS: list[ClusterCheck] = [
    *QUORUM_CHECKS,
    api.api_server_ready,
    api.api_services_available,
    api.webhooks_available,
    nodes.expected_nodes_exist,
    nodes.nodes_healthy,
    workloads.pods_running,
    workloads.workloads_ready,
    workloads.rollouts_succeed,
    workloads.budgets_met,
    services.services_answer,
    services.leaders_are_elected,
    failures.steady_since_the_work,
    failures.no_reboot_since_the_work,
    failures.pods_start_since_the_work,
    ceph.ceph_recovered,
    gates.gates_hold,
]


class Assessment(NamedTuple):
    findings: list[Finding]
    baseline: Baseline  # of the cluster as it is now


def assess(context: ClusterContext, policy: Policy, *, tolerate_existing: bool) -> Assessment:
    issues = [issue for check in CLUSTER_CHECKS for issue in check(context)]
    reference = context.baseline
    if reference is None and tolerate_existing:
        reference = Baseline({issue.key: issue.level for issue in issues})
    today = _baseline_of(context.cluster, issues)
    if context.rolls_back:
        today.damage.update({issue.key: issue.level for issue in issues if issue.key})
    issues = _excuse_joining(context, issues)
    issues = [_excuse_unrelated(context, issue) for issue in _excuse_maintenance(context, issues)]
    unfinished = {name: node.roll for name, node in context.cluster.nodes.items() if node.roll}
    unfinished.update({"": context.record} if context.record else {})
    if unfinished and reference is not None and not context.rolls_back:
        reference, issues = _against_records(reference, issues, unfinished)
    if _resumes_a_drained_node(context):
        issues = [_put_off(issue, reference) for issue in issues]
    findings = list(judged(issues, reference, policy))
    if context.history:
        blocking = (issue for issue, finding in zip(issues, findings) if finding.severity == BLOCKER)
        context.history.suspects = suspects_of(context.cluster, context.history, blocking)
        _note_excused_gates(context.history, issues, reference or Baseline())
    return Assessment(findings, today)


def quorum_findings(context: ClusterContext, policy: Policy) -> list[Finding]:
    issues = (issue for check in QUORUM_CHECKS for issue in check(context))
    return list(judged(_excuse_maintenance(context, issues), None, policy))


def _as_warning(issue: HealthIssue, note: str) -> HealthIssue:
    return HealthIssue(replace(issue.finding, severity=WARNING, message=f"{issue.finding.message} {note}"))


def _excuse_maintenance(context: ClusterContext, issues: Iterable[HealthIssue]) -> Iterator[HealthIssue]:
    """Excuses a node that we have taken out, and the pods that wait for it, until it is returned."""
    cordoned = {name for name, node in context.cluster.nodes.items() if node.is_in_maintenance}
    waiting: Counter[str] = Counter()
    for node in context.cluster.nodes.values():
        waiting.update({key: counts.before - counts.meanwhile for key, counts in node.displaced.items()})
    for issue in issues:
        finding = issue.finding
        if finding.node in context.resuming:
            yield _as_warning(issue, "An earlier run stopped at this node, and this one resumes there.")
        elif issue.key and (finding.node in cordoned or issue.level <= waiting[finding.workload]):
            yield _as_warning(issue, "A node is out for maintenance.")
        else:
            yield issue._replace(level=issue.level - waiting[finding.workload])


def _note_excused_gates(history: History, issues: Iterable[HealthIssue], reference: Baseline) -> None:
    for finding, key, *_ in issues:
        if finding.code == "data_not_synced" and finding.severity == BLOCKER and key and reference.damage.get(key):
            subject = f"{finding.kind} {finding.namespace}/{finding.name}"
            history.excused.setdefault(subject, f"{finding.message} It was so when the roll began.")


def _excuse_joining(context: ClusterContext, issues: list[HealthIssue]) -> list[HealthIssue]:
    if context.history is None:
        return issues
    joining = note_joining_nodes(context.cluster, context.history, context.baseline, issues)
    return [
        _as_warning(issue, "That node is new, and has yet to come up.")
        if issue.key and issue.finding.node in joining and issue.finding.code in OF_JOINING_NODES
        else issue
        for issue in issues
    ]


def _excuse_unrelated(context: ClusterContext, issue: HealthIssue) -> HealthIssue:
    history = context.history
    workload = unrelated_workload(context.cluster, history, issue) if history and issue.key else None
    if history is None or workload is None or (context.follows_a_play and workload.key not in history.not_blamed):
        return issue
    history.not_blamed.setdefault(workload.key, issue.finding.message)
    return _as_warning(issue, "The roll cannot have caused that.")


def _against_records(
    reference: Baseline, issues: Iterable[HealthIssue], unfinished: Mapping[str, RollRecord]
) -> tuple[Baseline, list[HealthIssue]]:
    """Keeps what has gone wrong since a roll took a node as new, however recent the baseline, until it is gone."""
    levels = dict(reference.damage)
    explained = []
    for issue in issues:
        for node, record in unfinished.items():
            before = record.level_before(issue.key)
            if issue.key and before < issue.level <= levels.get(issue.key, 0):
                levels[issue.key] = before
                event = "began" if record.cluster_wide else f"took {node} out"
                message = f"{issue.finding.message} It is new since a roll {event} at {record.since}."
                remedy = f"{issue.finding.remedy} The recover playbook makes later rolls take it as it is."
                issue = issue._replace(finding=replace(issue.finding, message=message, remedy=remedy))
        explained.append(issue)
    return replace(reference, damage=levels), explained


def _resumes_a_drained_node(context: ClusterContext) -> bool:
    """Work on a node that is empty already can make nothing worse, and may be the very fix."""
    cordons = {name: context.cluster.nodes[name].cordon for name in context.resuming}
    drained = {name for name, cordon in cordons.items() if cordon and cordon.phase == "drained"}
    return bool(drained) and drained.issuperset(context.leaving)


def _put_off(issue: HealthIssue, reference: Baseline | None) -> HealthIssue:
    is_new = reference is not None and issue.level > reference.damage.get(issue.key, 0)
    if issue.key and is_new:
        return _as_warning(issue, "It must be gone once the node that is resumed is back.")
    return issue


def _baseline_of(cluster: Cluster, issues: Iterable[HealthIssue]) -> Baseline:
    """Takes a baseline. Nodes that we have cordoned count as they were before, so that a run's harm stays new."""
    baseline = recorded_on(cluster, cluster.nodes)
    ready_before = {key: counts.before for node in cluster.nodes.values() for key, counts in node.displaced.items()}
    short_before = {
        workload.key: (workload.replicas or 0) - ready_before[workload.key]
        for workload in cluster.workloads.values()
        if workload.key in ready_before
    }
    for issue in issues:
        level = min(issue.level, short_before.get(issue.finding.workload, issue.level))
        if issue.key and level > 0 and issue.finding.node not in baseline.nodes:
            baseline.damage[issue.key] = level
    for name, node in sorted(cluster.nodes.items()):
        if name not in baseline.nodes:
            baseline.nodes[name] = node_health.facts_of(cluster, node)
            baseline.damage.update(node_health.existing_issues(cluster, node))
    for budget in cluster.budgets.values():
        if budget.owner:
            status = budget_status_of(cluster, budget)
            if status.allowed(status.healthy):
                baseline.open_budgets.append(budget.key)
    return baseline
