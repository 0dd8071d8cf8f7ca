# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A node must declare the features that a pod uses. Kubelets differ in that in the middle of an upgrade."""

from __future__ import annotations

from ..._model.pod import Pod
from ..cluster import NodeInfo, SimulatedCluster
from ..reason import Check, Reason, Reasons


def node_declared_features(simulated: SimulatedCluster, pod: Pod) -> Check | None:
    if not pod.spec.required_features:
        return None
    # Where no node declares a feature, the scheduler does not ask for it, or the pod would not be running.
    declared = {feature for node in simulated.cluster.nodes.values() for feature in node.declared_features}
    required = pod.spec.required_features & declared

    def check(node_info: NodeInfo) -> Reasons:
        missing = ", ".join(sorted(required - node_info.node.declared_features))
        if not missing:
            return ()
        detail = f"{node_info.name} does not declare {missing}"
        return (Reason("node(s) didn't match Pod's required features", detail, "upgrade another node first"),)

    return check
