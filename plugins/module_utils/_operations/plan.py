# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The whole upgrade, before it starts."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from .._forecast.forecast import batch_findings
from .._health.baseline import Baseline
from .._health.cluster_checks.quorum import is_down, is_taken_by_another_tool
from .._health.cluster_health import assess, quorum_findings
from .._health.context import ClusterContext
from .._health.notices import cluster_notices
from .._health.removal import removal_findings
from .._kube import probes
from .._kube.api import Api
from .._kube.kinds import FOR_FORECAST
from .._kube.reader import gc_paused, parallel_map
from .._model.cluster import Cluster
from .._model.codes import CLUSTER_CODES, FORECAST_CODES, PLAN_CODES
from .._model.control_plane import serial_nodes
from .._model.errors import UserError
from .._model.finding import BLOCKER, INFO, WARNING, Finding, blockers, in_order
from .._model.policy import Policy
from .._model.raw import Json
from .._model.text import listed
from .._model.version import Version, parse_version, version_in
from .._plan.breakage import breakage_findings
from .._plan.estimate import estimated_seconds, longest_waits
from .._plan.etcd_version import bundled_etcd, etcd_version_findings
from .._plan.kubespray.outlook import Outlook, outlook_of
from .._plan.networks import network_findings, parse_networks
from .._plan.other_tools import other_reboots
from .._plan.plan import NEEDS_NOTHING, Goal, Plan, due_nodes, findings_of_waves
from .._plan.pools import Pool, empty_pool_findings, selected, share_out, wave_width
from .._plan.readiness.checks import readiness_of
from .._plan.readiness.facts import Facts
from .._plan.versions import ROUTE, STEPWISE, version_findings
from .._plan.waves import Wave, WavePlanner, stranded_on_the_way
from .cluster_health_check import context_of
from .gates import read_gates
from .live_facts import add_live_facts
from .operation import (
    Call,
    read_cluster,
    source_of,
    where_matcher_for,
)
from .plan_request import PlanRequest
from .plan_result import PlanResult, present
from .readiness import gather

_OFFLINE = "a snapshot does not hold them"
_PROGRESS_INTERVAL = 10.0


def _live_settings(api: Api | None, nodes: Sequence[str]) -> dict[str, Json | str]:
    return dict(zip(nodes, parallel_map(lambda name: probes.kubelet_config(api, name) if api else _OFFLINE, nodes, 16)))


def _network_findings(request: PlanRequest, api: Api | None, cluster: Cluster) -> Iterator[Finding]:
    wanted = {role: parse_networks(request.networks.get(role), f"{role}_cidr") for role in ("pod", "service")}
    reserved = parse_networks(request.reserved_networks, "reserved_networks")
    if any(wanted.values()):
        yield from network_findings(cluster, wanted, reserved, probes.kubeadm_settings(api) if api else {})


def _wanted_etcd(named: str, api: Api | None, cluster: Cluster, due: Collection[str], goal: Goal) -> Version | None:
    if named:
        return None if named == "unchanged" else parse_version(named, "etcd_version")
    bundled = bundled_etcd(cluster, due, goal.version) if goal.version else None
    pinned = probes.kubeadm_settings(api).get("etcd", "") if api and bundled else ""
    return version_in(pinned) or bundled


def _unread_settings(live: Mapping[str, Json | str]) -> Iterator[Finding]:
    unread = {name: why for name, why in live.items() if isinstance(why, str)}
    if unread:
        why = next(iter(unread.values()))
        message = f"The kubelet settings of {listed(unread)} were not read ({why}), so they are not skipped."
        yield Finding("not_checked", WARNING, "Node", "", "configz", message, "It needs get on nodes/proxy.")


def _version_findings(request: PlanRequest, facts: Facts, due: Collection[str], outlook: Outlook) -> Iterator[Finding]:
    cluster, target, kubespray = facts.cluster, facts.target, request.kubespray
    if target is None:
        return
    advice = (ROUTE if outlook.route else "") if kubespray else STEPWISE
    yield from version_findings(cluster, due, target, advice)
    nodes, by_kubespray = cluster.nodes, kubespray.settings_by_node() if kubespray else {}
    changing = {name: own for name, own in facts.kubelets.items() if not target.is_met_by(nodes[name].kubelet_version)}
    yield from breakage_findings(cluster, changing, target, request.goal.settings, by_kubespray)


def _batch_findings(health: ClusterContext, waves: Sequence[Wave], policy: Policy) -> Iterator[Finding]:
    """Finds what a play with these batches would be refused for, beyond the forecast of each."""
    for wave in waves:
        if len(wave.nodes) > 1 and blockers(wave.findings):
            yield from batch_findings(health.cluster, wave.nodes, policy)
        if len(set(wave.nodes).intersection(health.members)) > 1:
            yield from quorum_findings(replace(health, leaving=wave.nodes), policy.cluster_wide())


def _progress(call: Call, total: int) -> Callable[[int], None]:
    said = time.monotonic()

    def say(planned: int) -> None:
        nonlocal said
        call.controller.check()
        if time.monotonic() - said > _PROGRESS_INTERVAL:
            call.controller.say(f"planning: {min(planned, total)} of {total} nodes have a wave")
            said = time.monotonic()

    return say


class _Waves(NamedTuple):
    waves: list[Wave]
    moves_to_rebalance: int = 0
    notes: Sequence[str] = ()


def _waves(call: Call, request: PlanRequest, health: ClusterContext, pools: Sequence[Pool], due: list[str]) -> _Waves:
    members, rules = {name: not is_down(health, name) for name in health.members}, request.waves

    def planner() -> WavePlanner:
        return WavePlanner(health.cluster, due, request.policy, members, _progress(call, len(due)))

    def planned(*, by_zone: bool) -> _Waves:
        own = planner()
        waves = own.plan(pools, rules.widths, by_zone=by_zone)
        zones = listed(own.narrowed_zones)
        notes = [f"No wave takes all the nodes of a zone ({zones}), so that pods can stay in it."] if zones else []
        rebalances = rules.rebalances and not request.policy.permanent
        return _Waves(waves, own.spread.moves_to_rebalance() if rebalances else 0, notes)

    if request.batches is not None:
        return _Waves(planner().each_alone(request.batches))
    first = planned(by_zone=rules.by_zone)
    if len({wave.zone for wave in first.waves if wave.zone}) > 1 and (stranded := stranded_on_the_way(first.waves)):
        second = planned(by_zone=False)
        if stranded_on_the_way(second.waves) < stranded:
            return second._replace(
                notes=["The waves do not go zone by zone, since that would leave pods with no room."]
            )
    return first


def _pools(request: PlanRequest, cluster: Cluster, due: Collection[str]) -> list[Pool]:
    """Shares all the cluster's workers out among the pools."""
    pools = [
        pool._replace(nodes=selected(pool.selector, cluster.nodes.values())) if pool.selector else pool
        for pool in request.waves.pools
    ]
    cluster.require_nodes(name for pool in pools for name in pool.nodes)
    pools = share_out(pools, (name for name, node in cluster.nodes.items() if not node.control_plane))
    if request.health.accepts_harm:  # A way back has neither canaries nor soaks.
        return [pool._replace(canary=False, soak=None) for pool in pools]
    done = set(request.waves.had_the_work).difference(due)
    return [pool._replace(canary=pool.canary and done.isdisjoint(pool.nodes)) for pool in pools]


def _awaited(finding: Finding) -> Finding:
    if finding.code != "data_not_synced" or finding.severity != BLOCKER:
        return finding
    return replace(
        finding, severity=WARNING, message=f"{finding.message} A roll waits for that before its first drain."
    )


def _of_these_nodes(findings: Iterable[Finding], nodes: Sequence[str]) -> list[Finding]:
    """Lowers each warning about a node that the run leaves alone, which is only for the record."""
    own = {"", *nodes}
    return [replace(f, severity=INFO) if f.severity == WARNING and f.node not in own else f for f in findings]


def _plan(call: Call, request: PlanRequest) -> tuple[Plan, Baseline]:
    policy, is_each_alone = request.policy, request.batches is not None
    with source_of(call) as api:
        kinds = (*FOR_FORECAST, "APIService", *(["ServiceCIDR"] if any(request.networks.get("service", ())) else []))
        cluster = read_cluster(call, api, kinds, where_matcher_for(call, policy, None))
        cluster.require_nodes((*request.nodes, *policy.by_node, *chain(*request.batches or ())))
        names, now = list(request.nodes) or sorted(cluster.nodes), api.now() if api else time.time()
        goal = replace(request.goal, resumption=replace(request.goal.resumption, now=now))
        live = _live_settings(api, names) if goal.settings else {}
        changes, skipped = due_nodes(cluster, names, goal, live, policy)
        for name in (name for name in request.needless if name in changes):
            del changes[name]
            skipped[name] = NEEDS_NOTHING
        if is_each_alone:  # Such a roll drains every node, whatever it has already.
            changes, skipped = {name: changes.get(name, []) for name in sorted(names)}, {}
        if api:
            asks_admission = request.asks_admission and not call.check_mode
            add_live_facts(call, api, cluster, changes, policy, asks_admission=asks_admission)
        general = [*_network_findings(request, api, cluster), *_unread_settings(live), *other_reboots(cluster)]
        facts = gather(api, cluster, changes, goal.version, request.add_ons, request.health.etcd_reports or {})
        outlook = outlook_of(request.kubespray, facts, changes) if request.kubespray else Outlook()
        readiness = [*readiness_of(replace(facts, versions_after=outlook.versions_after)), *outlook.rows]
        general += (row.finding for row in readiness if row.finding)
        general += [*outlook.findings, *_version_findings(request, facts, changes, outlook)]
        wanted_etcd = _wanted_etcd(request.etcd_version, api, cluster, changes, goal)
        health = context_of(call, cluster, replace(request.health, leaving=list(changes), is_roll=True))
        health = replace(
            health,
            leaving=(),
            readiness=probes.readiness(api) if api else None,
            gates=read_gates(call, api, cluster, request.health.gates),
        )
    whole_pools, own = _pools(request, cluster, changes), set(names)
    pools = [pool._replace(nodes=own.intersection(pool.nodes)) for pool in whole_pools]
    waves, moves_to_rebalance, notes = _waves(call, request, health, pools, list(changes))
    if cordoned := [name for name in changes if cluster.nodes[name].is_in_maintenance]:
        notes = [f"An earlier run has left {listed(cordoned)} cordoned, and this one goes on there.", *notes]
    findings = findings_of_waves(waves)
    if request.skips_blocked:  # never the control plane: the workers would overtake it
        skippable = changes.keys() - serial_nodes(cluster, health.etcd_nodes)
        findings = [finding.softened() if finding.node in skippable else finding for finding in findings]
    health_findings, baseline = assess(health, policy.cluster_wide(), tolerate_existing=True)
    if policy.permanent:
        findings += removal_findings(cluster, list(changes), health.etcd_nodes, policy)
    elif is_each_alone:
        findings += _batch_findings(health, waves, policy)
    elif waves:
        # A member that another tool has cordoned is still out when the next one goes.
        first = next((wave for wave in waves if not is_taken_by_another_tool(health, wave.nodes[0])), waves[0])
        health_findings += quorum_findings(replace(health, leaving=first.nodes), policy.cluster_wide())
    findings += [
        *_of_these_nodes(map(_awaited, health_findings), names),
        *map(policy.judge, general),
        *etcd_version_findings(cluster, health.etcd_reports or {}, wanted_etcd, policy, request.kubespray_etcd),
        *cluster_notices(cluster, policy),
        *map(policy.judge, empty_pool_findings(whole_pools)),
    ]
    findings += health.ownership.refusals(cluster.nodes[name] for name in changes)
    if not any(not_due.code == "finished" for not_due in skipped.values()):  # A rule may have served its purpose there.
        findings += policy.unused_rules(findings, FORECAST_CODES | PLAN_CODES | CLUSTER_CODES, changes)
    control_plane = {name for name in names if cluster.nodes[name].control_plane}
    seconds = estimated_seconds(waves, pools, request.waves.canary_soak, request.waves.wave_soak)
    findings = in_order(findings)
    plan = Plan(goal.version, changes, skipped, control_plane, waves, findings, readiness, seconds, outlook)
    waits = longest_waits(waves, policy)
    plan.other_nodes = sorted(cluster.nodes.keys() - plan.changes.keys() - plan.skipped.keys())
    plan.cluster_uid = cluster.namespaces["kube-system"].uid if "kube-system" in cluster.namespaces else ""
    return replace(plan, longest_waits=waits, moves_to_rebalance=moves_to_rebalance, notes=notes), baseline


def make_plan(call: Call, request: PlanRequest) -> PlanResult:
    for width in request.waves.widths:
        wave_width(width, 1)
    if request.report and not request.report.lower().endswith((".md", ".markdown", ".html", ".htm", ".json")):
        raise UserError(f"report: {request.report!r} must end in .md, .html or .json, which chooses the format.")
    with gc_paused():
        return present(call, request, *_plan(call, request))
