# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which nodes a drain taints, so that its pods go elsewhere."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._forecast.move import Move
from .._model.cluster import Cluster
from .._model.endpoints import ports_of
from .._scheduler.load import BEARABLE_LOAD, load_of
from .._scheduler.spread import keeps_to_zones

_TAINTS_A_NODE = 4  # for each node that is drained, which keeps a roll's writes in step with its nodes


def nodes_to_taint(
    cluster: Cluster, draining: Sequence[str], waiting: Sequence[str], moves: Iterable[Move]
) -> list[str]:
    """Returns the emptiest of the nodes that are still to be upgraded, which the scheduler would favour.

    It leaves out those that a zone needs to keep its pods, and all if the other nodes could not bear the pods.
    """
    nodes, excluded = cluster.nodes, {*draining, *waiting}
    others = [name for name, node in nodes.items() if name not in excluded and node.is_open]
    if not _can_bear(cluster, others, draining):
        return []
    for zone in {nodes[move.pod.node].zone for move in moves if keeps_to_zones(cluster, move.pod)}:
        if not _can_bear(cluster, [name for name in others if nodes[name].zone == zone], draining):
            waiting = [name for name in waiting if nodes[name].zone != zone]
    return sorted(waiting, key=lambda name: load_of(cluster, [name]))[: _TAINTS_A_NODE * len(draining)]


def _can_bear(cluster: Cluster, nodes: Sequence[str], draining: Sequence[str]) -> bool:
    return bool(nodes) and load_of(cluster, nodes, also_from=draining) <= BEARABLE_LOAD


def unbalanced_nodes(cluster: Cluster, moves: Iterable[Move]) -> list[str]:
    """Returns the nodes that no load balancer sends to, if a pod moves that can be reached only on its own node."""
    if not any(port.is_from_outside for move in moves for port in ports_of(cluster, move.pod)):
        return []
    return [name for name, node in cluster.nodes.items() if not node.is_balanced and not node.unschedulable]
