"""The forecast that every module shares: what a drain of some nodes, as one removal, would do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .._model.cluster import Cluster
from .._model.finding import BLOCKER, WARNING, Finding, blockers
from .._model.policy import Policy
from .._model.workload import Workload
from .._scheduler.cluster import World
from .._scheduler.scheduler import Misfit
from .findings.budgets import budget_findings
from .findings.pods import about_move, pod_findings
from .findings.quota import quota_findings
from .missing_pods import missing_pods
from .move import STAY, Move, moves_from
from .placer import Course, misfit_of, place_waiting_pod
from .replacement import blueprint_for, successor_of
from .trials import outbid_workloads, simulate


@dataclass
class Removal:
    """A simulated drain. The world that it came from stays as the drain left it until it is rolled back."""

    nodes: list[str]
    moves: list[Move]
    at_risk: set[str]  # the workloads that only some orders of scheduling serve well
    outbid: set[str]  # ... and those that may lose their quota to another's missing pods
    crowded_out: list[Move]  # pods of other runs that count on these nodes' room


@dataclass
class Forecast:
    world: World
    moves: list[Move]
    findings: list[Finding]


def busy_nodes(cluster: Cluster) -> list[str]:
    """Nodes that some run has cordoned and not yet emptied. Their pods count as leaving."""
    return sorted(name for name, node in cluster.nodes.items() if node.cordon and node.cordon.phase != "drained")


def world_of(cluster: Cluster) -> World:
    """The cluster once the pods that are on their way have arrived."""
    world = World(cluster)
    owed: dict[str, int] = {}
    for name in busy_nodes(cluster):
        owed.update({key: counts.meanwhile for key, counts in cluster.nodes[name].displaced.items()})
    if owed:
        for workload in dict.fromkeys(map(cluster.workload_of, cluster.pods.values())):
            if workload.key in owed:
                _restore_strength(world, workload, owed[workload.key])
    for pod in sorted(world.unscheduled, key=lambda pod: (-pod.spec.priority, pod.key)):
        if not pod.deletion_due and not pod.spec.unpredictable and (pod.nominated_node or not pod.unschedulable):
            place_waiting_pod(world, pod, Course())
    world.missing = missing_pods(world)
    world.commit()
    return world


def _restore_strength(world: World, workload: Workload, wanted: int) -> None:
    """A drain has started these replacements, and they are expected to get Ready."""
    members = [pod for pod in world.cluster.members(workload, world.index) if not pod.released]
    staying = [pod for pod in members if not pod.deletion_due]
    missing = min(wanted, workload.replicas or wanted) - sum(pod.ready for pod in staying)
    starting = [pod for pod in staying if not pod.ready]
    for pod in members:
        blueprint = blueprint_for(world, pod, workload) if pod.deletion_due else None
        if blueprint and len(staying) < (workload.replicas or 0):  # not made until the old pod is gone
            world.remove(pod)
            staying.append(replace(successor_of(pod, blueprint), ready=False))
            starting.append(staying[-1])
            world.add(staying[-1])
    for pod in starting[: max(0, missing)]:
        if pod.node:
            world.remove(pod)
            world.add(replace(pod, ready=True))
        else:
            place_waiting_pod(world, pod, Course(), ready=True)


def remove_nodes(
    world: World, nodes: Sequence[str], policy: Policy, busy: Sequence[str], *, thorough: bool = True
) -> Removal:
    others = [name for name in busy if name not in nodes]
    foreign = moves_from(world, others, Policy())
    troubled_anyway = set()
    if foreign:
        start = world.checkpoint()
        troubled_anyway = {move.workload for move in simulate(world, foreign, policy)[0] if move.stranded}
        world.roll_back(start)
    for name in nodes:
        world.cordon(name)
    leaving = foreign + moves_from(world, list(nodes), policy)
    outbid = outbid_workloads(world, leaving, policy) if thorough else set()
    moves, at_risk = simulate(world, leaving, policy, thorough=thorough)
    ours = set(nodes)
    crowded_out = [m for m in moves if m.pod.node not in ours and m.stranded and m.workload not in troubled_anyway]
    return Removal(list(nodes), [move for move in moves if move.pod.node in ours], at_risk, outbid, crowded_out)


def findings_of(world: World, removal: Removal, policy: Policy, *, explain_ties: bool = True) -> list[Finding]:
    explained: dict[object, Misfit] = {}
    for move in (*removal.moves, *removal.crowded_out):
        if move.stranded and move.blueprint and not move.misfit and (explain_ties or move.down or not move.tie):
            spec = move.blueprint.spec
            move.misfit = explained[spec] = explained.get(spec) or misfit_of(world, move)
    findings = list(budget_findings(world, removal.moves, policy))
    for move in removal.moves:
        findings += pod_findings(world.cluster, move, policy)
    findings += _crowding(removal, policy)
    findings += quota_findings(world, removal.moves, removal.outbid, policy)
    for name in removal.nodes:
        if not world.cluster.nodes[name].ready:
            message = f"Node {name} is NotReady. Its pods are evicted, but nothing there can confirm that they stopped."
            cure = "If the machine is off for good, taint it node.kubernetes.io/out-of-service."
            findings.append(policy.judge(Finding("node_offline", WARNING, "Node", "", name, message, cure, node=name)))
    return _on_a_single_node(removal, findings, policy) if len(world.hosts) == 1 else findings


def _crowding(removal: Removal, policy: Policy) -> Iterator[Finding]:
    for move in removal.crowded_out:
        if move.misfit and move.pod.ready and (move.down or not move.tie):
            message = (
                f"Pod {move.pod.key} is leaving {move.pod.node}, which another run has cordoned, "
                f"and would be left with nowhere to run: {move.misfit.message}."
            )
            cure = f"Wait until {move.pod.node} is back in service."
            yield about_move(move, policy, ("pod_unschedulable", BLOCKER, message, cure))
    for key in sorted(removal.at_risk):
        # A workload that has no pod here is another run's, which our pods may crowd out.
        for move in [move for move in removal.moves if move.workload.key == key][:1] or removal.moves[:1]:
            message = (
                f"There is only just room for {key}: if the scheduler takes another order, a pod may stay Pending."
            )
            cure = "Free some room, add a node, or drain fewer nodes at once."
            yield about_move(move, policy, ("tight_fit", WARNING, message, cure))


def _on_a_single_node(removal: Removal, findings: list[Finding], policy: Policy) -> list[Finding]:
    if not blockers(findings):
        return findings
    name = removal.nodes[0]
    message = f"{name} is the cluster's only node, so its pods have nowhere to go."
    cure = "Upgrade it in place, with its pods left where they are: set drain_nodes: false."
    finding = policy.judge(Finding("single_node", BLOCKER, "Node", "", name, message, cure, node=name))
    if not finding.allowed_by:
        return [finding, *findings]
    removal.moves = [replace(move.fresh(), method=STAY) for move in removal.moves]
    return [replace(finding, message=f"{message} As allowed, they stay.")]


def forecast(cluster: Cluster, nodes: Sequence[str], policy: Policy) -> Forecast:
    cluster.require_nodes((*nodes, *policy.by_node))
    world = world_of(cluster)
    removal = remove_nodes(world, nodes, policy, busy_nodes(cluster))
    findings = findings_of(world, removal, policy)
    return Forecast(world, removal.moves, findings)


def largest_batch(cluster: Cluster, nodes: Sequence[str], policy: Policy) -> int:
    """The largest `serial` under which these nodes all pass, in their order. 0 if even one at a time fails."""
    world, busy = world_of(cluster), busy_nodes(cluster)

    def passes(batch: Sequence[str]) -> bool:
        findings = findings_of(world, remove_nodes(world, batch, policy, busy), policy, explain_ties=False)
        world.roll_back(0)
        return not blockers(findings)

    size = len(nodes) - 1
    while size and not all(passes(nodes[start : start + size]) for start in range(0, len(nodes), size)):
        size = size * 3 // 4 if size > 8 else size - 1
    return size
