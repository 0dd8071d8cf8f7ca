# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""kube-scheduler's filter plugins, in its order."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .._model.pod import Pod
from .cluster import SimulatedCluster
from .filters import features, node, topology, volume
from .reason import Check


def _no_owners(_simulated: SimulatedCluster, _pod: Pod) -> set[str]:
    return set()


class Filter(NamedTuple):
    name: str
    # Gives the check of one node, or None where the pod has nothing for this filter to check.
    prepare: Callable[[SimulatedCluster, Pod], Check | None]
    # The owners whose pods, by where they land, can open or close many nodes to this pod at once.
    # If any of them is moving too, the drain is tried in other orders.
    depends_on: Callable[[SimulatedCluster, Pod], set[str]]
    # Placement gets the same answer from `SimulatedCluster.eligible` or `has_room`, and runs this only to explain.
    has_fast_path: bool = False


FILTERS = [
    Filter("NodeUnschedulable", node.node_unschedulable, _no_owners, has_fast_path=True),
    Filter("TaintToleration", node.taint_toleration, _no_owners, has_fast_path=True),
    Filter("NodeAffinity", node.node_affinity, _no_owners, has_fast_path=True),
    Filter("NodePorts", node.node_ports, _no_owners),
    Filter("NodeResourcesFit", node.node_resources_fit, _no_owners, has_fast_path=True),
    Filter("VolumeRestrictions", volume.volume_restrictions, _no_owners),
    Filter("NodeVolumeLimits", volume.node_volume_limits, _no_owners),
    Filter("VolumeBinding, VolumeZone", volume.volume_binding, _no_owners),
    Filter("PodTopologySpread", topology.pod_topology_spread, topology.owners_in_spread),
    Filter("InterPodAffinity", topology.pod_affinity, topology.owners_in_affinity),
    Filter("InterPodAffinity, for anti-affinity", topology.pod_anti_affinity, topology.owners_in_anti_affinity),
    Filter("NodeDeclaredFeatures", features.node_declared_features, _no_owners),
]
