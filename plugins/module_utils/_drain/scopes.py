# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The watches that a drain needs: its nodes' pods and their workloads' other pods, and not the whole cluster's."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from .._kube.watch import WatchSpec
from .._model.cluster import Cluster
from .._model.network import SERVICE_NAME_LABEL
from .._model.pod import Pod
from .._model.raw import dig
from .._model.replica_set_owners import REPLICA_SET_OWNERS
from .._model.selector import Requirement, Selector
from .state import WorkloadDrain

_VALUES_A_WATCH = 100
_MOST_POD_WATCHES = 40  # a wave this wide touches most workloads, and one watch of everything is cheaper
_PER_POD_LABELS = ("hash", "pod-name", "pod-index", "role")


def _chunks(key: str, values: Iterable[str]) -> Iterator[Requirement]:
    ordered = sorted(values)
    for start in range(0, len(ordered), _VALUES_A_WATCH):
        yield Requirement(key, "In", tuple(ordered[start : start + _VALUES_A_WATCH]))


def _shared_labels(pods: Sequence[Pod]) -> list[Requirement]:
    if len(pods) < 2:
        return []  # one pod does not show which labels its replacement keeps
    shared = []
    for key, value in pods[0].labels.items():
        is_per_pod = any(word in key.lower() for word in _PER_POD_LABELS)
        if not is_per_pod and all(pod.labels.get(key) == value for pod in pods):
            shared.append(Requirement(key, "In", (value,)))
    return shared


def _anchor(cluster: Cluster, workload_drain: WorkloadDrain) -> Requirement | None:
    """Returns the narrowest label requirement that all of a workload's pods will meet."""
    workload = workload_drain.workload
    anchors = workload.selector.anchors() if workload.raw_selector else _shared_labels(cluster.members(workload))
    return min(anchors, key=lambda one: len(cluster.index.select(workload.namespace, Selector((one,)))), default=None)


def pod_scopes(cluster: Cluster, nodes: Sequence[str], workload_drains: Iterable[WorkloadDrain]) -> list[WatchSpec]:
    """Returns the watches for the workloads' pods.

    Pods on the drained nodes are left to `node_scopes`, where DELETED means gone.
    """
    values: dict[str, set[str]] = {}
    namespaces = set()
    for workload_drain in workload_drains:
        if workload_drain.is_owed or any(pod_drain.move.serves for pod_drain in workload_drain.pod_drains):
            anchor = _anchor(cluster, workload_drain)
            if anchor:
                values.setdefault(anchor.key, set()).update(anchor.values)
            else:
                namespaces.add(workload_drain.workload.namespace)

    def scope(query: dict[str, str], selector: Selector, namespace: str = "") -> WatchSpec:
        def holds(uid: str) -> bool:
            pod = cluster.pods[uid]
            return pod.node not in nodes and namespace in ("", pod.namespace) and selector.matches(pod.labels)

        return WatchSpec("Pod", query, holds, lambda raw: dig(raw, "spec", "nodeName") not in nodes)

    selectors = [Selector((chunk,)) for key in sorted(values) for chunk in _chunks(key, values[key])]
    scopes = [scope({"labelSelector": str(selector)}, selector) for selector in selectors]
    return scopes + [
        scope({"fieldSelector": f"metadata.namespace={name}"}, Selector(), name) for name in sorted(namespaces)
    ]


def node_scopes(cluster: Cluster, nodes: Sequence[str]) -> list[WatchSpec]:
    def scope(name: str) -> WatchSpec:
        return WatchSpec("Pod", {"fieldSelector": f"spec.nodeName={name}"}, lambda uid: cluster.pods[uid].node == name)

    return [scope(name) for name in nodes]


def is_wide(nodes: Sequence[str], scopes: Sequence[WatchSpec]) -> bool:
    return len(nodes) + len(scopes) > _MOST_POD_WATCHES


def endpoint_scopes(cluster: Cluster, services: Iterable[str]) -> list[WatchSpec]:
    def scope(names: Requirement) -> WatchSpec:
        def holds(key: str) -> bool:
            return cluster.endpoint_slices[key].service.partition("/")[2] in names.values

        return WatchSpec("EndpointSlice", {"labelSelector": str(names)}, holds)

    return [scope(names) for names in _chunks(SERVICE_NAME_LABEL, {key.partition("/")[2] for key in services})]


def whole_kinds(cluster: Cluster, workload_drains: Iterable[WorkloadDrain]) -> list[str]:
    """Kinds that change seldom enough to be watched across the cluster."""
    kinds = {"Node", "PodDisruptionBudget", "Deployment", "ReplicaSet"}
    if cluster.quotas:
        kinds.add("ResourceQuota")
    for workload_drain in workload_drains:
        if (
            workload_drain.workload.kind in (*REPLICA_SET_OWNERS, "StatefulSet", "ReplicationController")
            and workload_drain.workload.known
        ):
            kinds.add(workload_drain.workload.kind)
        if any(pod_drain.volumes for pod_drain in workload_drain.pod_drains):
            kinds.add("VolumeAttachment")
    return sorted(kinds - cluster.unread.keys())


def watched_kinds(cluster: Cluster, workload_drains: Collection[WorkloadDrain]) -> list[str]:
    routed = ["EndpointSlice"] if any(workload_drain.services for workload_drain in workload_drains) else []
    return ["Pod", *whole_kinds(cluster, workload_drains), *routed]
