# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What is lost when the nodes of a drain never return."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._model.cluster import Cluster
from ..._model.finding import BLOCKER, Finding
from ..._model.policy import Policy
from ..._model.text import listed
from ..._scheduler.scheduler import PINNED_BY_SELECTOR, PINNED_BY_VOLUME
from ..move import STAY, Move
from .notes import Note


def is_lost_with_its_node(cluster: Cluster, move: Move) -> bool:
    """Says whether the pod's replacement would wait for the node that is removed."""
    if move.replacement_spec is None or move.pod.finished or move.is_node_helper:
        return False
    spec = move.replacement_spec.spec
    if move.method == STAY:
        return bool(spec.pinned_node)
    if not (move.unschedulable and move.pinned_reason):
        return False
    if move.pinned_reason in (PINNED_BY_SELECTOR, PINNED_BY_VOLUME) or spec.anti_affinity or not spec.spreads:
        return True
    # A spread constraint counts a cordoned node's domain, but not a domain whose last Node is deleted.
    return any(_shares_its_domain(cluster, move.pod.node, spread.topology_key) for spread in spec.spreads)


def _shares_its_domain(cluster: Cluster, name: str, key: str) -> bool:
    domain = cluster.nodes[name].labels.get(key)
    return any(node.labels.get(key) == domain for other, node in cluster.nodes.items() if other != name)


def never_replaced(move: Move) -> Note:
    pod = move.pod
    reason = move.pinned_reason or "its template names this node"
    message = f"The replacement of {pod.key} would stay Pending for good once {pod.node} is removed: {reason}."
    if reason == PINNED_BY_VOLUME:
        remedy = "First move its data to a volume that another node reaches."
    else:
        remedy = f"First add a node that suits it, or change or scale down {move.workload.key}."
    return "pod_unschedulable", BLOCKER, message, remedy


def stranded_volumes(cluster: Cluster, nodes: Collection[str], policy: Policy) -> Iterator[Finding]:
    """Yields a finding for each claim whose volume only these nodes reach, whether or not a pod uses it now."""
    for key, claim in sorted(cluster.claims.items()):
        volume = cluster.volumes.get(claim.volume)
        if volume is None or volume.node_terms is None:
            continue
        homes = [name for name in nodes if volume.reaches(cluster.nodes[name].labels)]
        others = (node for name, node in cluster.nodes.items() if name not in nodes)
        if homes and not any(volume.reaches(node.labels) for node in others):
            namespace, _, name = key.partition("/")
            message = f"Only {listed(homes)} can reach the volume of the PersistentVolumeClaim {key}."
            remedy = "First move its data to a volume that another node reaches, or delete the claim."
            kind = "PersistentVolumeClaim"
            yield policy.judge(
                Finding("volume_stranded", BLOCKER, kind, namespace, name, message, remedy, node=homes[0])
            )
