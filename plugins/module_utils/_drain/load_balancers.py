# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Takes drained nodes out of the load balancers, and gives those the time to notice."""

from __future__ import annotations

import time
from collections.abc import Sequence

from .._kube.api import Api
from .._kube.reader import parallel_map
from .._model.annotations import EXCLUDE_FROM_BALANCERS
from .._model.cluster import Cluster
from .._model.raw import Labels
from . import node_writes


class LoadBalancers:
    def __init__(self, api: Api, cluster: Cluster, nodes: Sequence[str], delay: float) -> None:
        self._api, self._cluster, self._nodes, self._delay = api, cluster, nodes, delay
        is_balanced = any(cluster.nodes[name].labels.get(EXCLUDE_FROM_BALANCERS) != "true" for name in nodes)
        self._is_in_use = is_balanced and any(service.is_exposed for service in cluster.services.values())
        self._noticed_at = 0.0

    @property
    def labels(self) -> Labels:
        """None, if no other node would be left to announce the Services."""
        others = (node for name, node in self._cluster.nodes.items() if name not in self._nodes and node.ready)
        leaves = self._delay and any(EXCLUDE_FROM_BALANCERS not in node.labels for node in others)
        return {EXCLUDE_FROM_BALANCERS: "true"} if leaves else {}

    @property
    def seconds_left(self) -> float:
        return max(0, self._noticed_at - time.monotonic())

    def leave(self) -> None:
        """Starts the delay. Where no balancer is in use, the labels wait for the drain's last write."""
        if self._is_in_use and not self._noticed_at and (labels := self.labels):
            parallel_map(lambda name: node_writes.set_labels(self._api, name, labels), self._nodes)
            self._noticed_at = time.monotonic() + self._delay
