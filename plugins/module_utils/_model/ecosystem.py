# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What is known of other products. This file is data: to teach the collection a product, add to it.

Patterns are regular expressions that must match a whole name.
"""

from __future__ import annotations

# Annotations on pods.
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
RESIZED_BY_VPA = "vpaUpdates"
DO_NOT_EVICT = {
    SAFE_TO_EVICT: "false",
    "karpenter.sh/do-not-disrupt": "true",
    "karpenter.sh/do-not-evict": "true",
}
POD_ANNOTATIONS = (SAFE_VOLUMES, RESIZED_BY_VPA, *DO_NOT_EVICT)  # no other is kept when a pod is read
# Prefixes of those that describe one pod's life, and are left out of a saved manifest.
RUNTIME_ANNOTATIONS = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "cni.projectcalico.org/pod",
    "cni.projectcalico.org/containerID",
    "k8s.v1.cni.cncf.io/network-status",
)

# emptyDir volumes that injected sidecars use as scratch space.
SIDECAR_VOLUMES = (
    "istio-(envoy|data)",
    "istiod-ca-cert",
    "(workload|credential)-socket",  # Istio
    "workload-certs",  # Istio
    "linkerd-.*",
    "consul-connect-inject-data",
    "vault-secrets",
    "dapr-.*",
    "opentelemetry-auto-instrumentation.*",
    "datadog-auto-instrumentation.*",
)
SIDECAR_CONTAINERS = (
    "istio-(proxy|init|validation)",
    "linkerd-(proxy|init)",
    "vault-agent(-init)?",
    "daprd",
    "kuma-(sidecar|init)",
)

# Storage pods go last in a drain, since others depend on them while they stop.
STORAGE_NAMESPACES = ("longhorn-system", "rook-ceph", "openebs", "portworx", "piraeus-datastore")
STORAGE_APP_PREFIXES = ("rook-ceph",)  # of the label app
STORAGE_CONTAINER_PREFIXES = ("csi-",)
# These run one pod on each node, which needs no other home.
NODE_BOUND_OWNER_KINDS = ("InstanceManager",)  # Longhorn

# PodDisruptionBudgets that an operator opens once the node is cordoned.
DATABASE_ROLE_LABELS = ("spilo-role", "cnpg.io/instanceRole")  # a budget that selects on one guards the primary
DATABASE_OWNER_KINDS = ("StatefulSet", "Cluster")  # with one member, there is nowhere to fail over to
OPERATOR_BUDGET_PREFIXES = ("rook-ceph-osd",)
RECOVERY_BUDGET_PREFIX = "rook-ceph-osd-"  # and a failure domain. These exist only while Ceph recovers
VIRTUAL_MACHINE_LABEL = ("kubevirt.io", "virt-launcher")
