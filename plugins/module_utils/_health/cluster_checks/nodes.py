# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The cluster's nodes exist and are healthy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..._model.errors import did_you_mean
from ..context import ClusterContext, NodeContext
from ..issue import HealthIssue, about_node
from ..node_health import NODE_CHECKS, node_issues


def missing_nodes(names: Iterable[str], known: Iterable[str]) -> Iterator[HealthIssue]:
    present = set(known)
    for name in names:
        if name not in present:
            message = f"The cluster has no node named '{name}'.{did_you_mean(name, present)}"
            remedy = (
                "Check that its kubelet has joined. If the node has another name than its host, set safeupgrade_node."
            )
            yield HealthIssue(about_node(name, "node_missing", message, remedy))


def expected_nodes_exist(context: ClusterContext) -> Iterator[HealthIssue]:
    return missing_nodes(context.expected_nodes, context.cluster.nodes)


def nodes_healthy(context: ClusterContext) -> Iterator[HealthIssue]:
    checks = [check for check in NODE_CHECKS if check.on_every_node]
    earlier = context.baseline.nodes if context.baseline else {}
    for name, node in sorted(context.cluster.nodes.items()):
        is_vital = node.control_plane or name in context.members
        for issue in node_issues(NodeContext(context.cluster, node, earlier.get(name)), checks):
            if is_vital and issue.finding.code == "node_not_ready":
                yield issue._replace(key="")  # it blocks even if it was so before
            else:
                yield issue
