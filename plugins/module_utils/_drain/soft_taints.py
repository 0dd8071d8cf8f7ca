# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which nodes a drain taints, so that its pods go elsewhere."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._forecast.move import Move
from .._model.cluster import Cluster
from .._model.constraints import untolerated
from .._model.endpoints import ports_of
from .._scheduler.load import BEARABLE_LOAD, load_of
from .._scheduler.spread import keeps_to_zones

_TAINTS_A_NODE = 4  # for each node that is drained, which keeps a roll's writes in step with its nodes


def nodes_to_taint(
    cluster: Cluster, draining: Sequence[str], waiting: Sequence[str], moves: Sequence[Move]
) -> list[str]:
    """Returns the emptiest of the nodes that are still to be upgraded, which the scheduler would favour.

    It leaves out those that a zone needs to keep its pods, and all if the other nodes could not bear the pods.
    """
    nodes, excluded = cluster.nodes, {*draining, *waiting}
    others = [name for name, node in nodes.items() if name not in excluded and node.is_open]
    if not others or load_of(cluster, others, [move.pod for move in moves]) > BEARABLE_LOAD:
        return []
    waiting = sorted(waiting, key=lambda name: load_of(cluster, [name]))
    keeping = [move.pod for move in moves if keeps_to_zones(cluster, move.pod)]
    for zone in {nodes[pod.node].zone for pod in keeping}:
        pods = [pod for pod in keeping if nodes[pod.node].zone == zone]
        takers = [name for name in others if nodes[name].zone == zone]
        for name in [name for name in waiting if nodes[name].zone == zone]:
            # An untainted node also attracts the other pods, which then move twice. So these nodes may get full.
            if takers and load_of(cluster, takers, pods) <= 1:
                break
            takers.append(name)
            waiting.remove(name)
    return waiting[: _TAINTS_A_NODE * len(draining)]


def with_unbalanced_nodes(
    cluster: Cluster, draining: Sequence[str], avoided: Sequence[str], moves: Iterable[Move]
) -> list[str]:
    """Adds the nodes that no load balancer sends to, if a pod moves that can be reached only on its own node."""
    local = [move.pod for move in moves if any(port.is_from_outside for port in ports_of(cluster, move.pod))]
    takers = [
        node
        for node in (cluster.nodes.values() if local else ())
        if node.name not in draining and not node.unschedulable
        if not all(untolerated(node.taints, pod.spec.tolerations) for pod in local)
    ]
    unbalanced = {node.name for node in takers if not node.is_balanced}
    if unbalanced and {node.name for node in takers} <= unbalanced.union(avoided):
        return sorted(unbalanced)  # A taint on every node steers nothing, and being reached matters most.
    return [*avoided, *sorted(unbalanced.difference(avoided))]
