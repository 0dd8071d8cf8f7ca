# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The forecast that every module shares: what a drain of some nodes, as one removal, would do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .._model.cluster import Cluster
from .._model.finding import BLOCKER, WARNING, Finding, blockers
from .._model.policy import Policy
from .._model.text import listed
from .._model.workload import Workload
from .._scheduler.cluster import SimulatedCluster
from .._scheduler.scheduler import FitError
from .findings.budgets import budget_findings
from .findings.nodes import own_pod_findings, shortfall_findings
from .findings.notes import about_move
from .findings.pods import pod_findings
from .findings.quota import quota_findings
from .findings.removal import stranded_volumes
from .findings.services import promotion_findings, service_findings
from .findings.traffic import balancer_findings, traffic_findings
from .missing_pods import missing_pods
from .move import STAY, Move, moves_from
from .placer import SchedulingOrder, fit_error_of, place_waiting_pod
from .replacement import replacement_of, replacement_spec_for
from .shortfalls import Shortfall, pods_left_on, shortfalls_of
from .trials import ALL_TRIALS, Trials, simulate, workloads_losing_quota


@dataclass
class SimulatedDrain:
    """A simulated drain. The simulated cluster that it came from stays as the drain left it until it is rolled back."""

    nodes: list[str]
    moves: list[Move]
    at_risk: set[str]  # the workloads that only some orders of scheduling serve well
    loses_quota: set[str]  # ... and those that may lose their quota to another's missing pods
    crowded_out: list[Move]  # pods of other runs that count on these nodes' room
    shortfalls: list[Shortfall]


@dataclass
class Forecast:
    simulated: SimulatedCluster
    moves: list[Move]
    findings: list[Finding]
    shortfalls: list[Shortfall]


def busy_nodes(cluster: Cluster) -> list[str]:
    """Returns the nodes that some run is emptying, whose pods count as leaving. One that waits for Jobs keeps them."""
    cordoned = (node for node in cluster.nodes.values() if node.cordon and node.cordon.phase != "drained")
    return sorted(node.name for node in cordoned if not node.waits_for_jobs)


def simulated_cluster_of(cluster: Cluster) -> SimulatedCluster:
    """Returns the cluster as it will be once the pods that are on their way have arrived."""
    simulated = SimulatedCluster(cluster)
    owed: dict[str, int] = {}
    for name in busy_nodes(cluster):
        owed.update({key: counts.meanwhile for key, counts in cluster.nodes[name].displaced.items()})
    if owed:
        for workload in dict.fromkeys(map(cluster.workload_of, cluster.pods.values())):
            if workload.key in owed:
                _count_replacements_as_ready(simulated, workload, owed[workload.key])
    for pod in sorted(simulated.unscheduled, key=lambda pod: (-pod.spec.priority, pod.key)):
        if not pod.deletion_due and not pod.spec.unpredictable and (pod.nominated_node or not pod.unschedulable):
            place_waiting_pod(simulated, pod, SchedulingOrder())
    simulated.missing = missing_pods(simulated)
    simulated.commit()
    return simulated


def _count_replacements_as_ready(simulated: SimulatedCluster, workload: Workload, wanted: int) -> None:
    """Counts as Ready the replacements that a drain has started, since they are expected to get Ready."""
    members = [pod for pod in simulated.cluster.members(workload, simulated.index) if not pod.released]
    staying = [pod for pod in members if not pod.deletion_due]
    missing = min(wanted, workload.replicas or wanted) - sum(pod.ready for pod in staying)
    starting = [pod for pod in staying if not pod.ready]
    for pod in members:
        replacement_spec = replacement_spec_for(simulated, pod, workload) if pod.deletion_due else None
        if replacement_spec and len(staying) < (workload.replicas or 0):  # not made until the old pod is gone
            simulated.remove(pod)
            staying.append(replace(replacement_of(pod, replacement_spec), ready=False))
            starting.append(staying[-1])
            simulated.add(staying[-1])
    for pod in starting[: max(0, missing)]:
        if pod.node:
            simulated.remove(pod)
            simulated.add(replace(pod, ready=True))
        else:
            place_waiting_pod(simulated, pod, SchedulingOrder(), ready=True)


def simulate_drain(
    simulated: SimulatedCluster, nodes: Sequence[str], policy: Policy, busy: Sequence[str], trials: Trials = ALL_TRIALS
) -> SimulatedDrain:
    others = [name for name in busy if name not in nodes]
    foreign = moves_from(simulated, others, Policy())
    unschedulable_anyway = set()
    if foreign:
        start = simulated.checkpoint()
        unschedulable_anyway = {move.workload for move in simulate(simulated, foreign, policy)[0] if move.unschedulable}
        simulated.roll_back(start)
    for name in nodes:
        simulated.cordon(name)
    leaving = foreign + moves_from(simulated, list(nodes), policy)
    loses_quota = workloads_losing_quota(simulated, leaving, policy) if trials.most else set()
    moves, at_risk = simulate(simulated, leaving, policy, trials)
    ours = set(nodes)
    crowded_out = [
        m for m in moves if m.pod.node not in ours and m.unschedulable and m.workload not in unschedulable_anyway
    ]
    own_moves, left = [move for move in moves if move.pod.node in ours], pods_left_on(simulated, nodes)
    # With only some pods to move, the nodes are not about to go out.
    shortfalls = shortfalls_of(simulated, own_moves, left) if policy.only_pods is None else []
    return SimulatedDrain(list(nodes), own_moves, at_risk, loses_quota, crowded_out, shortfalls)


def findings_of(
    simulated: SimulatedCluster, drain: SimulatedDrain, policy: Policy, *, explain_pinned: bool = True
) -> list[Finding]:
    explained: dict[object, FitError] = {}
    for move in (*drain.moves, *drain.crowded_out):
        if (
            move.unschedulable
            and move.replacement_spec
            and not move.fit_error
            and (explain_pinned or move.down_until_uncordon or not move.pinned_reason)
        ):
            spec = move.replacement_spec.spec
            move.fit_error = explained[spec] = explained.get(spec) or fit_error_of(simulated, move)
    findings = list(budget_findings(simulated, drain.moves, policy))
    for move in drain.moves:
        findings += pod_findings(simulated, move, policy)
    findings += service_findings(simulated, drain.moves, policy)
    findings += promotion_findings(drain.moves, policy)
    findings += traffic_findings(simulated.cluster, drain.moves, policy)
    findings += balancer_findings(simulated.cluster, drain.nodes, policy)
    findings += _crowding(drain, policy)
    findings += shortfall_findings(drain.shortfalls, policy)
    findings += own_pod_findings(simulated.cluster, drain.nodes, policy)
    if policy.permanent:
        findings += stranded_volumes(simulated.cluster, drain.nodes, policy)
    findings += quota_findings(simulated, drain.moves, drain.loses_quota, policy)
    for name in drain.nodes:
        if not simulated.cluster.nodes[name].ready:
            message = f"Node {name} is NotReady. Its pods are evicted, but nothing there can confirm that they stopped."
            remedy = "If the machine is off for good, taint it node.kubernetes.io/out-of-service."
            findings.append(
                policy.judge(Finding("node_offline", WARNING, "Node", "", name, message, remedy, node=name))
            )
    return _on_a_single_node(drain, findings, policy) if len(simulated.node_infos) == 1 else findings


def _crowding(drain: SimulatedDrain, policy: Policy) -> Iterator[Finding]:
    for move in drain.crowded_out:
        if move.fit_error and move.pod.ready and (move.down_until_uncordon or not move.pinned_reason):
            message = (
                f"Pod {move.pod.key} is leaving {move.pod.node}, which another run has cordoned, "
                f"and would be left with nowhere to run: {move.fit_error.message}."
            )
            remedy = f"Wait until {move.pod.node} is back in service."
            yield about_move(move, policy, ("pod_unschedulable", BLOCKER, message, remedy))
    for key in sorted(drain.at_risk):
        # A workload that has no pod here is another run's, which our pods may crowd out.
        for move in [move for move in drain.moves if move.workload.key == key][:1] or drain.moves[:1]:
            message = (
                f"There is only just room for {key}: if the scheduler takes another order, a pod may stay Pending."
            )
            remedy = "Free some room, add a node, or drain fewer nodes at once."
            yield about_move(move, policy, ("tight_fit", WARNING, message, remedy))


def _on_a_single_node(drain: SimulatedDrain, findings: list[Finding], policy: Policy) -> list[Finding]:
    if not blockers(findings):
        return findings
    name = drain.nodes[0]
    message = f"{name} is the cluster's only node, so its pods have nowhere to go."
    remedy = "To upgrade it with its pods in place, set pre_upgrade_drain: false, or kubespray's drain_nodes: false."
    finding = policy.judge(Finding("single_node", BLOCKER, "Node", "", name, message, remedy, node=name))
    if not finding.allowed_by:
        return [finding, *findings]
    drain.moves = [replace(move.fresh(), method=STAY) for move in drain.moves]
    return [replace(finding, message=f"{message} As allowed, they stay.")]


def forecast(cluster: Cluster, nodes: Sequence[str], policy: Policy) -> Forecast:
    cluster.require_nodes((*nodes, *policy.by_node))
    simulated = simulated_cluster_of(cluster)
    drain = simulate_drain(simulated, nodes, policy, busy_nodes(cluster))
    findings = findings_of(simulated, drain, policy)
    return Forecast(simulated, drain.moves, findings, drain.shortfalls)


def batch_findings(cluster: Cluster, nodes: Sequence[str], policy: Policy) -> list[Finding]:
    """Returns a finding that names a smaller batch without blockers, if any, for nodes that have blockers together."""
    size = _largest_batch(cluster, nodes, policy) if len(nodes) > 1 else 0
    if not size:
        return []
    message = f"These {len(nodes)} nodes cannot go together, but can go {size} at a time."
    return [Finding("batch_too_large", BLOCKER, "Node", "", listed(nodes), message, f"Use serial: {size}.")]


def _largest_batch(cluster: Cluster, nodes: Sequence[str], policy: Policy) -> int:
    """Returns the largest `serial` found under which these nodes all pass in order, or 0 if even 1 fails."""
    simulated, busy = simulated_cluster_of(cluster), busy_nodes(cluster)

    def passes(batch: Sequence[str]) -> bool:
        findings = findings_of(simulated, simulate_drain(simulated, batch, policy, busy), policy, explain_pinned=False)
        simulated.roll_back(0)
        return not blockers(findings)

    size = len(nodes) - 1
    while size and not all(passes(nodes[start : start + size]) for start in range(0, len(nodes), size)):
        size = size * 3 // 4 if size > 8 else size - 1
    return size
