# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Budgets that someone else will open."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from .._model import ecosystem
from .._model.admission import Webhook
from .._model.budget import Budget
from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.workload import Workload
from .budgets import BudgetStatus


def opener_of(cluster: Cluster, status: BudgetStatus, pod: Pod, named: Sequence[str]) -> str:
    """Returns who is expected to open a closed budget once the node is cordoned, or "" if nobody is."""
    budget, workload = status.budget, cluster.workload_of(pod)
    if any(fnmatchcase(name, pattern) for pattern in named for name in (budget.key, budget.name)):
        return "its operator"
    if pod.runs_once:
        return f"the running {workload.key}"
    members = [member for member in cluster.members(workload) if not member.finished and not member.deletion_due]
    is_database = _selects_by_role(budget) or workload.kind in ecosystem.DATABASE_OWNER_KINDS
    if is_database and len(members) == 1 and status.healthy <= 1:
        return ""  # it has nowhere to fail over to
    if _guards_a_sole_role(cluster, budget):
        return ""
    return _named_operator(cluster, budget, pod) or _evident_operator(budget, workload, pod, members)


def _selects_by_role(budget: Budget) -> bool:
    return any(map(budget.selector.uses, ecosystem.DATABASE_ROLE_LABELS))


def _guards_a_sole_role(cluster: Cluster, budget: Budget) -> bool:
    pods = [pod for pod in cluster.index.namespaces.get(budget.namespace, ()) if budget.selector.matches(pod.labels)]
    return any(sum(pod.labels.get(role) == "true" for pod in pods) == 1 for role in ecosystem.SOLE_ROLE_LABELS)


def _is_aimed(webhook: Webhook) -> bool:
    """Says whether the webhook picks its pods by label.

    One that takes every eviction, or chooses by an expression, may well have no interest in this pod.
    """
    requirements = (*webhook.namespaces.requirements, *webhook.objects.requirements)
    return not webhook.conditional and any(item.operator in ("In", "Exists") for item in requirements)


def _named_operator(cluster: Cluster, budget: Budget, pod: Pod) -> str:
    workload = cluster.workload_of(pod)
    if budget.owner and budget.owner.kind in ecosystem.OPENING_OWNER_KINDS:
        return f"its owner, {budget.owner.kind} {budget.owner.name}"
    if budget.owner and budget.asks_first and cluster.ready_count(workload) > 1:  # its owner has shut it on purpose
        return f"its owner, {budget.owner.kind} {budget.owner.name}"
    if pod.owner and pod.owner.kind in ecosystem.OPENING_OWNER_KINDS:
        return f"the operator of {workload.key}"
    webhooks = list(filter(_is_aimed, cluster.webhooks_for("pods/eviction", pod)))
    if webhooks and workload.kind != "Deployment":
        return f"the operator behind the eviction webhook {webhooks[0].name}"
    return ""


def _evident_operator(budget: Budget, workload: Workload, pod: Pod, members: Sequence[Pod]) -> str:
    is_known = (
        _selects_by_role(budget)
        or budget.name.startswith(ecosystem.OPERATOR_BUDGET_PREFIXES)
        or pod.runs_a_virtual_machine
    )
    # Only an operator labels some members of a StatefulSet and not the others.
    guards_some = workload.kind == "StatefulSet" and not all(budget.selector.matches(m.labels) for m in members)
    return "its operator" if is_known or guards_some else ""
