"""What happens to one pod on a node that is drained."""

from __future__ import annotations

from dataclasses import dataclass

from .._admission.budgets import ignores_budgets
from .._model import ecosystem
from .._model.budget import Budget
from .._model.pod import CRITICAL_PRIORITY, TIER_SETTING, Pod
from .._model.policy import Policy, Rule
from .._model.workload import Workload
from .._scheduler.cluster import World
from .._scheduler.filters.node import tolerates_cordon
from .._scheduler.scheduler import Misfit
from .replacement import Blueprint, blueprint_for, successor_of

EVICT, DELETE, HAND_OVER, STAY, AWAIT = "evict", "delete", "handover", "stay", "await"


@dataclass(eq=False)
class Move:
    pod: Pod
    workload: Workload
    blueprint: Blueprint | None
    budgets: list[Budget]
    method: str
    last: bool  # critical or storage: others depend on it while they stop
    # What a simulation adds.
    target: str = ""
    deferred: bool = False  # its replacement stays Pending until other pods have moved
    misfit: Misfit | None = None
    tie: str = ""  # why only its own node will do
    holder: str = ""  # who is expected to open its budget
    blocked: bool = False  # its budget never opens
    outage: bool = False  # its workload has no Ready pod for a while
    down: bool = False  # ... and has none until the node is back
    obstacle: str = ""  # why it could not be handed over
    early: bool = False  # its hand-over depends on no other move
    consent: tuple[Rule, ...] = ()  # the rules without which it would not have been handed over
    victims: tuple[Pod, ...] = ()

    def fresh(self) -> Move:
        return Move(self.pod, self.workload, self.blueprint, self.budgets, self.method, self.last)

    def successor(self) -> Pod:
        assert self.blueprint is not None
        return successor_of(self.pod, self.blueprint)

    @property
    def serves(self) -> bool:
        """Whether the pod adds to a Ready count that is to be kept up."""
        replaced = self.blueprint is not None or self.pod.released is not None
        return self.pod.healthy and replaced and not self.pod.spec.runs_to_completion

    @property
    def stranded(self) -> bool:
        return self.blueprint is not None and self.method not in (STAY, AWAIT) and not self.target


def _goes_last(pod: Pod) -> bool:
    if TIER_SETTING in pod.annotations:
        return pod.annotations[TIER_SETTING] == "last"
    return pod.spec.priority >= CRITICAL_PRIORITY or _provides_storage(pod)


def _provides_storage(pod: Pod) -> bool:
    if pod.namespace in ecosystem.STORAGE_NAMESPACES:
        return True
    if pod.labels.get("app", "").startswith(ecosystem.STORAGE_APP_PREFIXES):
        return True
    if pod.owner and pod.owner.kind in ecosystem.NODE_BOUND_OWNER_KINDS:
        return True
    return any(container.name.startswith(ecosystem.STORAGE_CONTAINER_PREFIXES) for container in pod.spec.containers)


def is_drained(pod: Pod, policy: Policy) -> bool:
    """Whether a drain of the pod's node concerns it at all."""
    settings = policy.on(pod.node)
    return settings.drain and not pod.static and not pod.daemon and settings.pod_selector.matches(pod.labels)


def _move(world: World, pod: Pod) -> Move:
    workload = world.cluster.workload_of(pod)
    blueprint = None if pod.deletion_due else blueprint_for(world, pod, workload)
    method = AWAIT if pod.deletion_due else HAND_OVER if pod.released else EVICT
    if blueprint and (blueprint.spec.pinned_node == pod.node or _could_come_back(world, pod, blueprint)):
        method = STAY
    return Move(
        pod, workload, blueprint, [] if ignores_budgets(pod) else world.budgets_of(pod), method, _goes_last(pod)
    )


def _could_come_back(world: World, pod: Pod, blueprint: Blueprint) -> bool:
    return tolerates_cordon(blueprint.spec) and pod.node in world.eligible(blueprint.spec)


def moves_from(world: World, nodes: list[str], policy: Policy) -> list[Move]:
    """In the order of a drain. Unready pods cost no budget so go first, and a StatefulSet goes from the top down."""
    cluster = world.cluster
    pods = [pod for name in nodes for pod in world.hosts[name].pods]
    pods += [pod for name in nodes for pod in cluster.pods_on(name) if pod.finished]
    moves = [_move(world, pod) for pod in pods if is_drained(pod, policy)]
    return sorted(
        moves, key=lambda m: (m.last, m.pod.ready, m.workload.key, -m.workload.ordinal(m.pod.name), m.pod.name)
    )
