# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""How full nodes are."""

from __future__ import annotations

from collections.abc import Sequence

from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.quantity import Resources, add_into

BEARABLE_LOAD = 0.8  # a roll steers no pods to nodes that would be fuller than this


def load_of(cluster: Cluster, nodes: Sequence[str], more: Sequence[Pod] = ()) -> float:
    """Returns the largest share of the nodes' CPU, memory or pod slots in request, with `more` pods on them."""
    pods = [pod for name in nodes for pod in cluster.pods_on(name) if not pod.finished]
    pods += more
    used: Resources = {}
    room: Resources = {}
    for pod in pods:
        add_into(used, pod.usage, 1)
    for name in nodes:
        add_into(room, cluster.nodes[name].allocatable, 1)
    used["pods"] = len(pods) * 1000  # quantities are in thousandths
    return max(used.get(resource, 0) / (room.get(resource) or 1) for resource in ("cpu", "memory", "pods"))
