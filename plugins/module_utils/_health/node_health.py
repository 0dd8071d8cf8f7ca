# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether a node is really in service."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from .._model.cluster import Cluster
from .._model.duration import format_duration
from .._model.node import Node
from .baseline import NodeBaseline
from .context import NodeContext
from .issue import HealthIssue, about_node
from .node_checks import conditions, daemon_sets, kubelet, pods, upgrade

_CONTROL_PLANE_STABLE_FOR = 15.0


class NodeCheck(NamedTuple):
    run: Callable[[NodeContext], Iterable[HealthIssue]]
    even_if_not_ready: bool = False  # most would only repeat that the node is down, and hide the cause
    on_every_node: bool = False  # the cluster's check runs it too


NODE_CHECKS = [
    NodeCheck(conditions.node_ready, even_if_not_ready=True, on_every_node=True),
    NodeCheck(conditions.no_pressure, even_if_not_ready=True, on_every_node=True),
    NodeCheck(conditions.runtime_known),
    NodeCheck(upgrade.kubelet_version, even_if_not_ready=True),
    NodeCheck(upgrade.api_server_version),
    NodeCheck(upgrade.rebooted, even_if_not_ready=True),
    NodeCheck(upgrade.csi_drivers_registered, even_if_not_ready=True),
    NodeCheck(upgrade.resources_offered),
    NodeCheck(daemon_sets.daemon_sets_ready, on_every_node=True),
    NodeCheck(pods.control_plane_pods_ready, on_every_node=True),
    NodeCheck(pods.static_pods_ready, on_every_node=True),
    NodeCheck(pods.no_stuck_pods),
    NodeCheck(pods.required_pods_ready),
    NodeCheck(kubelet.enough_disk),
    NodeCheck(kubelet.kubelet_alive),
    NodeCheck(kubelet.kubelet_settings),
]


def node_issues(context: NodeContext, checks: Iterable[NodeCheck] = NODE_CHECKS) -> Iterator[HealthIssue]:
    for check in checks:
        if context.node.ready or check.even_if_not_ready:
            yield from check.run(context)


def existing_issues(cluster: Cluster, node: Node) -> dict[str, int]:
    """For a baseline: the level of each issue that the node has now."""
    context = NodeContext(cluster, node)
    return {issue.key: issue.level for check in NODE_CHECKS for issue in check.run(context) if issue.key}


def facts_of(cluster: Cluster, node: Node) -> NodeBaseline:
    drivers = sorted(cluster.csi_nodes.get(node.name, ()))
    static_pods = pods.static_pods_to_expect(cluster, node.name)
    return NodeBaseline(node.boot_id, node.kubelet_version, drivers, static_pods, allocatable=dict(node.allocatable))


def stability_issues(context: NodeContext, healthy_for: float, timeout: float) -> Iterator[HealthIssue]:
    """For a node that passes every check. A new kubelet reports Ready, and only then restarts its static pods."""
    node, wanted = context.node, context.expected.stable_for
    if wanted is None:
        wanted = _CONTROL_PLANE_STABLE_FOR if node.control_plane or node.shows_datastore else 0
    wanted = min(wanted, timeout / 2)
    if healthy_for < wanted:
        message = f"{node.name} has not yet been healthy for {format_duration(wanted)} without a break."
        yield HealthIssue(about_node(node.name, "control_plane_unsteady", message, "Find what keeps restarting there."))
