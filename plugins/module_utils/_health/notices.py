# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Findings about the cluster as it stands: what could not be read, and what earlier runs left."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from shlex import quote

from .._model.cluster import Cluster
from .._model.finding import BLOCKER, WARNING, Finding
from .._model.node import Node
from .._model.pod import Pod
from .._model.policy import Policy
from .._model.text import listed
from .._model.workload import WORKLOAD_GROUPS

_GRANT = "Grant that right, as docs/rbac/read-only.yml of the collection does."


def unfinished_handover(cluster: Cluster, pod: Pod) -> Finding:
    if pod.released is None:
        raise AssertionError("pod.released is not set")
    patch = json.dumps(pod.released.adoption_patch(), separators=(",", ":"))
    message = f"Pod {pod.key} is in a hand-over that has not ended. It would outlive a rollout or a scale to zero."
    remedy = (
        "Unless a drain is running, drain the node again, run the recover playbook, or: "
        f"kubectl -n {quote(pod.namespace)} patch pod {quote(pod.name)} -p {quote(patch)}"
    )
    workload = cluster.workload_of(pod).key
    return Finding("handover_unfinished", WARNING, "Pod", pod.namespace, pod.name, message, remedy, workload, pod.node)


def _kinds_that_matter(cluster: Cluster) -> set[str]:
    """Gives the kinds that something points to. A file lacks any other kind if the cluster has none of it."""
    pods = cluster.pods.values()
    kinds = {"Pod", "PodDisruptionBudget"}
    owners = (item.owner for items in (pods, cluster.workloads.values()) for item in items)
    kinds |= {owner.kind for owner in owners if owner and owner.kind in WORKLOAD_GROUPS}
    if any(pod.spec.volumes.claims for pod in pods):
        kinds |= {"PersistentVolumeClaim", "PersistentVolume"}
    return kinds


def cluster_notices(cluster: Cluster, policy: Policy) -> Iterator[Finding]:
    mattering = _kinds_that_matter(cluster) if cluster.from_file else cluster.unread.keys()
    for kind, why in cluster.unread.items():
        if kind in mattering:
            remedy = "If the cluster has any, write the snapshot again with them." if cluster.from_file else _GRANT
            message = f"{why} What depends on {kind} objects was not checked."
            # With no pod in sight, every drain would look safe.
            severity = BLOCKER if kind == "Pod" else WARNING
            yield policy.judge(Finding("not_checked", severity, kind, "", kind, message, remedy, reason=kind))
    for subject, message in cluster.unchecked.items():
        yield policy.judge(Finding("not_checked", WARNING, subject, "", subject, message, "See docs/rbac.md."))
    if cluster.is_partial:
        message = "The snapshot is a dump of only two namespaces, so it does not show what a drain would do."
        remedy = "Write it again with kubectl cluster-info dump -A, or as docs/snapshots.md says."
        yield policy.judge(Finding("not_checked", BLOCKER, "Snapshot", "", "namespaces", message, remedy, reason="Pod"))
    if cluster.ignored_kinds:
        message = f"The snapshot holds kinds that no check reads: {listed(cluster.ignored_kinds)}."
        remedy = "If one of them is misspelt, or has the wrong apiVersion, write the snapshot again."
        yield policy.judge(Finding("not_checked", WARNING, "Snapshot", "", "kinds", message, remedy))
    for pod in cluster.pods.values():
        if pod.released and not pod.deletion_due:
            yield unfinished_handover(cluster, pod)
    for node in cluster.nodes.values():
        yield from unreadable_state(node)
        if node.stale_cordon and node.stale_cordon.replaced_labels:
            message = f"{node.name} was uncordoned by other means, and is still kept out of the load balancers."
            remedy = "Run the playbook recover, or safe_drain with state=uncordoned."
            yield Finding("leftover", WARNING, "Node", "", node.name, message, remedy, node=node.name)


def unseen_kinds(findings: Iterable[Finding]) -> list[str]:
    """Gives the kinds that these findings say were not seen. No rule makes up for the pods."""
    unseen = (finding for finding in findings if finding.code == "not_checked" and finding.reason)
    return sorted({finding.reason for finding in unseen if finding.would_block or not finding.allowed_by})


def unreadable_state(node: Node) -> Iterator[Finding]:
    for key in node.unreadable:
        message = f"The annotation {key} on {node.name} is damaged, or was written by a later version."
        remedy = f"Upgrade the collection, or: kubectl annotate node {quote(node.name)} {key}-"
        yield Finding("state_unreadable", WARNING, "Node", "", node.name, message, remedy, node=node.name)
