# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a simulated drain means for each budget."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..._admission.budgets import BudgetStatus
from ..._model.budget import Budget
from ..._model.ecosystem import NODE_BOUND_OWNER_KINDS
from ..._model.finding import BLOCKER, INFO, WARNING, Finding
from ..._model.policy import Policy, accepted
from ..._model.text import listed
from ..._scheduler.cluster import SimulatedCluster
from ..move import HAND_OVER, STAY, Move
from ..simulation import cached_status_of


class BudgetVerdict(NamedTuple):
    status: BudgetStatus
    verdict: str
    moves: list[Move]


def verdicts_of(simulated: SimulatedCluster, moves: list[Move]) -> list[BudgetVerdict]:
    guarded: dict[Budget, list[Move]] = {}
    for move in moves:
        if move.method == STAY:
            continue
        for budget in move.budgets:
            guarded.setdefault(budget, []).append(move)
    verdicts = (_verdict(cached_status_of(simulated, budget), members) for budget, members in guarded.items())
    return sorted(verdicts, key=lambda verdict: verdict.status.budget.key)


def _verdict(status: BudgetStatus, moves: list[Move]) -> BudgetVerdict:
    if any(move.blocked or len(move.budgets) > 1 for move in moves):
        verdict = "never"
    elif any(move.opened_by or status.lags_for(move.pod) for move in moves):
        verdict = "waits"
    elif any(move.method == HAND_OVER and not move.is_optional for move in moves):
        verdict = "by_handover"
    else:
        verdict = "passes" if sum(move.pod.ready for move in moves) <= status.allowed(status.healthy) else "in_steps"
    return BudgetVerdict(status, verdict, moves)


def budget_findings(simulated: SimulatedCluster, moves: list[Move], policy: Policy) -> Iterator[Finding]:
    """Yields the budgets' findings. One finding stands for all the pods of a workload that a budget treats alike."""
    groups: dict[Finding, list[Move]] = {}
    unschedulable = {budget for move in moves if move.unschedulable and move.pod.ready for budget in move.budgets}
    for move in moves:
        if move.budgets and move.method != STAY:
            finding = _finding(simulated, move, policy, unschedulable)
            if finding:
                groups.setdefault(finding, []).append(move)
    for finding, members in groups.items():
        pods = listed(sorted(move.pod.name for move in members), most=3)
        yield replace(finding, message=finding.message.replace("<pods>", pods))


def _finding(simulated: SimulatedCluster, move: Move, policy: Policy, unschedulable: set[Budget]) -> Finding | None:
    budget = move.budgets[0]
    status = cached_status_of(simulated, budget)
    if not (
        move.blocked or move.opened_by or move.permitting_rules or len(move.budgets) > 1 or status.lags_for(move.pod)
    ):
        return None

    def about(code: str, severity: str, message: str, remedy: str) -> Finding:
        subject = ("PodDisruptionBudget", budget.namespace, budget.name)
        finding = Finding(code, severity, *subject, message, remedy, move.workload.key, move.pod.node)
        return policy.judge(finding, move.pod, *(item.name for item in move.budgets), move.workload.name)

    if len(move.budgets) > 1:
        names = " and ".join(item.name for item in move.budgets)
        message = f"The PDBs {names} both select <pods>. The API server refuses to evict a pod that has two."
        return about("budget_overlap", BLOCKER, message, "Narrow the selectors until each pod has one PDB.")
    if move.permitting_rules:
        message = f"PDB {budget.key}: {status}. As allowed, a hand-over moves <pods>."
        return accepted(about("budget_blocks", BLOCKER, message, ""), move.permitting_rules)
    if move.opened_by:
        message = f"PDB {budget.key} blocks <pods>: {status}. It is expected to open through {move.opened_by}."
        remedy = "The drain cordons, keeps trying until its timeout, then undoes. The cordon may set off a failover."
        is_routine = move.workload.kind in NODE_BOUND_OWNER_KINDS  # it happens on every node, in every drain
        finding = about("budget_waits", INFO if is_routine else WARNING, message, remedy)
        return accepted(finding, policy.allowing("budget_blocks", move.pod, budget.name, move.workload.name))
    if not move.blocked:
        names = listed(status.stale_disrupted_pods)
        message = f"PDB {budget.key} blocks <pods> for up to two minutes: it still counts {names} as evicted."
        remedy = "None is needed: a pod of that name was evicted just now, and the drain keeps trying."
        return about("budget_waits", WARNING, message, remedy)
    message = f"PodDisruptionBudget {budget.key} never allows the eviction of <pods>: {status}."
    if not move.pod.ready:
        message += " The pod is not Ready, and the PDB protects such pods too while too few are Ready."
        remedy = "Set unhealthyPodEvictionPolicy: AlwaysAllow on the PDB, or fix the workload."
    elif budget in unschedulable and status.allowed(status.healthy):
        message += " That is used up by pods whose replacements cannot be scheduled, so it never allows more."
        remedy = "Make room for the replacements, or drain fewer nodes at once."
    else:
        remedy = _remedy(status)
    if budget.owner:
        remedy += (
            f" Make that change in its owner, {budget.owner.kind} {budget.owner.name}."
            f" If its operator opens it after a cordon, add {budget.key} to safeupgrade_operator_budgets."
        )
    if move.no_handover_reason:
        message += f" No hand-over: {move.no_handover_reason}."
    return about("budget_blocks", BLOCKER, message, remedy)


def _remedy(status: BudgetStatus) -> str:
    if status.uncounted_pods:
        touch = f"kubectl -n {status.budget.namespace} annotate --overwrite pdb {status.budget.name} recount=$RANDOM"
        return f"Narrow the selectors until each pod has one PDB. For now, any edit has it recounted: {touch}."
    if status.failure or not status.expected:
        return "Give the PDB an integer minAvailable that leaves room, or narrow its selector."
    if status.allowed(status.expected):
        return f"Bring the workload back to its {status.expected} Ready pods."
    replicas = status.replicas_that_open()
    if replicas is None:
        return "Set maxUnavailable: 1 on the PDB: no number of replicas opens it as it is."
    return f"Run {replicas} replicas (minReplicas, where an HPA sets them), or set maxUnavailable: 1 on the PDB."
