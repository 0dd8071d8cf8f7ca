# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The whole upgrade, before it starts."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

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
from .._model.duration import parse_duration
from .._model.errors import UserError
from .._model.finding import BLOCKER, INFO, WARNING, Finding, blockers, in_order
from .._model.policy import Policy, parse_policy
from .._model.raw import Json, timestamp
from .._model.text import listed
from .._model.version import Version, parse_version, version_in
from .._plan.breakage import breakage_findings
from .._plan.estimate import estimated_seconds
from .._plan.etcd_version import bundled_etcd, etcd_version_findings
from .._plan.networks import network_findings, parse_networks
from .._plan.other_tools import other_reboots
from .._plan.plan import Goal, Plan, Resumption, due_nodes, findings_of_waves
from .._plan.pools import Pool, empty_pool_findings, parse_pools, selected, share_out, wave_width
from .._plan.readiness.checks import readiness_of
from .._plan.readiness.facts import Facts
from .._plan.versions import version_findings
from .._plan.waves import Wave, WavePlanner
from .._report import outline
from .._report.findings import allow_rules
from .._report.markdown import as_markdown
from .._report.page import as_page
from .cluster_health_check import context_of
from .gates import checked_gates, read_gates
from .live_facts import add_live_facts
from .operation import (
    CONNECTION,
    ETCD,
    GATES,
    NODES,
    PERMANENT,
    POLICY,
    READ_ONLY,
    TAKE_OVER,
    Call,
    Operation,
    Params,
    node_names,
    read_cluster,
    result_of,
    source_of,
    where_matcher_for,
)
from .readiness import gather

_OFFLINE = "a snapshot does not hold them"
_PROGRESS_INTERVAL = 10.0


def _check_options(params: Json) -> None:
    for width in params["max_parallel"].split(","):
        wave_width(width, 1)
    if params["permanent"] and not params["node"]:
        raise UserError("permanent: name the nodes that will not return, with node.")
    if not all(isinstance(batch, list) and batch for batch in params["batches"] or ()):
        raise UserError("batches: give a list of node names for each batch.")
    if params["report"] and not params["report"].lower().endswith((".md", ".markdown", ".html", ".htm")):
        raise UserError(f"report: {params['report']!r} must end in .md or .html, which chooses the format.")


def _live_settings(api: Api | None, nodes: Sequence[str]) -> dict[str, Json | str]:
    return dict(zip(nodes, parallel_map(lambda name: probes.kubelet_config(api, name) if api else _OFFLINE, nodes, 16)))


def _goal(call: Call, api: Api | None) -> Goal:
    params = call.params
    within = parse_duration(params["resume_within"], "resume_within") if params["resume_within"] else None
    return Goal(
        version=parse_version(params["kube_version"], "kube_version", may_be_minor=True),
        settings=params["kubelet_config"] or {},
        resumption=Resumption(
            params["roll"] or "", params["roll_digest"] or "", api.now() if api else time.time(), within
        ),
        skips_matching=params["skip_matching"],
        is_least=params["skip_newer"],
    )


def _network_findings(params: Params, api: Api | None, cluster: Cluster) -> Iterator[Finding]:
    wanted = {role: parse_networks(params[f"{role}_cidr"], f"{role}_cidr") for role in ("pod", "service")}
    reserved = parse_networks(params["reserved_networks"], "reserved_networks")
    if any(wanted.values()):
        yield from network_findings(cluster, wanted, reserved, probes.kubeadm_settings(api) if api else {})


def _wanted_etcd(params: Params, api: Api | None, cluster: Cluster, due: Collection[str], goal: Goal) -> Version | None:
    if params["etcd_version"]:
        return None if params["etcd_version"] == "unchanged" else parse_version(params["etcd_version"], "etcd_version")
    bundled = bundled_etcd(cluster, due, goal.version) if goal.version else None
    pinned = probes.kubeadm_settings(api).get("etcd", "") if api and bundled else ""
    return version_in(pinned) or bundled


def _unread_settings(live: Mapping[str, Json | str]) -> Iterator[Finding]:
    unread = {name: why for name, why in live.items() if isinstance(why, str)}
    if unread:
        why = next(iter(unread.values()))
        message = f"The kubelet settings of {listed(unread)} were not read ({why}), so they are not skipped."
        yield Finding("not_checked", WARNING, "Node", "", "configz", message, "It needs get on nodes/proxy.")


def _breakage(facts: Facts, goal: Goal, target: Version) -> Iterator[Finding]:
    nodes = facts.cluster.nodes
    changing = {name: own for name, own in facts.kubelets.items() if not target.is_met_by(nodes[name].kubelet_version)}
    return breakage_findings(facts.cluster, changing, target, goal.settings)


def _batch_findings(health: ClusterContext, waves: Sequence[Wave], policy: Policy) -> Iterator[Finding]:
    """What a play with these batches would be refused for, beyond the forecast of each."""
    for wave in waves:
        if len(wave.nodes) > 1 and blockers(wave.findings):
            yield from batch_findings(health.cluster, wave.nodes, policy)
        if len(set(wave.nodes).intersection(health.members)) > 1:
            yield from quorum_findings(replace(health, leaving=wave.nodes), policy.cluster_wide())


def _progress(call: Call, total: int) -> Callable[[int], None]:
    said = time.monotonic()

    def say(planned: int) -> None:
        nonlocal said
        if time.monotonic() - said > _PROGRESS_INTERVAL:
            call.controller.say(f"planning: {min(planned, total)} of {total} nodes have a wave")
            said = time.monotonic()

    return say


def _waves(call: Call, health: ClusterContext, pools: Sequence[Pool], due: list[str], policy: Policy) -> list[Wave]:
    params = call.params
    members = {name: not is_down(health, name) for name in health.members}
    planner = WavePlanner(health.cluster, due, policy, members, _progress(call, len(due)))
    if params["each_alone"]:
        return planner.each_alone(params["batches"] or ())
    return planner.plan(pools, params["max_parallel"].split(","), by_zone=params["by_zone"])


def _pools(params: Params, cluster: Cluster, names: Sequence[str]) -> list[Pool]:
    pools = [
        pool._replace(nodes=selected(pool.selector, cluster.nodes.values())) if pool.selector else pool
        for pool in parse_pools(params["pools"], "pools", "nodes")
    ]
    cluster.require_nodes(name for pool in pools for name in pool.nodes)
    pools = share_out(pools, (name for name in names if not cluster.nodes[name].control_plane))
    return [pool._replace(canary=False, soak=None) for pool in pools] if params["rolls_back"] else pools


def _awaited(finding: Finding) -> Finding:
    if finding.code != "data_not_synced" or finding.severity != BLOCKER:
        return finding
    return replace(
        finding, severity=WARNING, message=f"{finding.message} A roll waits for that before its first drain."
    )


def _of_these_nodes(findings: Iterable[Finding], nodes: Sequence[str]) -> list[Finding]:
    """A warning about a node that the run leaves alone is only for the record."""
    own = {"", *nodes}
    return [replace(f, severity=INFO) if f.severity == WARNING and f.node not in own else f for f in findings]


def make_plan(call: Call) -> tuple[Plan, Baseline]:
    params, policy = call.params, parse_policy(call.params)
    gates = checked_gates(call)
    names = node_names(params) if params["node"] else []
    with source_of(call) as api:
        kinds = (*FOR_FORECAST, "APIService", *(["ServiceCIDR"] if params["service_cidr"] else []))
        cluster = read_cluster(call, api, kinds, where_matcher_for(call, policy, None))
        cluster.require_nodes((*names, *policy.by_node, *chain(*params["batches"] or ())))
        names, goal = names or sorted(cluster.nodes), _goal(call, api)
        live = _live_settings(api, names) if goal.settings else {}
        changes, skipped = due_nodes(cluster, names, goal, live, policy)
        if params["each_alone"]:  # such a roll drains every node, whatever it has already
            changes, skipped = {name: changes.get(name, []) for name in sorted(names)}, {}
        if api:
            asks_admission = params["ask_admission"] and not call.check_mode
            add_live_facts(call, api, cluster, changes, policy, asks_admission=asks_admission)
        general = [*_network_findings(params, api, cluster), *_unread_settings(live), *other_reboots(cluster)]
        facts = gather(call, api, cluster, changes, goal.version)
        readiness = readiness_of(facts)
        general += (row.finding for row in readiness if row.finding)
        if goal.version:
            general += [*version_findings(cluster, changes, goal.version), *_breakage(facts, goal, goal.version)]
        wanted_etcd = _wanted_etcd(params, api, cluster, changes, goal)
        health = context_of(call, cluster, list(changes), is_roll=True)
        health = replace(
            health,
            leaving=(),
            readiness=probes.readiness(api) if api else None,
            gates=read_gates(call, api, cluster, gates),
        )
    pools = _pools(params, cluster, names)
    waves = _waves(call, health, pools, list(changes), policy)
    findings = findings_of_waves(waves)
    if params["skip_blocked"]:  # never the control plane: the workers would overtake it
        skippable = changes.keys() - serial_nodes(cluster, health.etcd_nodes)
        findings = [finding.softened() if finding.node in skippable else finding for finding in findings]
    health_findings, baseline = assess(health, policy.cluster_wide(), tolerate_existing=True)
    if policy.permanent:
        findings += removal_findings(cluster, list(changes), health.etcd_nodes, policy)
    elif params["each_alone"]:
        findings += _batch_findings(health, waves, policy)
    elif waves:
        # A member that another tool has cordoned is still out when the next one goes.
        first = next((wave for wave in waves if not is_taken_by_another_tool(health, wave.nodes[0])), waves[0])
        health_findings += quorum_findings(replace(health, leaving=first.nodes), policy.cluster_wide())
    findings += [
        *_of_these_nodes(map(_awaited, health_findings), names),
        *map(policy.judge, general),
        *etcd_version_findings(cluster, health.etcd_reports or {}, wanted_etcd, policy),
        *cluster_notices(cluster, policy),
        *map(policy.judge, empty_pool_findings(_pools(params, cluster, list(cluster.nodes)))),
    ]
    findings += health.ownership.refusals(cluster.nodes[name] for name in changes)
    findings += policy.unused_rules(findings, FORECAST_CODES | PLAN_CODES | CLUSTER_CODES, changes)
    control_plane = {name for name in names if cluster.nodes[name].control_plane}
    soaks = [parse_duration(params[name], name) for name in ("canary_soak", "wave_soak")]
    seconds = estimated_seconds(waves, pools, *soaks)
    return Plan(goal.version, changes, skipped, control_plane, waves, in_order(findings), readiness, seconds), baseline


def _data(plan: Plan, hosts: dict[str, str]) -> Json:
    batches = outline.worker_batches(plan, hosts)
    return {
        "verdict": outline.verdict_of(plan).level,
        "waves": [wave.nodes for wave in plan.waves],
        "wave_roles": [wave.role for wave in plan.waves],
        "wave_pools": [wave.pool for wave in plan.waves],
        "wave_zones": [wave.zone for wave in plan.waves],
        "estimated_seconds": plan.seconds,
        "changes": {name: [change._asdict() for change in changes] for name, changes in plan.changes.items()},
        "skipped_nodes": {name: not_due.reason for name, not_due in plan.skipped.items()},
        "skip_codes": {name: not_due.code for name, not_due in plan.skipped.items()},
        "control_plane_nodes": sorted(plan.control_plane),
        "moves": [
            {
                "wave": number,
                "pod": move.pod.key,
                "from": move.pod.node,
                "to": move.target or None,
                "action": move.method,
            }
            for number, wave in enumerate(plan.waves, 1)
            for move in wave.moves
        ],
        "outages": [{"wave": n, "workload": key, "lasts": span} for n, key, span in outline.outages(plan)],
        "losses": [{"pod": f"{item.namespace}/{item.name}", "code": item.code} for item in outline.losses(plan)],
        "readiness": [
            {key: getattr(row, key) for key in ("subject", "version", "state", "detail")} for row in plan.readiness
        ],
        "readiness_text": outline.section_text(outline.readiness_section(plan)),
        "host_order": [host for batch in batches for host in batch],
        "serial": list(map(len, batches)),
    }


def _how_to_apply(plan: Plan, max_parallel: str) -> str:
    """Without the version and the width that were planned, it would be another roll."""
    version = [f"kube_version={plan.target}{'.PATCH' if plan.target.is_channel else ''}"] if plan.target else []
    variables = [
        *version,
        f"safeupgrade_max_parallel={max_parallel}",
        "safeupgrade_tasks=FILE",
        "safeupgrade_apply=true",
    ]
    return f"ansible-playbook safeupgrade.k8s.rolling_upgrade -i INVENTORY -e {' -e '.join(variables)}"


def run(call: Call) -> Json:
    params = dict(call.params)
    _check_options(params)
    hosts = params["inventory_names"] or {}
    with gc_paused():
        plan, baseline = make_plan(call)
        how_to_apply = params["apply_command"]
        if how_to_apply is None:
            how_to_apply = _how_to_apply(plan, params["max_parallel"])
        sections = outline.outline_of(plan, how_to_apply, call.source)
        result = result_of(plan.findings, "Upgrade plan", params["fail_on"], **_data(plan, hosts))
    text = outline.as_text(sections, with_detail=params["list_moves"])
    result.update(text=text, allow=allow_rules(result["findings"]), baseline=baseline.as_dict())
    if call.diff_mode:
        result["diff"] = {"prepared": result["text"]}
    if params["report"]:
        dated = sections._replace(source=f"{sections.source} Planned at {timestamp(time.time())}.")
        is_page = params["report"].lower().endswith((".html", ".htm"))
        text = as_page(plan, dated) if is_page else as_markdown(dated)
        result["report"] = call.controller.save(params["report"], text, False)
    return result


OPERATION = Operation(
    {
        **CONNECTION,
        **READ_ONLY,
        **POLICY,
        **PERMANENT,
        **ETCD,
        **GATES,
        "add_ons": {"type": "list", "elements": "raw"},
        **TAKE_OVER,
        "node": NODES,
        "expected_nodes": NODES,
        "resume_within": {"type": "str"},
        "skip_matching": {"type": "bool", "default": True},
        "kube_version": {"type": "str"},
        "etcd_version": {"type": "str"},
        "kubelet_config": {"type": "dict"},
        "max_parallel": {"type": "str", "default": "20%"},
        "pools": {"type": "list", "elements": "raw"},
        "by_zone": {"type": "bool", "default": True},
        "canary_soak": {"type": "str", "default": "60s"},
        "wave_soak": {"type": "str", "default": "0"},
        "rolls_back": {"type": "bool", "default": False},
        "skip_blocked": {"type": "bool", "default": False},
        "ask_admission": {"type": "bool", "default": False},
        "list_moves": {"type": "bool", "default": False},
        "timeout": {"type": "str", "default": "360s"},
        "skip_newer": {"type": "bool", "default": False},
        "batches": {"type": "list", "elements": "raw"},
        "each_alone": {"type": "bool", "default": False},
        **{name: {"type": "list", "elements": "str"} for name in ("pod_cidr", "service_cidr", "reserved_networks")},
        "inventory_names": {"type": "dict"},
        **{name: {"type": "str"} for name in ("report", "roll", "roll_digest", "apply_command")},
    },
    run,
)
