# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Relaxes budgets for people who keep another drain tool, and puts them back."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from .._kube.api import Api
from .._kube.kinds import path_of
from .._model.annotations import Relaxed, annotate
from .._model.budget import Budget, parse_budget
from .._model.finding import WARNING, Finding
from .._model.raw import Json

# An integer minAvailable is the one form that needs no owner with a replica count.
OPEN: Json = {"minAvailable": 0, "maxUnavailable": None, "unhealthyPodEvictionPolicy": "AlwaysAllow"}


def _limits(raw: Json) -> Json:
    return {name: raw["spec"].get(name) for name in OPEN}


def is_open(budget: Budget) -> bool:
    return budget.min_available == 0 and budget.always_allows_unready


def relax(api: Api, budget: Budget, nodes: Collection[str]) -> None:
    def change(raw: Json) -> Json:
        mark = parse_budget(raw).relaxed
        if mark is None or _limits(raw) != OPEN:  # someone's later edit is the original now
            mark = Relaxed(_limits(raw), [])
        mark = replace(mark, nodes=sorted({*mark.nodes, *nodes}))
        return {"metadata": {"annotations": annotate(mark)}, "spec": OPEN}

    api.update(path_of("PodDisruptionBudget", budget.namespace, budget.name), change)


def restore(api: Api, budget: Budget, nodes: Collection[str] | None) -> None:
    """Restores a relaxed budget, unless other nodes still need it relaxed."""

    def change(raw: Json) -> Json | None:
        mark = parse_budget(raw).relaxed
        if mark is None:
            return None
        remaining = [name for name in mark.nodes if nodes is not None and name not in nodes]
        if _limits(raw) != OPEN:
            return {"metadata": {"annotations": annotate(remove=(Relaxed,))}}
        if remaining:
            return {"metadata": {"annotations": annotate(replace(mark, nodes=remaining))}}
        return {
            "metadata": {"annotations": annotate(remove=(Relaxed,))},
            "spec": {n: mark.original.get(n) for n in OPEN},
        }

    api.update(path_of("PodDisruptionBudget", budget.namespace, budget.name), change)


def original_rule(mark: Relaxed) -> str:
    return ", ".join(f"{name}: {value}" for name, value in mark.original.items() if value is not None)


def changed_since(budget: Budget) -> Finding:
    if budget.relaxed is None:
        raise AssertionError("budget.relaxed is not set")
    message = f"PDB {budget.key} was changed after it was relaxed, and keeps its new value ({budget.rule})."
    remedy = f"Check that it is as you want it. Before, it had {original_rule(budget.relaxed)}."
    return Finding("budget_changed", WARNING, "PodDisruptionBudget", budget.namespace, budget.name, message, remedy)
