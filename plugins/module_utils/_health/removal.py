# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether the control plane can do without some nodes for good."""

from __future__ import annotations

from collections.abc import Sequence

from .._model.cluster import Cluster
from .._model.control_plane import api_server_nodes, serial_nodes
from .._model.finding import BLOCKER, WARNING, Finding
from .._model.policy import Policy
from .._model.text import listed
from .cluster_checks import quorum
from .context import ClusterContext
from .issue import about_cluster


def removal_findings(
    cluster: Cluster, nodes: Sequence[str], etcd_nodes: Sequence[str], policy: Policy
) -> list[Finding]:
    if not serial_nodes(cluster, etcd_nodes).intersection(nodes):
        return []
    context = ClusterContext(cluster, leaving=nodes, etcd_nodes=etcd_nodes, is_roll=True)
    findings = []
    if not any(cluster.nodes[name].ready for name in api_server_nodes(cluster) if name not in nodes):
        message = f"Without {listed(nodes)}, no Ready node would serve the API."
        findings.append(about_cluster("apiserver", "api_not_ready", message, "First add a control-plane node."))
    leaving = [name for name in context.members if name in nodes]
    if leaving:
        findings.append(_about_members(context, leaving))
    return [policy.judge(finding) for finding in findings]


def _about_members(context: ClusterContext, leaving: Sequence[str]) -> Finding:
    size = len(context.members)
    left = sum(name not in leaving and not quorum.is_down(context, name) for name in context.members)
    message = (
        f"Without {listed(leaving)}, the datastore has {left} healthy members of {size}, and needs {size // 2 + 1}."
    )
    if left <= size // 2:
        return about_cluster(
            "etcd", "etcd_quorum", message, "First add a member, or repair those that are down.", BLOCKER
        )
    remedy = "Remove the member from the datastore too, as kubeadm reset does. Until then it counts as down."
    return about_cluster("etcd", "etcd_quorum", message, remedy, WARNING)
