# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The kinds of object that are read, and where the API keeps them."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import quote

from .._model.replica_set_owners import REPLICA_SET_OWNERS
from .._model.workload import WORKLOAD_GROUPS


class Kind(NamedTuple):
    api: str
    resource: str
    required: bool = False  # without it there is no forecast worth having
    namespace: str = ""

    @property
    def group(self) -> str:
        return self.api.rpartition("/")[0]


KINDS = {
    "Node": Kind("v1", "nodes", required=True),
    "Pod": Kind("v1", "pods", required=True),
    "PodDisruptionBudget": Kind("policy/v1", "poddisruptionbudgets", required=True),
    **{kind: Kind(row.api, row.resource, required=row.group == "apps") for kind, row in REPLICA_SET_OWNERS.items()},
    "ReplicaSet": Kind("apps/v1", "replicasets", required=True),
    "StatefulSet": Kind("apps/v1", "statefulsets", required=True),
    "DaemonSet": Kind("apps/v1", "daemonsets"),
    "ReplicationController": Kind("v1", "replicationcontrollers"),
    "Job": Kind("batch/v1", "jobs"),
    "Namespace": Kind("v1", "namespaces"),
    "LimitRange": Kind("v1", "limitranges"),
    "ResourceQuota": Kind("v1", "resourcequotas"),
    "PriorityClass": Kind("scheduling.k8s.io/v1", "priorityclasses"),
    "RuntimeClass": Kind("node.k8s.io/v1", "runtimeclasses"),
    "MutatingWebhookConfiguration": Kind("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"),
    "ValidatingWebhookConfiguration": Kind("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"),
    "PersistentVolumeClaim": Kind("v1", "persistentvolumeclaims"),
    "PersistentVolume": Kind("v1", "persistentvolumes"),
    "StorageClass": Kind("storage.k8s.io/v1", "storageclasses"),
    "CSIStorageCapacity": Kind("storage.k8s.io/v1", "csistoragecapacities"),
    "VolumeAttachment": Kind("storage.k8s.io/v1", "volumeattachments"),
    "CSINode": Kind("storage.k8s.io/v1", "csinodes"),
    "Service": Kind("v1", "services"),
    "EndpointSlice": Kind("discovery.k8s.io/v1", "endpointslices"),
    "NetworkPolicy": Kind("networking.k8s.io/v1", "networkpolicies"),
    "APIService": Kind("apiregistration.k8s.io/v1", "apiservices"),
    "ServiceCIDR": Kind("networking.k8s.io/v1", "servicecidrs"),
    "VirtualMachineInstance": Kind("kubevirt.io/v1", "virtualmachineinstances"),
    "Lease": Kind("coordination.k8s.io/v1", "leases", namespace="kube-node-lease"),
}
FOR_FORECAST = tuple(name for name in KINDS if name not in ("APIService", "ServiceCIDR", "Lease"))
WORKLOAD_KINDS = tuple(WORKLOAD_GROUPS)


def path_of(kind: str, namespace: str = "", name: str = "") -> str:
    api, resource, _, home = KINDS[kind]
    place = ("namespaces", namespace or home) if namespace or home else ()
    parts = (quote(part, safe="") for part in (*place, resource, name) if part)
    return f"/{'apis' if '/' in api else 'api'}/{api}/{'/'.join(parts)}"
