# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which pods to move back after a roll, so that workloads are spread as before and the load is even.

The scheduler places each replacement, and taints can steer only all pods at once. So a round leads pods into one zone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from statistics import mean

from .._model.constraints import untolerated
from .._model.endpoints import is_leader
from .._model.finding import in_order
from .._model.pod import Pod
from .._model.policy import LONG_GRACE_PERIOD, Policy
from .._model.workload import Workload
from .._scheduler.cluster import NodeInfo, SimulatedCluster
from .._scheduler.scheduler import PodScheduler
from .._scheduler.spread import Skew, Spread, placed_pods, skew_of
from .forecast import findings_of, simulate_drain
from .handover import permission_for
from .move import EVICT, HAND_OVER, Move, is_drained, move_of
from .trials import NO_TRIALS

_MOST_LOAD = 1.25  # times the mean
_NOTABLE_LOAD = 0.1  # A smaller difference between two nodes is worth no move.
_MOST_IN_A_ROUND = 200
_CHOICES = 24  # the emptiest nodes that are tried for a pod
_MOST_ATTEMPTS = 2  # for each workload and zone, since the scheduler may not follow the taints


@dataclass
class Round:
    zone: str
    pods: list[Pod] = field(default_factory=list)
    targets: set[str] = field(default_factory=set)

    @property
    def donors(self) -> set[str]:
        return {pod.node for pod in self.pods}


def load_on(node_info: NodeInfo) -> float:
    return max(node_info.shares())


def open_workers(simulated: SimulatedCluster) -> list[NodeInfo]:
    return [item for item in simulated.node_infos.values() if item.rank and not untolerated(item.node.taints, ())]


def load_limit(simulated: SimulatedCluster) -> float:
    return _MOST_LOAD * mean(list(map(load_on, open_workers(simulated))) or [0])


class Rebalance:
    """One look at the cluster. `attempts` counts, by workload and zone, the rounds that earlier looks have chosen."""

    def __init__(
        self,
        simulated: SimulatedCluster,
        before: Mapping[Workload, Spread],
        policy: Policy,
        may_move: Callable[[Pod], bool],
        attempts: Counter[tuple[str, str]],
    ) -> None:
        self._simulated, self._cluster, self._before = simulated, simulated.cluster, before
        self._policy, self._may_move, self._attempts = policy, may_move, attempts
        self.skewed = [workload for workload in before if any(self._skew(workload))]
        self.obstacles: dict[Workload, str] = {}  # why a pod of a skewed workload stays

    def next_round(self, most: int, most_for_load: int) -> Round | None:
        """Chooses up to `most` pods. Of those, only the first `most_for_load` may be to even out the load."""
        emptiest_first = sorted((item for item in self._simulated.node_infos.values() if item.rank), key=load_on)
        for zone in dict.fromkeys(item.node.zone for item in emptiest_first):
            start, chosen = self._simulated.checkpoint(), Round(zone)
            for workload in self.skewed:
                while len(chosen.pods) < min(most, _MOST_IN_A_ROUND) and self._restore(workload, chosen):
                    pass
            self._even_out(chosen, min(most_for_load, _MOST_IN_A_ROUND))
            self._simulated.roll_back(start)
            if chosen.pods:
                return chosen
        return None

    def _skew(self, workload: Workload, pod: Pod | None = None, target: str = "") -> Skew:
        """Returns the workload's skew, or what that would be with this pod on the target."""
        if workload not in self._before:
            return Skew(0, 0)
        pods = placed_pods(self._cluster, workload, self._simulated.index)
        return skew_of(
            self._cluster, [target if other is pod else other.node for other in pods], self._before[workload]
        )

    def _restore(self, workload: Workload, chosen: Round) -> bool:
        """Adds the move that lessens the skew most, if there is one. Zones come before nodes."""
        skew = self._skew(workload)
        if not any(skew):
            return False
        options = []
        for pod in placed_pods(self._cluster, workload, self._simulated.index):
            better = ((self._skew(workload, pod, item.name), item) for item in self._targets(pod, chosen))
            if best := next((option for option in better if option[0] < skew), None):
                donor = self._simulated.node_infos[pod.node]
                options.append(((best[0], is_leader(self._cluster, pod), -load_on(donor)), pod, best[1]))
        for _, pod, target in sorted(options, key=lambda option: option[0]):
            if obstacle := self._obstacle(pod, is_for_spread=True):
                self.obstacles[workload] = obstacle
            else:
                self._take(pod, target, chosen)
                return True
        return False

    def _even_out(self, chosen: Round, most: int) -> None:
        limit = load_limit(self._simulated)
        for donor in sorted(open_workers(self._simulated), key=load_on, reverse=True):
            for pod in sorted(donor.pods, key=lambda pod: (-pod.usage.get("cpu", 0), pod.key)):
                if load_on(donor) <= limit or len(chosen.pods) >= most:
                    break
                if target := self._emptier_node(pod, donor, chosen, limit):
                    self._take(pod, target, chosen)

    def _emptier_node(self, pod: Pod, donor: NodeInfo, chosen: Round, limit: float) -> NodeInfo | None:
        workload = self._cluster.workload_of(pod)
        for target in self._targets(pod, chosen):
            if load_on(target) > load_on(donor) - _NOTABLE_LOAD:
                return None
            start = self._simulated.checkpoint()
            self._simulated.add(replace(pod, node=target.name, owner=None))
            has_room = load_on(target) <= limit
            self._simulated.roll_back(start)
            if has_room and not any(self._skew(workload, pod, target.name)):
                return None if self._obstacle(pod, is_for_spread=False) else target
        return None

    def _targets(self, pod: Pod, chosen: Round) -> Iterator[NodeInfo]:
        """Yields the nodes in the round's zone that would take the pod while it still runs, the emptiest first."""
        is_original = self._cluster.pods.get(pod.uid) is pod
        if not (
            is_original and pod.node not in chosen.targets and self._may_move(pod) and is_drained(pod, self._policy)
        ):
            return
        move, donors = move_of(self._simulated, pod), {pod.node, *chosen.donors}
        if move.serves and move.method == EVICT and self._attempts[move.workload.key, chosen.zone] < _MOST_ATTEMPTS:
            start = self._simulated.checkpoint()
            if move.workload.kind == "StatefulSet":  # Its pod is gone before the next one is made.
                self._simulated.remove(pod)
            feasible = list(
                islice(PodScheduler(self._simulated, move.replacement()).feasible_nodes(chosen.zone), _CHOICES)
            )
            self._simulated.roll_back(start)
            yield from (item for item in feasible if item.name not in donors and item.node.zone == chosen.zone)

    def _obstacle(self, pod: Pod, *, is_for_spread: bool) -> str:
        """Says why the pod is to stay. A lost spread is worth an eviction, and an uneven load is not."""
        simulated, move = self._simulated, move_of(self._simulated, pod)
        workload = move.workload
        if workload.rolling_out or simulated.ready(workload) < (workload.replicas or 0):
            return "it is in mid-rollout, or lacks Ready pods"
        if not is_for_spread and _is_costly(simulated, move):
            return "it is not worth a move"
        if objection := permission_for(move, self._policy)[0]:
            return objection
        start, policy = simulated.checkpoint(), self._policy.moving_only([pod])
        drain = simulate_drain(simulated, [pod.node], policy, busy=(), trials=NO_TRIALS)
        findings = in_order(findings_of(simulated, drain, policy))
        simulated.roll_back(start)
        if findings:
            return findings[0].message.rstrip(".")
        return "" if is_for_spread or drain.moves[0].method == HAND_OVER else "it cannot be handed over"

    def _take(self, pod: Pod, target: NodeInfo, chosen: Round) -> None:
        replacement = move_of(self._simulated, pod).replacement()
        self._simulated.remove(pod)
        self._simulated.add(replace(replacement, node=target.name))
        chosen.pods.append(pod)
        chosen.targets.add(target.name)


def _is_costly(simulated: SimulatedCluster, move: Move) -> bool:
    return move.evict_last or move.pod.spec.grace_period > LONG_GRACE_PERIOD or is_leader(simulated.cluster, move.pod)
