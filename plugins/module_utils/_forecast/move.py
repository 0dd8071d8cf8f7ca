# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What happens to one pod on a node that is drained."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from .._admission.budgets import ignores_budgets
from .._model import ecosystem
from .._model.budget import Budget
from .._model.cluster import Cluster
from .._model.endpoints import is_leader
from .._model.network import ServicePort
from .._model.pod import CRITICAL_PRIORITY, TIER_SETTING, Pod
from .._model.policy import Policy, Rule
from .._model.workload import Workload
from .._scheduler.cluster import SimulatedCluster
from .._scheduler.scheduler import FitError
from .protection import ends_its_run, harm_to_wait_out
from .replacement import ReplacementSpec, replacement_of, replacement_spec_for

EVICT, DELETE, HAND_OVER, STAY, AWAIT = "evict", "delete", "handover", "stay", "await"


@dataclass(eq=False)
class Move:
    pod: Pod
    workload: Workload
    replacement_spec: ReplacementSpec | None
    budgets: list[Budget]
    method: str
    evict_last: bool  # critical or storage: others depend on it while they stop
    ends_run: bool = False  # it runs once, and its eviction would fail that run
    awaited_for: str = ""  # it runs once, and is left to finish, because an eviction would have this finding
    # What a simulation adds.
    target: str = ""
    deferred: bool = False  # its replacement stays Pending until other pods have moved
    fit_error: FitError | None = None
    pinned_reason: str = ""  # why only its own node will do
    is_node_helper: bool = False  # it serves only its own node, so nobody misses it while that is out
    opened_by: str = ""  # who is expected to open its budget
    blocked: bool = False  # its budget never opens
    outage: bool = False  # its workload has no Ready pod for a while
    down_until_uncordon: bool = False  # ... and has none until the node is back
    ports_down: tuple[ServicePort, ...] = ()  # these have no Ready endpoint once it has left
    no_handover_reason: str = ""  # why it could not be handed over
    handover_first: bool = False  # its hand-over depends on no other move
    withdrawn_labels: tuple[str, ...] = ()  # these are removed to take it out of its Services before it stops
    is_optional: bool = False  # its hand-over only saves requests or time, so an eviction would do
    permitting_rules: tuple[Rule, ...] = ()  # the rules without which it would not have been handed over
    victims: tuple[Move, ...] = ()  # of the pods that its replacement preempts

    def fresh(self) -> Move:
        given = (self.pod, self.workload, self.replacement_spec, self.budgets, self.method, self.evict_last)
        return Move(*given, self.ends_run, self.awaited_for)

    def replacement(self) -> Pod:
        if self.replacement_spec is None:
            raise AssertionError("self.replacement_spec is not set")
        return replacement_of(self.pod, self.replacement_spec)

    @property
    def serves(self) -> bool:
        """Whether the pod adds to a Ready count that is to be kept up."""
        replaced = self.replacement_spec is not None or self.pod.released is not None
        return self.pod.healthy and replaced and not self.pod.spec.runs_to_completion

    @property
    def is_withdrawn_first(self) -> bool:
        """Tells whether the pod leaves its Services before it has a replacement, and is evicted after the delay."""
        return self.method == EVICT and bool(self.withdrawn_labels)

    @property
    def unschedulable(self) -> bool:
        return self.replacement_spec is not None and self.method not in (STAY, AWAIT) and not self.target


def _goes_last(cluster: Cluster, pod: Pod) -> bool:
    if TIER_SETTING in pod.annotations:
        return pod.annotations[TIER_SETTING] == "last"
    if cluster.file_services and any(service.key in cluster.file_services for service in cluster.services_of(pod)):
        return True
    return pod.spec.priority >= CRITICAL_PRIORITY or _provides_storage(pod)


def _provides_storage(pod: Pod) -> bool:
    if pod.namespace in ecosystem.STORAGE_NAMESPACES:
        return True
    if pod.labels.get("app", "").startswith(ecosystem.STORAGE_APP_PREFIXES):
        return True
    if pod.owner and pod.owner.kind in ecosystem.NODE_BOUND_OWNER_KINDS:
        return True
    return any(container.name.startswith(ecosystem.STORAGE_CONTAINER_PREFIXES) for container in pod.spec.containers)


def is_lost_to_preemption(victim: Move) -> bool:
    """Says whether a pod that someone would miss has nowhere to go, or nothing to bring it back."""
    return victim.pod.healthy and not victim.target and victim.pod.image.name not in ecosystem.PLACEHOLDER_IMAGES


def is_drained(pod: Pod, policy: Policy) -> bool:
    """Says whether a drain of the pod's node concerns the pod at all."""
    settings = policy.on(pod.node)
    if policy.only_pods is not None and pod.uid not in policy.only_pods:
        return False
    return settings.drain and not pod.static and not pod.daemon and settings.pod_selector.matches(pod.labels)


def move_of(simulated: SimulatedCluster, pod: Pod) -> Move:
    workload = simulated.cluster.workload_of(pod)
    replacement_spec = None if pod.deletion_due else replacement_spec_for(simulated, pod, workload)
    method = AWAIT if pod.deletion_due else HAND_OVER if pod.released else EVICT
    if replacement_spec and (
        replacement_spec.spec.pinned_node == pod.node or _could_come_back(simulated, pod, replacement_spec)
    ):
        method = STAY
    return Move(
        pod,
        workload,
        replacement_spec,
        [] if ignores_budgets(pod) else simulated.budgets_of(pod),
        method,
        _goes_last(simulated.cluster, pod),
    )


def _could_come_back(simulated: SimulatedCluster, pod: Pod, replacement_spec: ReplacementSpec) -> bool:
    return replacement_spec.spec.tolerates_cordon and pod.node in simulated.eligible(replacement_spec.spec)


def moves_from(simulated: SimulatedCluster, nodes: list[str], policy: Policy) -> list[Move]:
    """Returns the moves off these nodes, in the order of a drain.

    Unready pods cost no budget so go first, a leader goes after its siblings, and a StatefulSet from the top down.
    """
    cluster = simulated.cluster
    pods = [pod for name in nodes for pod in simulated.node_infos[name].pods]
    pods += [pod for name in nodes for pod in cluster.pods_on(name, lambda pod: pod.finished)]
    moves = [move_of(simulated, pod) for pod in pods if is_drained(pod, policy)]

    def order(move: Move) -> tuple[object, ...]:
        pod, workload = move.pod, move.workload
        return move.evict_last, pod.ready, workload.key, is_leader(cluster, pod), -workload.ordinal(pod.name), pod.name

    moves.sort(key=order)
    _protect_runs(moves, policy, cluster.now)
    return moves


def _protect_runs(moves: list[Move], policy: Policy, now: float) -> None:
    lost: Counter[Workload] = Counter()
    for move in moves:
        if move.pod.runs_once and move.method == EVICT and not move.pod.finished:
            move.ends_run = ends_its_run(move.pod, move.workload, lost[move.workload])
            move.awaited_for = harm_to_wait_out(move.pod, move.workload, policy, now, ends_run=move.ends_run)
            lost[move.workload] += not move.awaited_for
            if move.awaited_for:
                move.budgets = []  # once it has finished, none guards it
            if move.awaited_for or move.ends_run:
                move.replacement_spec = None
