# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Checks the cluster after some work."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._drain import homes, node_writes
from ..._health.baseline import Baseline
from ..._health.context import ClusterContext
from ..._health.rollouts import RolloutProgress
from ..._kube.reader import parallel_map
from ..._model.cluster import Cluster
from ..._model.finding import Finding, blockers
from ..cluster_health_check import ClusterVerifier, HealthRequest, context_of
from ..operation import CheckResult, ownership_of
from .session import Session


@dataclass
class Checked(CheckResult):
    baseline: Baseline | None  # of the cluster as it is now


def look(session: Session, health: HealthRequest) -> Checked:
    """Checks the cluster, and writes nothing."""
    verifier = ClusterVerifier(session.call, session.api, health, session.history)
    return Checked("Health of the cluster", verifier.wait(), verifier.baseline)


def check(session: Session, health: HealthRequest, began: str) -> Checked:
    """Checks the cluster after some work, and removes the records of the nodes that are back if it passes.

    Of `health.leaving`, a node that an earlier run left cordoned is excused. If the roll's start is given, harm is
    noted in its home, so that the next run takes it for new too.
    """
    api, verifier = session.api, _RolloutVerifier(session, health)
    findings = [finding for finding in verifier.wait() if finding not in verifier.rollouts]  # These are only slow.
    session.history.rollouts.awaited.clear()
    cluster = verifier.cluster
    if cluster.nodes and not session.call.check_mode:
        if not blockers(findings):
            back = filter(ownership_of(session.call, cluster).is_back, cluster.nodes.values())
            parallel_map(lambda node: node_writes.remove_record(api, node), back)
        elif health.baseline and began:
            record = health.record or replace(health.baseline.as_record("", "", began), cluster_wide=True)
            homes.set_mark(api, session.home, record)
    return Checked("The cluster got worse", findings, verifier.baseline)


class _RolloutVerifier(ClusterVerifier):
    """It also waits for the rollouts that the work has started, whose harm would otherwise come after the check."""

    def __init__(self, session: Session, health: HealthRequest) -> None:
        super().__init__(session.call, session.api, replace(health, leaving=()), session.history)
        self._due, self._progress = health.leaving, RolloutProgress(session.history.rollouts)
        self.rollouts: list[Finding] = []

    def context_of(self, cluster: Cluster) -> ClusterContext:
        due = replace(self._request, leaving=[name for name in self._due if name in cluster.nodes])
        return replace(context_of(self._call, cluster, due, self._history), leaving=())

    def look(self) -> list[Finding]:
        findings = super().look()
        self.rollouts = self._progress.unfinished(self.cluster)
        return findings + self.rollouts

    def has_advanced(self, findings: list[Finding]) -> bool:
        return self._progress.has_advanced(self.cluster, findings)
