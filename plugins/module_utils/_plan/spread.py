# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the waves do to the spread of workloads: where a quorum comes together, and how much is moved back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from .._forecast.move import Move
from .._forecast.rebalance import load_limit, load_on, open_workers
from .._model.finding import WARNING, Finding
from .._model.policy import Policy
from .._model.replica_set_owners import REPLICA_SET_OWNERS
from .._model.workload import Workload
from .._scheduler.cluster import SimulatedCluster
from .._scheduler.scheduler import PodScheduler
from .._scheduler.spread import Spread, placed_pods, skew_of, spreads_of

_LEAST_QUORUM = 3
_CHOICES = 12


class SpreadOutlook:
    """It follows a simulated cluster through the waves."""

    def __init__(self, simulated: SimulatedCluster, policy: Policy) -> None:
        self._simulated, self._cluster, self._policy = simulated, simulated.cluster, policy
        self._before = spreads_of(self._cluster)
        self._quorums = {workload for workload, spread in self._before.items() if _survives_a_zone(workload, spread)}

    def quorum_findings(self, moves: Iterable[Move]) -> Iterator[Finding]:
        """Warns once of each stateful workload that a wave may leave with a majority of its pods in one zone."""
        for move in moves if self._quorums else ():
            if move.workload in self._quorums and (zone := self._zone_with_a_majority(move)):
                self._quorums.remove(move.workload)
                workload = move.workload
                message = (
                    f"Once {move.pod.name} has left {move.pod.node}, most pods of {workload.key} may be in the zone "
                    f"{zone} until they are moved back. A quorum would not survive that zone's failure."
                )
                remedy = "Give it a topology spread constraint over zones, and each zone room for its pod."
                subject = (workload.kind, workload.namespace, workload.name)
                finding = Finding("spread_lost", WARNING, *subject, message, remedy, workload.key, move.pod.node)
                yield self._policy.judge(finding, move.pod)

    def _zone_with_a_majority(self, move: Move) -> str:
        simulated, nodes = self._simulated, self._cluster.nodes
        pods = placed_pods(self._cluster, move.workload, simulated.index)
        replacement = next((pod for pod in pods if pod.uid == move.pod.uid and pod is not move.pod), None)
        if replacement is None:
            return ""
        zones = [nodes[replacement.node].zone]
        if not replacement.spec.prefers_zones_apart:  # Then the scheduler may take any node that suits it.
            start = simulated.checkpoint()
            simulated.remove(replacement)
            zones += [
                item.node.zone for item in islice(PodScheduler(simulated, replacement).feasible_nodes(), _CHOICES)
            ]
            simulated.roll_back(start)
        others = Counter(nodes[pod.node].zone for pod in pods if pod is not replacement)
        return next((zone for zone in zones if zone and 2 * (others[zone] + 1) > len(pods)), "")

    def moves_to_rebalance(self) -> int:
        """Estimates them after the last wave. A move that spreads a workload also evens out the load."""
        for_spread = 0
        for workload, before in self._before.items():
            pods = placed_pods(self._cluster, workload, self._simulated.index)
            for_spread += max(skew_of(self._cluster, [pod.node for pod in pods], before))
        limit, for_load = load_limit(self._simulated), 0
        for node_info in open_workers(self._simulated):
            if load_on(node_info) > limit:
                moved = sum(self._cluster.pods.get(pod.uid) is not pod for pod in node_info.pods)
                for_load += min(moved, int(len(node_info.pods) * (1 - limit / load_on(node_info))))
        return max(for_spread, for_load)


def _survives_a_zone(workload: Workload, spread: Spread) -> bool:
    is_stateful = workload.kind not in (*REPLICA_SET_OWNERS, "ReplicaSet", "ReplicationController")
    return is_stateful and spread.pods >= _LEAST_QUORUM and 0 < 2 * spread.most_in_a_zone < spread.pods
