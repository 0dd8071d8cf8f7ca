# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What is known of other products. This file is data: to teach the collection a product, add to it.

Patterns are regular expressions that must match a whole name.
"""

from __future__ import annotations

from .raw import Json

# Annotations on pods.
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
RESIZED_BY_VPA = "vpaUpdates"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"  # "true", or for how long after the pod's start
DO_NOT_EVICT = {SAFE_TO_EVICT: "false", DO_NOT_DISRUPT: "true", "karpenter.sh/do-not-evict": "true"}
POD_ANNOTATIONS = (SAFE_VOLUMES, RESIZED_BY_VPA, *DO_NOT_EVICT)  # no other is kept when a pod is read
# Annotations on a node that keep an autoscaler from removing it while it is empty.
KEEP_NODE = {DO_NOT_DISRUPT: "true", "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
# Images of programs that drain and reboot nodes on their own schedule.
REBOOTING_IMAGES = ("kured",)
# Prefixes of those annotations on pods that describe one pod's life, and are left out of a saved manifest.
RUNTIME_ANNOTATIONS = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "cni.projectcalico.org/pod",
    "cni.projectcalico.org/containerID",
    "k8s.v1.cni.cncf.io/network-status",
)

# Labels whose value names the program that a pod runs.
APP_LABELS = ("app", "app.kubernetes.io/name", "app.kubernetes.io/part-of")

# Programs that are marked as not to be evicted only to keep an autoscaler from removing their node.
MARKED_AGAINST_SCALE_DOWN = "(.*-)?cluster-autoscaler|karpenter|longhorn(-.*)?|rook-ceph-.*|jupyterhub/(hub|proxy)"
# Images of pods that only hold room for others, and are meant to be preempted.
PLACEHOLDER_IMAGES = ("pause",)
# Images of registries, and the registries that no cluster hosts itself.
REGISTRY_IMAGES = "registry(-photon)?|distribution|zot(-.*)?|harbor-.*|nexus3|artifactory-.*|gitea|forgejo"
PUBLIC_REGISTRIES = r"|(.*\.)?(docker|quay|ghcr|gcr|k8s)\.io|public\.ecr\.aws|.*\.(gitea\.com|jfrog\.io)|codeberg\.org"

# By program, or program/component: emptyDir volumes that it fills again, though their names do not say so.
SCRATCH_VOLUMES_OF = {
    "argocd(-.*)?": "argocd-home|plugins-home|gpg-keyring|static-files|helm-working-dir",
    "(source|image-reflector)-controller": "data",  # Flux
    "rook-ceph-(mgr|mds|rgw|rbd-mirror|fs-mirror)": "ceph-daemon-data",
    "traefik": "data",
    "grafana": "search",
    "keycloak": "empty-dir",  # Bitnami's, which has a database of its own
    "(elastic|open)search/ingest": "data|empty-dir",
    "airflow": "empty-dir",  # Bitnami's too
    "harbor/trivy": "data",
    "tempo/compactor": "tempo-compactor-store",
}
# The parts of a distributed store that only pass requests on. Charts give them the same volumes as the rest.
COMPONENT_LABEL = "app.kubernetes.io/component"
STATELESS_COMPONENTS = "coordinating(-only)?|distributor|querier|query-(frontend|scheduler)"
# Directories under which images keep their data.
SYSTEM_DATA_ROOTS = ("/var/lib/", "/var/spool/")
DATA_ROOTS = (*SYSTEM_DATA_ROOTS, "/bitnami/")  # beside a claim, Bitnami's charts keep only scratch in the last
# Directories of a node that belong to the node, and not to a pod that mounts them.
NODE_DIRECTORIES = (
    "|/(boot|dev|etc|lib|proc|run|sys|tmp|usr|opt/cni|var/(run|log|tmp|cache))(/.*)?|/var|/var/lib"
    "|/var/lib/(calico|cni|containerd|containers|docker|k0s|kubelet|longhorn|rancher|rook)(/.*)?|/var/snap/microk8s/.*"
)
# emptyDir volumes that operators and injected sidecars use as scratch space, in any pod.
SCRATCH_VOLUMES = (
    "scratch-data",  # CloudNativePG
    "elastic-internal-.*|kibana-data",  # ECK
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

# Other projects' policies that choose pods by label, by their API group.
POLICIES = {
    "cilium.io": ("ciliumnetworkpolicies", "ciliumclusterwidenetworkpolicies", "ciliumegressgatewaypolicies"),
    "crd.projectcalico.org": ("networkpolicies", "globalnetworkpolicies"),
    "crd.antrea.io": ("networkpolicies", "clusternetworkpolicies", "clustergroups", "groups"),
    "policy.networking.k8s.io": ("adminnetworkpolicies", "baselineadminnetworkpolicies", "clusternetworkpolicies"),
    "security.istio.io": ("authorizationpolicies", "peerauthentications", "requestauthentications"),
    "networking.istio.io": ("sidecars", "envoyfilters", "gateways"),
    "policy.linkerd.io": ("servers",),
}

# The built-in gates. Each expression is judged by itself, so that an old fault hides no new one.
# An expression's digest is part of a stored key, so its text cannot change.
_CEPH_CHECKS = (  # those that say that a copy or a daemon is missing, or that Ceph cannot tell
    *("PG_DEGRADED", "PG_AVAILABILITY", "PG_BACKFILL_FULL", "PG_RECOVERY_FULL", "PG_DAMAGED", "OBJECT_UNFOUND"),
    *("OSD_DOWN", "MON_DOWN", "MGR_DOWN", "FS_DEGRADED", "FS_WITH_FAILED_MDS", "MDS_INSUFFICIENT_STANDBY"),
)
GATES: list[Json] = [
    {
        "name": "longhorn",
        "api_version": "longhorn.io/v1beta2",
        "kind": "Volume",
        "unknown_at": ("status.robustness", "unknown"),  # as it is whenever the volume is detached
        "advice": "Longhorn rebuilds a detached volume only with its setting offline-replica-rebuilding.",
        "require": [
            "status.robustness == 'healthy' || (status.state != 'attached' && status.robustness != 'degraded')",
            "status.robustness != 'faulted'",
        ],
    },
    {
        "name": "rook-ceph",
        "api_version": "ceph.rook.io/v1",
        "kind": "CephCluster",
        "checked_at": "status.ceph.lastChecked",
        "warns_at": ("status.ceph.health", "HEALTH_WARN"),  # Some warnings only record the past, and last for days.
        "advice": "See ceph health detail.",
        "require": [
            *(f"status.ceph.details.{check}.message == `null`" for check in _CEPH_CHECKS),
            # Operators set the flag noout for a maintenance, and Ceph warns of that.
            "status.ceph.health == 'HEALTH_OK' || keys(status.ceph.details) == ['OSDMAP_FLAGS']",
            "status.ceph.health != 'HEALTH_ERR'",
        ],
    },
    {
        "name": "cloudnative-pg",
        "api_version": "postgresql.cnpg.io/v1",
        "kind": "Cluster",
        "require": [
            "status.readyInstances == spec.instances",
            "status.phase == 'Cluster in healthy state'",
            "status.currentPrimary == status.targetPrimary",
        ],
    },
    {
        "name": "eck",
        "api_version": "elasticsearch.k8s.elastic.co/v1",
        "kind": "Elasticsearch",
        "require": [
            "status.health == 'green'",
            "status.health == 'green' || status.health == 'yellow'",
            "status.phase == 'Ready' && status.observedGeneration == metadata.generation",
        ],
    },
    {
        "name": "rabbitmq",
        "api_version": "rabbitmq.com/v1beta1",
        "kind": "RabbitmqCluster",
        "warns_at": ("status.quorumStatus", "unavailable"),
        "advice": "The operator renews quorumStatus only after a change, such as a new annotation on this object.",
        "require": [
            "status.conditions[?type == 'AllReplicasReady'].status == ['True']",
            "status.quorumStatus == `null` || starts_with(status.quorumStatus, 'ok')",
        ],
    },
    {
        "name": "percona-xtradb",
        "api_version": "pxc.percona.com/v1",
        "kind": "PerconaXtraDBCluster",
        "require": ["status.pxc.ready == status.pxc.size", "status.state == 'ready'"],
    },
]

# Storage pods go last in a drain, since others depend on them while they stop.
STORAGE_NAMESPACES = ("longhorn-system", "rook-ceph", "openebs", "portworx", "piraeus-datastore")
STORAGE_APP_PREFIXES = ("rook-ceph",)  # of the label app
STORAGE_CONTAINER_PREFIXES = ("csi-",)
# These run one pod on each node, which needs no other home.
NODE_BOUND_OWNER_KINDS = ("InstanceManager",)  # Longhorn
NODE_HELPER_APPS = ("rook-ceph-crashcollector", "rook-ceph-exporter")

# PodDisruptionBudgets that an operator opens once the node is cordoned.
DATABASE_ROLE_LABELS = ("spilo-role", "cnpg.io/instanceRole")  # a budget that selects on one guards the primary
DATABASE_OWNER_KINDS = ("StatefulSet", "Cluster")  # with one member, there is nowhere to fail over to
# Owners, of a budget or of its pods, whose operators do that. Most owners do not.
OPENING_OWNER_KINDS = (
    "Cluster",  # CloudNativePG
    "CephCluster",
    "Elasticsearch",
    "InstanceManager",  # Longhorn
    "Kafka",
    "StrimziPodSet",
    "VirtualMachineInstance",
    "postgresql",  # Zalando
)
# A budget stays closed for good over the only pod that has one of these labels set to "true".
SOLE_ROLE_LABELS = tuple(f"elasticsearch.k8s.elastic.co/node-{role}" for role in ("master", "data", "ingest"))
OPERATOR_BUDGET_PREFIXES = ("rook-ceph-osd",)
RECOVERY_BUDGET_PREFIX = "rook-ceph-osd-"  # and a failure domain. These exist only while Ceph recovers
VIRTUAL_MACHINE_LABEL = ("kubevirt.io", "virt-launcher")
