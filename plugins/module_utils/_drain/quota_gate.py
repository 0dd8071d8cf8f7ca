"""Holds a hand-over back until the quota has room for its successor.

A ReplicaSet does not watch quotas. Once refused, it tries again only after a back-off of up to 17 minutes.
"""

from __future__ import annotations

from collections.abc import Mapping

from .._admission.quota import Bid, quota_refusal, reported_usage
from .._forecast.move import Move
from .._model.cluster import Cluster
from .journey import Convoy
from .strength import Strength


class QuotaGate:
    """For one decision."""

    def __init__(self, cluster: Cluster, strengths: Mapping[Convoy, Strength]) -> None:
        self._quotas = cluster.quotas
        self._expected: list[Bid] = []  # replacements that are owed and not yet created
        if not cluster.quotas:
            return
        for convoy, strength in strengths.items():
            move = next((journey.move for journey in convoy.journeys if journey.move.blueprint), None)
            if move:
                self.expect(move, strength.goal - strength.serving - len(strength.starting))

    def expect(self, move: Move, copies: int = 1) -> None:
        if self._quotas and move.blueprint and copies > 0:
            self._expected.append(Bid(f"the next pod of {move.workload.key}", move.successor(), copies))

    def refusal(self, move: Move) -> str:
        namespace = move.pod.namespace
        usage = reported_usage(self._quotas.values(), namespace)
        if not usage or not move.blueprint:
            return ""
        return quota_refusal(usage, move.successor(), (bid for bid in self._expected if bid.pod.namespace == namespace))
