# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Budgets that someone else will open."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from .._model import ecosystem
from .._model.budget import Budget
from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.workload import WORKLOAD_GROUPS, Workload
from .budgets import BudgetStatus


def opener_of(cluster: Cluster, status: BudgetStatus, pod: Pod, named: Sequence[str]) -> str:
    """Who is expected to open a closed budget once the node is cordoned. Empty if nobody is."""
    budget, workload = status.budget, cluster.workload_of(pod)
    if any(fnmatchcase(name, pattern) for pattern in named for name in (budget.key, budget.name)):
        return "its operator"
    if workload.kind == "Job":
        return f"the running {workload.key}"
    members = [member for member in cluster.members(workload) if not member.finished and not member.deletion_due]
    is_database = _selects_by_role(budget) or workload.kind in ecosystem.DATABASE_OWNER_KINDS
    if is_database and len(members) == 1 and status.healthy <= 1:
        return ""  # it has nowhere to fail over to
    return _named_operator(cluster, budget, pod) or _evident_operator(budget, workload, pod, members)


def _selects_by_role(budget: Budget) -> bool:
    return any(map(budget.selector.uses, ecosystem.DATABASE_ROLE_LABELS))


def _named_operator(cluster: Cluster, budget: Budget, pod: Pod) -> str:
    workload = cluster.workload_of(pod)
    if budget.owner:
        return f"its owner, {budget.owner.kind} {budget.owner.name}"
    if pod.owner and pod.owner.kind not in WORKLOAD_GROUPS:
        return f"the operator of {workload.key}"
    webhooks = cluster.webhooks_for("pods/eviction", pod)
    if webhooks and workload.kind != "Deployment":
        return f"the operator behind the eviction webhook {webhooks[0].name}"
    return ""


def _evident_operator(budget: Budget, workload: Workload, pod: Pod, members: Sequence[Pod]) -> str:
    is_known = (
        _selects_by_role(budget)
        or budget.name.startswith(ecosystem.OPERATOR_BUDGET_PREFIXES)
        or ecosystem.VIRTUAL_MACHINE_LABEL in pod.labels.items()
    )
    # Only an operator labels some members of a StatefulSet and not the others.
    guards_some = workload.kind == "StatefulSet" and not all(budget.selector.matches(m.labels) for m in members)
    return "its operator" if is_known or guards_some else ""
