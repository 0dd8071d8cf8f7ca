# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The disruption controller's arithmetic, and the Eviction API's rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._model.budget import Budget
from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.quantity import scaled
from .._model.text import counted, listed

_MOST_REPLICAS_TO_SUGGEST = 100


class BudgetStatus(NamedTuple):
    budget: Budget
    expected: int
    desired: int
    healthy: int  # before anything moves
    failure: str  # why the controller cannot work it out, in which case it allows nothing
    stale_disrupted_pods: tuple[str, ...]  # Ready pods that it takes for evicted, as they have the name of one that was
    uncounted_pods: tuple[str, ...] = ()  # Ready pods that it may never count, which keeps it closed

    def allowed(self, healthy: int) -> int:
        return 0 if self.failure or self.uncounted_pods or self.expected <= 0 else max(0, healthy - self.desired)

    def allows_eviction(self, pod: Pod, healthy: int) -> bool:
        if not pod.ready and (self.budget.always_allows_unready or healthy >= self.desired > 0):
            return True
        return self.allowed(healthy) > 0

    def lags_for(self, pod: Pod) -> bool:
        """Says whether the budget refuses the pod only until the controller forgets its stale disrupted pods."""
        if not self.stale_disrupted_pods:
            return False
        return self.allows_eviction(pod, self.healthy) and not self.allows_eviction(
            pod, self.healthy - len(self.stale_disrupted_pods)
        )

    def __str__(self) -> str:
        budget = self.budget
        if self.failure:
            return f"{budget.rule} cannot be worked out ({self.failure}), so it allows 0 disruptions"
        if self.uncounted_pods:
            return (
                f"its status counts {budget.reported_healthy} of {self.healthy} Ready pods, so it allows 0 disruptions "
                f"(it is not recounted for {listed(self.uncounted_pods)}, which another PDB selects too)"
            )
        if self.expected == 0:
            return f"{budget.rule} counts no replicas, so it allows 0 disruptions"
        scale = "" if isinstance(budget.min_available, int) else f" of {self.expected}"
        rounding = ", rounded up," if isinstance(budget.min_available, str) and budget.min_available != "100%" else ""
        return (
            f"{budget.rule}{scale}{rounding} needs {counted(self.desired, 'Ready pod')} and has {self.healthy}, "
            f"so it allows {counted(self.allowed(self.healthy), 'disruption')}"
        )

    def replicas_that_open(self) -> int | None:
        sizes = range(self.expected + 1, self.expected + _MOST_REPLICAS_TO_SUGGEST)
        limited = self.budget.min_available is not None and not self.failure
        return next((size for size in sizes if size > _desired(self.budget, size)), None) if limited else None


def ignores_budgets(pod: Pod) -> bool:
    return pod.phase in ("Succeeded", "Failed", "Pending") or bool(pod.deletion_due)


def _desired(budget: Budget, expected: int) -> int:
    if budget.max_unavailable is not None:
        return max(0, expected - scaled(budget.max_unavailable, expected, round_up=True))
    return scaled(budget.min_available or 0, expected, round_up=True)


def least_healthy(status: BudgetStatus) -> int:
    """Returns how many healthy pods its author asked for, also over a DaemonSet, which the controller cannot count."""
    return _desired(status.budget, status.healthy) if status.failure else status.desired


def budget_status_of(cluster: Cluster, budget: Budget) -> BudgetStatus:
    pods = cluster.index.select(budget.namespace, budget.selector)
    if isinstance(budget.min_available, int):
        expected, failure = len(pods), ""
    elif budget.min_available is None and budget.max_unavailable is None:
        expected, failure = 0, ""
    else:
        expected, failure = _scale(cluster, budget, pods)
    healthy = [pod.name for pod in pods if pod.healthy]
    stale_disrupted_pods = tuple(name for name in budget.disrupted if name in healthy)
    status = BudgetStatus(budget, expected, _desired(budget, expected), len(healthy), failure, stale_disrupted_pods)
    # When a pod with two budgets changes, the controller recounts only one of them, and it never resyncs.
    is_behind = budget.reported_healthy is not None and budget.reported_healthy + len(stale_disrupted_pods) < len(
        healthy
    )
    if is_behind and not budget.reported_allowed and status.allowed(status.healthy):
        shared = (pod.name for pod in pods if pod.healthy and len(cluster.budgets_of(pod)) > 1)
        return status._replace(uncounted_pods=tuple(sorted(shared)))
    return status


def _scale(cluster: Cluster, budget: Budget, pods: Sequence[Pod]) -> tuple[int, str]:
    """Returns the replicas of all the controllers of these pods, and why they cannot be counted, if so."""
    replicas: dict[str, int] = {}
    for pod in {pod.owner_uid: pod for pod in pods if pod.owner or pod.released}.values():
        workload = cluster.workload_of(pod)
        if workload.kind in ("Job", "DaemonSet") or pod.static or cluster.is_unmanaged(pod):
            return 0, f"{workload.key} has no replica count"
        if workload.replicas is None:  # only the disruption controller can read this owner's scale
            return budget.reported_expected or len(pods), budget.sync_failure
        replicas[workload.uid] = workload.replicas
    return sum(replicas.values()), ""
