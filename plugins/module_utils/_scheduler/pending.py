# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Why a pod is Pending. The scheduler's own message no longer names the taint at fault, nor says what to do."""

from __future__ import annotations

from functools import cached_property

from .._model.cluster import Cluster
from .._model.pod import Pod
from .cluster import SimulatedCluster
from .scheduler import FitError, PodScheduler

_MOST_EXPLAINED = 50  # each takes a pass over all the nodes


class PendingPods:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._by_owner: dict[str, FitError | None] = {}

    @cached_property
    def _simulated(self) -> SimulatedCluster:
        return SimulatedCluster(self._cluster)

    def explain(self, pod: Pod) -> FitError | None:
        """Returns why an unschedulable pod fits no node, or None unless our own filters refuse it too."""
        has_unread_claims = any(key not in self._cluster.claims for key in pod.claims)
        if not pod.unschedulable or pod.spec.unpredictable or has_unread_claims:
            return None
        key = pod.uid if pod.claims else pod.owner_uid
        if key not in self._by_owner and len(self._by_owner) < _MOST_EXPLAINED:
            scheduler = PodScheduler(self._simulated, pod)
            self._by_owner[key] = None if any(scheduler.feasible_nodes()) else scheduler.explain()
        return self._by_owner.get(key)

    def reason(self, pod: Pod) -> str:
        error = self.explain(pod)
        return f"Unschedulable: {error.message}" if error else pod.not_ready_reason
