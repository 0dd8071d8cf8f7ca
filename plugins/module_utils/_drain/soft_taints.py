# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which of the nodes that are still to be upgraded a roll taints, so that a drain's pods go elsewhere."""

from __future__ import annotations

from collections.abc import Sequence

from .._model.cluster import Cluster
from .._scheduler.load import BEARABLE_LOAD, load_of

_TAINTS_A_NODE = 4  # for each node that is drained, which keeps a roll's writes in step with its nodes


def nodes_to_taint(cluster: Cluster, draining: Sequence[str], waiting: Sequence[str]) -> list[str]:
    """Returns the emptiest waiting nodes, which the scheduler would favour.

    It returns none if the other nodes could not bear the pods.
    """
    excluded = {*draining, *waiting}
    others = [name for name, node in cluster.nodes.items() if name not in excluded and node.is_open]
    if not others or load_of(cluster, others, also_from=draining) > BEARABLE_LOAD:
        return []
    return sorted(waiting, key=lambda name: load_of(cluster, [name]))[: _TAINTS_A_NODE * len(draining)]
