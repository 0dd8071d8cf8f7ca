"""What a simulated drain means for each budget."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..._admission.budgets import Arithmetic
from ..._model.budget import Budget
from ..._model.finding import BLOCKER, WARNING, Finding
from ..._model.policy import Policy, accepted
from ..._model.text import listed
from ..._scheduler.cluster import World
from ..move import HAND_OVER, STAY, Move
from ..simulation import sums_of


class BudgetVerdict(NamedTuple):
    sums: Arithmetic
    verdict: str
    moves: list[Move]


def verdicts_of(world: World, moves: list[Move]) -> list[BudgetVerdict]:
    guarded: dict[Budget, list[Move]] = {}
    for move in moves:
        if move.method == STAY:
            continue
        for budget in move.budgets:
            guarded.setdefault(budget, []).append(move)
    verdicts = (_verdict(sums_of(world, budget), members) for budget, members in guarded.items())
    return sorted(verdicts, key=lambda verdict: verdict.sums.budget.key)


def _verdict(sums: Arithmetic, moves: list[Move]) -> BudgetVerdict:
    if any(move.blocked or len(move.budgets) > 1 for move in moves):
        verdict = "never"
    elif any(move.holder or sums.lags_for(move.pod) for move in moves):
        verdict = "waits"
    elif any(move.method == HAND_OVER for move in moves):
        verdict = "by_handover"
    else:
        verdict = "passes" if sum(move.pod.ready for move in moves) <= sums.allowed(sums.healthy) else "in_steps"
    return BudgetVerdict(sums, verdict, moves)


def budget_findings(world: World, moves: list[Move], policy: Policy) -> Iterator[Finding]:
    """One finding stands for all the pods of a workload that a budget treats alike."""
    groups: dict[Finding, list[Move]] = {}
    stranded = {budget for move in moves if move.stranded and move.pod.ready for budget in move.budgets}
    for move in moves:
        if move.budgets and move.method != STAY:
            finding = _finding(world, move, policy, stranded)
            if finding:
                groups.setdefault(finding, []).append(move)
    for finding, members in groups.items():
        pods = listed(sorted(move.pod.name for move in members), most=3)
        yield replace(finding, message=finding.message.replace("<pods>", pods))


def _finding(world: World, move: Move, policy: Policy, stranded: set[Budget]) -> Finding | None:
    budget = move.budgets[0]
    sums = sums_of(world, budget)
    if not (move.blocked or move.holder or move.consent or len(move.budgets) > 1 or sums.lags_for(move.pod)):
        return None

    def about(code: str, severity: str, message: str, cure: str) -> Finding:
        subject = ("PodDisruptionBudget", budget.namespace, budget.name)
        finding = Finding(code, severity, *subject, message, cure, move.workload.key, move.pod.node)
        return policy.judge(finding, move.pod, *(item.name for item in move.budgets), move.workload.name)

    if len(move.budgets) > 1:
        names = " and ".join(item.name for item in move.budgets)
        message = f"The budgets {names} both select <pods>. The API server refuses to evict a pod that has two."
        return about("budget_overlap", BLOCKER, message, "Narrow the selectors until each pod has one budget.")
    if move.consent:
        message = f"Budget {budget.key}: {sums}. As allowed, a hand-over moves <pods>."
        return accepted(about("budget_blocks", BLOCKER, message, ""), move.consent)
    if move.holder:
        message = f"Budget {budget.key} holds <pods>: {sums}. It is expected to open through {move.holder}."
        cure = "The drain cordons, keeps trying until its timeout, then undoes. The cordon may set off a failover."
        finding = about("budget_waits", WARNING, message, cure)
        return accepted(finding, policy.allowing("budget_blocks", move.pod, budget.name, move.workload.name))
    if not move.blocked:
        names = listed(sums.miscounted)
        message = f"Budget {budget.key} holds <pods> for up to two minutes: it still counts {names} as evicted."
        cure = "None is needed: a pod of that name was evicted just now, and the drain keeps trying."
        return about("budget_waits", WARNING, message, cure)
    message = f"Budget {budget.key} never lets <pods> go: {sums}."
    if not move.pod.ready:
        message += " The pod is not Ready, and the budget guards such pods too while it is short."
        cure = "Set unhealthyPodEvictionPolicy: AlwaysAllow on the budget, or mend the workload."
    elif budget in stranded and sums.allowed(sums.healthy):
        message += " That is spent on pods whose replacements cannot be placed, so it does not refill."
        cure = "Make room for the replacements, or drain fewer nodes at once."
    else:
        cure = _cure(sums)
    if move.obstacle:
        message += f" No hand-over: {move.obstacle}."
    return about("budget_blocks", BLOCKER, message, cure)


def _cure(sums: Arithmetic) -> str:
    if sums.overlooked:
        touch = f"kubectl -n {sums.budget.namespace} annotate --overwrite pdb {sums.budget.name} recount=$RANDOM"
        return f"Narrow the selectors until each pod has one budget. For now, any edit has it recounted: {touch}."
    if sums.failure or not sums.expected:
        return "Give the budget an integer minAvailable that leaves room, or narrow its selector."
    if sums.allowed(sums.expected):
        return f"Bring the workload back to its {sums.expected} Ready pods."
    replicas = sums.replicas_that_open()
    if replicas is None:
        return "Set maxUnavailable: 1 on the budget: no number of replicas opens it as it is."
    return f"Run {replicas} replicas (minReplicas, where an HPA sets them), or set maxUnavailable: 1 on the budget."
