# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a drain is about to do: one look at the cluster, and its forecast."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .._drain.state import DrainState
from .._forecast.forecast import Forecast, batch_findings, forecast
from .._forecast.move import AWAIT, STAY, Move
from .._forecast.shortfalls import Shortfall
from .._health.notices import cluster_notices
from .._health.removal import removal_findings
from .._kube.api import Api
from .._kube.kinds import FOR_FORECAST
from .._kube.reader import Reader, gc_paused
from .._model.cluster import Cluster
from .._model.codes import FORECAST_CODES
from .._model.control_plane import serial_nodes
from .._model.finding import Finding, blockers
from .._model.policy import Policy
from .._model.raw import Json
from . import cordoning
from .live_facts import add_live_facts
from .operation import Call, where_matcher_for


@dataclass(frozen=True)
class DrainRequest:
    nodes: list[str]
    policy: Policy
    backup_dir: str = ""
    avoid: Sequence[str] = ()  # nodes that pods should not move to
    upcoming: Sequence[str] = ()  # nodes that a roll is still to take, of which pods should avoid a few
    skips_blocked: bool = False
    etcd_nodes: Sequence[str] = ()
    told: Collection[str] = ()  # the topics of warnings that need not be repeated
    cordons: bool = True  # Without that, only taints keep the policy's few pods from coming back.


@dataclass
class DrainPlan:
    cluster: Cluster  # a drain's watches go on to change it
    versions: dict[str, str]  # where they start
    nodes: list[str]
    skipped: dict[str, list[Finding]]  # with their blockers
    moves: list[Move]
    shortfalls: list[Shortfall]
    findings: list[Finding]
    drain_state: DrainState
    owned: list[str]  # the nodes whose cordon will be ours to lift
    diff: Json

    def has_work(self, policy: Policy) -> bool:
        nodes = self.cluster.nodes
        unfinished = any(mark is None or mark.phase != "drained" for mark in (nodes[n].cordon for n in self.nodes))
        adopting = any(cordoning.needs_cordon(self.cluster, name, policy) for name in self.nodes)
        awaited = (move for move in self.moves if move.method != AWAIT or nodes[move.pod.node].ready)
        return unfinished or adopting or any(move.method != STAY for move in awaited)

    def worth_avoiding(self, avoid: Collection[str]) -> list[str]:
        """Returns the open nodes in `avoid`, or none if pods have nowhere else to go: tainting all steers nothing."""
        nodes = self.cluster.nodes
        others = [name for name, node in nodes.items() if name not in self.nodes and not node.unschedulable]
        has_somewhere_else = any(name not in avoid and not nodes[name].taints for name in others)
        return [name for name in others if name in avoid] if has_somewhere_else else []


def plan_drain(call: Call, api: Api, request: DrainRequest, reader: Reader | None = None) -> DrainPlan:
    """Forecasts a drain. A `reader` has just read part of the cluster, with at least the `where` of these rules."""
    wanted, policy = request.nodes, request.policy
    reader = reader or Reader(api, where_matcher_for(call, policy, wanted))
    cluster = reader.complete(FOR_FORECAST)
    cordoning.require_workable(cluster, wanted)
    cluster.require_nodes(request.avoid)
    add_live_facts(call, api, cluster, wanted, policy, asks_admission=not call.check_mode)
    skippable: set[str] = set()
    if request.skips_blocked:  # never the control plane: the workers would overtake it
        skippable = set(wanted) - serial_nodes(cluster, request.etcd_nodes)
    with gc_paused():
        nodes, result, skipped = _forecast_without_blocked(cluster, wanted, policy, skippable)
    findings = [*result.findings, *policy.unused_rules(result.findings, FORECAST_CODES, nodes)]
    findings += {finding.softened() for reasons in skipped.values() for finding in reasons}
    findings += [*cluster_notices(cluster, policy), *cordoning.foreign_cordons(cluster, nodes, policy)]
    if blockers(findings):
        findings += batch_findings(cluster, nodes, policy)
    findings += cordoning.held_by_others(call, cluster, wanted)
    if policy.permanent:
        findings += removal_findings(cluster, nodes, request.etcd_nodes, policy)
    drain_state = DrainState(cluster, nodes, policy.traffic_delay)
    drain_state.take(result.moves)
    return DrainPlan(
        cluster,
        reader.versions,
        nodes,
        skipped=skipped,
        moves=result.moves,
        shortfalls=result.shortfalls,
        findings=findings,
        drain_state=drain_state,
        owned=[name for name in nodes if cordoning.is_ours(cluster, name, policy)],
        diff=_diff(cluster, nodes, result.moves),
    )


def _forecast_without_blocked(
    cluster: Cluster, nodes: list[str], policy: Policy, skippable: Collection[str]
) -> tuple[list[str], Forecast, dict[str, list[Finding]]]:
    """Returns the nodes that remain, their forecast, and the blockers of each node that was left out."""
    skipped: dict[str, list[Finding]] = {}
    while True:
        result = forecast(cluster, nodes, policy)
        found = blockers(result.findings)
        at_fault = {name: own for name in nodes if (own := [finding for finding in found if finding.node == name])}
        if found and not at_fault:  # only all of them together are at fault
            at_fault = dict.fromkeys(nodes, found)
        leaving_out = {name: reasons for name, reasons in at_fault.items() if name in skippable}
        if not leaving_out:
            return nodes, result, skipped
        skipped.update(leaving_out)
        nodes = [name for name in nodes if name not in skipped]


def _diff(cluster: Cluster, nodes: list[str], moves: list[Move]) -> Json:
    on_node: dict[str, list[Move]] = {name: [] for name in nodes}
    for move in sorted(moves, key=lambda move: move.pod.key):
        on_node[move.pod.node].append(move)
    before = after = ""
    for name, residents in on_node.items():
        before += cordoning.schedulability({name: cluster.nodes[name].unschedulable})
        before += "".join(f"  {move.pod.key}\n" for move in residents)
        after += cordoning.schedulability({name: True})
        after += "".join(f"  {move.pod.key}\n" for move in residents if move.method == STAY)
    return {"before": before, "after": after}
