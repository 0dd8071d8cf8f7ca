"""What the disruption budgets would do to a drain."""

from __future__ import annotations

from dataclasses import replace

from .._drain import relaxing
from .._forecast.findings.budgets import BudgetVerdict, verdicts_of
from .._forecast.forecast import forecast
from .._health.notices import standing_findings
from .._kube.api import Api
from .._kube.kinds import FOR_FORECAST
from .._kube.reader import Reader
from .._model.budget import Budget
from .._model.errors import UserError
from .._model.finding import BUDGET_CODES, blockers
from .._model.policy import Policy, parse_policy
from .._model.raw import Json
from .._model.text import listed
from .operation import (
    CONNECTION,
    NODES,
    POLICY,
    READ_ONLY,
    Call,
    Operation,
    node_names,
    read_cluster,
    result_of,
    source_of,
    tagger_for,
)


def _described(item: BudgetVerdict) -> Json:
    sums = item.sums
    return {
        "namespace": sums.budget.namespace,
        "name": sums.budget.name,
        "verdict": item.verdict,
        "min_available": sums.budget.min_available,
        "max_unavailable": sums.budget.max_unavailable,
        "expected_pods": sums.expected,
        "desired_healthy": sums.desired,
        "current_healthy": sums.healthy,
        "disruptions_allowed": sums.allowed(sums.healthy),
        "arithmetic": str(sums),
        "pods": sorted(move.pod.name for move in item.moves),
    }


def _diff(changes: dict[str, tuple[str, str]]) -> Json:
    before, after = ("".join(f"{key}: {pair[side]}\n" for key, pair in changes.items()) for side in (0, 1))
    return {"before": before, "after": after}


def _to_relax(verdicts: list[BudgetVerdict], policy: Policy) -> list[Budget]:
    return [
        item.sums.budget
        for item in verdicts
        if (item.verdict in ("never", "waits") or item.sums.budget.relaxed)
        and any(policy.allowing("budget_blocks", m.pod, item.sums.budget.name, m.workload.name) for m in item.moves)
    ]


def _restore(call: Call, api: Api) -> Json:
    nodes = node_names(call.params, required=False) or None
    cluster = Reader(api).read(("Node", "PodDisruptionBudget"))
    marks = {budget: budget.relaxed for budget in cluster.budgets.values() if budget.relaxed}
    cluster.require_nodes(set(nodes or ()) - {name for mark in marks.values() for name in mark.nodes})
    marks = {budget: mark for budget, mark in marks.items() if nodes is None or set(nodes) & set(mark.nodes)}
    findings = [relaxing.changed_since(budget) for budget in marks if not relaxing.is_open(budget)]
    changes = {
        budget.key: (budget.rule, relaxing.original_rule(mark))
        for budget, mark in marks.items()
        if relaxing.is_open(budget) and set(mark.nodes) <= set(nodes or mark.nodes)
    }
    for budget in () if call.check_mode else marks:
        relaxing.restore(api, budget, nodes)
    result = result_of(findings, "Restored budgets", call.params["fail_on"], budgets=[], restored=sorted(changes))
    return {**result, "changed": bool(marks), **({"diff": _diff(changes)} if call.diff_mode else {})}


def run(call: Call) -> Json:
    state, policy = call.params["state"], parse_policy(call.params)
    if state != "checked" and call.params["snapshot"]:
        raise UserError(f"state={state} changes the cluster, so it cannot work from a snapshot.")
    policy = replace(policy, hands_over=state != "relaxed")  # the drain tool that follows cannot
    with source_of(call) as api:
        if api and state == "restored":
            return _restore(call, api)
        nodes = node_names(call.params)
        cluster = read_cluster(call, api, FOR_FORECAST, tagger_for(call, policy, nodes))
        outlook = forecast(cluster, nodes, policy)
        verdicts = verdicts_of(outlook.world, outlook.moves)
        findings = [finding for finding in outlook.findings if finding.code in BUDGET_CODES]
        named = _to_relax(verdicts, policy) if state == "relaxed" else []
        if not any(budget.relaxed for budget in named):  # a rule whose budget is open already has done its work
            findings += policy.unused_rules(findings, BUDGET_CODES, nodes)
        findings += standing_findings(cluster, policy)
        subject = f"Budgets on {listed(nodes)}"
        result = result_of(findings, subject, call.params["fail_on"], budgets=list(map(_described, verdicts)))
        if api is None or state == "checked" or result["failed"] or blockers(findings):
            return result
        pending = [b for b in named if not (b.relaxed and relaxing.is_open(b) and set(nodes) <= set(b.relaxed.nodes))]
        for budget in () if call.check_mode else pending:
            relaxing.relax(api, budget, nodes)
    diff = (
        {"diff": _diff({budget.key: (budget.rule, "minAvailable: 0") for budget in pending})} if call.diff_mode else {}
    )
    return {**result, "changed": bool(pending), "relaxed": [budget.key for budget in named], **diff}


_STATE = {"type": "str", "choices": ["checked", "relaxed", "restored"], "default": "checked"}
OPERATION = Operation({**CONNECTION, **READ_ONLY, **POLICY, "node": NODES, "state": _STATE}, run)
