# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""safe_drain's states that move no pods: cordoned and uncordoned."""

from __future__ import annotations

import time
from collections.abc import Sequence

from .._drain.identity import is_beating
from .._drain.lock import cluster_lock
from .._drain.recovery import Leftover, drain_leftovers, undo_all
from .._drain.run import DrainRun
from .._health.issue import about_node
from .._health.notices import unreadable_state
from .._kube.api import Api
from .._kube.reader import Reader, on_nodes, read_nodes
from .._model.annotations import HEARTBEAT_EXPIRY
from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.finding import INFO, Finding
from .._model.ownership import describe
from .._model.policy import Policy
from .._model.raw import Json
from .._model.text import listed
from .operation import Call, ownership_of, result_of


def _busy(api: Api, cluster: Cluster, nodes: Sequence[str]) -> list[Finding]:
    beats = {name: cluster.nodes[name].heartbeat for name in nodes}
    return [
        about_node(
            name, "node_busy", f"Another run ({describe(beat.run)}) is draining {name}.", "Wait for it, or stop it."
        )
        for name, beat in beats.items()
        if beat and is_beating(beat, api.now())
    ]


def await_other_runs(call: Call, api: Api, cluster: Cluster, nodes: Sequence[str], deadline: float) -> list[Finding]:
    """Waits just long enough to tell a killed run from a live one. Returns a blocker for each node that stays busy."""
    busy = _busy(api, cluster, nodes)
    for finding in busy:
        call.controller.say(f"waiting: {finding.message}")
    deadline = min(deadline, time.monotonic() + HEARTBEAT_EXPIRY + 2)
    while busy and not call.check_mode and time.monotonic() < deadline:
        time.sleep(0.25)
        call.controller.check()
        busy = _busy(api, read_nodes(api, nodes), nodes)
    return busy


def require_workable(cluster: Cluster, nodes: Sequence[str]) -> None:
    """Raises if a node is unknown, or has a mark that cannot be read and so must not be written over."""
    cluster.require_nodes(nodes)
    for name in nodes:
        for finding in unreadable_state(cluster.nodes[name]):
            raise UserError(f"{finding.message} {finding.fix}")


def is_ours(cluster: Cluster, name: str, policy: Policy) -> bool:
    """Says whether the node's cordon is ours to lift, once we have drained the node."""
    node = cluster.nodes[name]
    return policy.on(name).adopt_cordon or (node.cordon.owned if node.cordon else not node.unschedulable)


def needs_cordon(cluster: Cluster, name: str, policy: Policy) -> bool:
    mark = cluster.nodes[name].cordon
    return mark is None or mark.owned != is_ours(cluster, name, policy)


def foreign_cordons(cluster: Cluster, nodes: Sequence[str], policy: Policy) -> list[Finding]:
    return [
        about_node(
            name,
            "cordon_foreign",
            f"Someone else cordoned {name}, so it stays cordoned.",
            f"kubectl uncordon {name}",
            INFO,
        )
        for name in nodes
        if not is_ours(cluster, name, policy)
    ]


def schedulability(cordoned: dict[str, bool]) -> str:
    return "".join(f"{name}: {'cordoned' if state else 'schedulable'}\n" for name, state in cordoned.items())


def _result(call: Call, cluster: Cluster, after: dict[str, bool], findings: list[Finding], changed: bool) -> Json:
    before = {name: cluster.nodes[name].unschedulable for name in after}
    subject = f"{call.params['state'].capitalize()} {listed(after)}"
    diff = {"diff": {"before": schedulability(before), "after": schedulability(after)}} if call.diff_mode else {}
    return {**result_of(findings, subject, pods=[], nodes=list(after)), **diff, "changed": changed}


def held_by_others(call: Call, cluster: Cluster, nodes: Sequence[str]) -> list[Finding]:
    if not any(cluster.nodes[name].roll for name in nodes):
        return []
    return ownership_of(call, cluster).refusals(cluster.nodes[name] for name in nodes)


def cordon(call: Call, api: Api, nodes: list[str], policy: Policy, deadline: float) -> Json:
    cluster = Reader(api).read(("Node", "Pod", "DaemonSet", "CSINode"), {"Pod": on_nodes(nodes)})
    require_workable(cluster, nodes)
    cluster.require_nodes(policy.by_node)
    if busy := held_by_others(call, cluster, nodes):
        return result_of(busy, f"Refused to cordon {listed(nodes)}", pods=[], nodes=[])
    pending = [name for name in nodes if needs_cordon(cluster, name, policy)]
    if pending and not call.check_mode:
        run = DrainRun(api, call.controller, policy, "")
        with cluster_lock(api, run.name, call.controller, deadline):
            run.cordon(cluster, pending, None, {})
    return _result(call, cluster, dict.fromkeys(nodes, True), foreign_cordons(cluster, nodes, policy), bool(pending))


def before_uncordon(
    call: Call, api: Api, nodes: Sequence[str], deadline: float, seen: Cluster | None = None
) -> tuple[Cluster, list[Finding], list[Leftover]]:
    """Returns the nodes as they are now, a blocker for each that another run has, and what an uncordon must undo.

    `seen` has the nodes and their pods, if the caller has just read those.
    """
    cluster = seen or read_nodes(api, nodes)
    require_workable(cluster, nodes)
    busy = held_by_others(call, cluster, nodes)
    if not busy and any(cluster.nodes[name].heartbeat or cluster.nodes[name].soft_taint for name in nodes):
        busy = await_other_runs(call, api, cluster, nodes, deadline)
        cluster = Reader(api).read(("Node",))  # a run that has not ended may have marked other nodes too
    leftovers = drain_leftovers(api, cluster, nodes, ownership_of(call, cluster), has_pods=cluster is seen)
    return cluster, busy, [item for item in leftovers if not item.live]


def uncordon(call: Call, api: Api, nodes: list[str], policy: Policy, deadline: float) -> Json:
    cluster, busy, leftovers = before_uncordon(call, api, nodes, deadline)
    if busy:
        return result_of(busy, f"Refused to uncordon {listed(nodes)}", pods=[], nodes=[])
    if not call.check_mode:
        undo_all(api, leftovers, policy.traffic_delay)
    after = {name: not is_ours(cluster, name, Policy()) for name in nodes}
    return _result(call, cluster, after, foreign_cordons(cluster, nodes, Policy()), bool(leftovers))
