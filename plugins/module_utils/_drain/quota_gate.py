# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Holds a hand-over or a withdrawal back until the quota has room for its replacement.

A ReplicaSet does not watch quotas. Once refused, it tries again only after a back-off of up to 17 minutes.
"""

from __future__ import annotations

from collections.abc import Mapping

from .._admission.quota import QuotaDemand, Usage, quota_refusal, reported_usage, total_charge
from .._forecast.move import Move
from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.quantity import raise_into
from .._model.raw import epoch
from .ready_counts import ReadyCounts
from .state import WorkloadDrain


class QuotaGate:
    """For one decision."""

    def __init__(self, cluster: Cluster, counts_by_workload: Mapping[WorkloadDrain, ReadyCounts], now: float) -> None:
        self._cluster, self._now = cluster, now
        self._usages: dict[str, Usage] = {}
        self._expected: list[QuotaDemand] = []  # replacements that are owed and not yet created
        if not cluster.quotas:
            return
        for workload_drain, counts in counts_by_workload.items():
            move = next(
                (pod_drain.move for pod_drain in workload_drain.pod_drains if pod_drain.move.replacement_spec), None
            )
            if move:
                self.expect(move, counts.desired - counts.serving - len(counts.starting))

    def expect(self, move: Move, copies: int = 1) -> None:
        if self._cluster.quotas and move.replacement_spec and copies > 0:
            self._expected.append(QuotaDemand(f"the next pod of {move.workload.key}", move.replacement(), copies))

    def refusal(self, move: Move) -> str:
        namespace = move.pod.namespace
        usage = self._usage(namespace)
        if not usage or not move.replacement_spec:
            return ""
        return quota_refusal(
            usage, move.replacement(), (demand for demand in self._expected if demand.pod.namespace == namespace)
        )

    def _usage(self, namespace: str) -> Usage:
        """Returns each quota's usage: what it reports or what its pods add up to, whichever is more.

        Pods and quotas come by separate watches, so a new pod can be seen before the quota that counts it.
        """
        if namespace not in self._usages:
            self._usages[namespace] = []
            usage = reported_usage(self._cluster.quotas.values(), namespace)
            pods = self._charged_pods(namespace) if usage else []
            for quota, reported in usage:
                used = total_charge(quota, pods)
                raise_into(used, reported)
                self._usages[namespace].append((quota, used))
        return self._usages[namespace]

    def _charged_pods(self, namespace: str) -> list[Pod]:
        """Returns the namespace's pods but those past their grace period, as on a dead node, which no quota counts."""
        pods = self._cluster.index.namespaces.get(namespace, ())
        return [pod for pod in pods if not pod.deletion_due or epoch(pod.deletion_due) > self._now]
