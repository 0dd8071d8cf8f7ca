# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which versions of Kubernetes the makers of add-ons support. This file is data, as their pages stood on AS_OF."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .finding import BLOCKER, WARNING

AS_OF = "2026-08-22"
NEWEST_KUBERNETES = 36  # the newest minor version by then
NEWEST_RELEASED = 37  # a range with no upper bound is trusted up to this one


class AddOn(NamedTuple):
    name: str
    # It must match the end of an image's repository, or "PROGRAM/IMAGE": a label that names the pod's program, and the
    # repository's last part. A private registry keeps one of the two.
    image: str
    source: str
    releases: Mapping[str, str]  # "1.32-1.35", "1.31-" with no upper bound, or "-1.30" with no lower one


def _releases(text: str) -> dict[str, str]:
    return dict(item.split(":") for item in text.split())


ADD_ONS = [
    AddOn(
        "Argo CD",
        "argocd",
        "https://argo-cd.readthedocs.io/en/stable/operator-manual/tested-kubernetes-versions/",
        _releases("""2.7:1.23-1.26 2.8:1.24-1.27 2.9:1.25-1.28 2.10:1.25-1.28 2.11:1.25-1.29 2.12:1.26-1.29
            2.13:1.27-1.30 2.14:1.28-1.31 3.0:1.29-1.32 3.1:1.31-1.34 3.2:1.31-1.34 3.3:1.32-1.35 3.4:1.32-1.35
            3.5:1.33-1.36"""),
    ),
    AddOn(
        "Calico",
        "calico[/-]node|calico-node/node|hardened-calico",
        "https://docs.tigera.io/calico/latest/getting-started/kubernetes/requirements",
        _releases("""3.24:1.22-1.25 3.25:1.23-1.28 3.26:1.24-1.28 3.27:1.27-1.29 3.28:1.27-1.30 3.29:1.29-1.32
            3.30:1.31-1.35 3.31:1.32-1.35 3.32:1.34-1.36"""),
    ),
    AddOn(
        "cert-manager",
        "cert-manager-controller",
        "https://cert-manager.io/docs/releases/",
        _releases("""1.8:1.19-1.24 1.9:1.20-1.24 1.10:1.20-1.26 1.11:1.21-1.27 1.12:1.22-1.32 1.13:1.21-1.27
            1.14:1.24-1.31 1.15:1.25-1.32 1.16:1.25-1.32 1.17:1.29-1.33 1.18:1.29-1.33 1.19:1.31-1.35 1.20:1.32-1.35
            1.21:1.33-1.36"""),
    ),
    AddOn(
        "Cilium",
        "cilium",
        "https://docs.cilium.io/en/stable/network/kubernetes/compatibility/",
        _releases("1.15:1.26-1.29 1.16:1.27-1.30 1.17:1.29-1.32 1.18:1.30-1.33 1.19:1.32-1.35 1.20:1.33-1.36"),
    ),
    AddOn(
        "cluster-autoscaler",
        "cluster-autoscaler",
        "https://github.com/kubernetes/autoscaler/tree/master/cluster-autoscaler#releases",
        {f"1.{minor}": f"1.{minor}-1.{minor}" for minor in range(20, NEWEST_KUBERNETES + 1)},
    ),
    AddOn("CoreDNS", "coredns", "https://github.com/coredns/deployment", {}),
    AddOn(
        "etcd",
        "",  # only the cluster's own counts, which is found in other ways
        "https://github.com/kubernetes/kubernetes/blob/master/cmd/kubeadm/app/constants/constants.go",
        _releases("3.4:-1.30 3.5:1.22- 3.6:1.22- 3.7:1.22-"),
    ),
    AddOn(
        "ingress-nginx",
        "ingress-nginx[/-]controller(-chroot)?|rancher/nginx-ingress-controller",
        "https://github.com/kubernetes/ingress-nginx#supported-versions-table",
        _releases("""1.3:1.20-1.24 1.4:1.22-1.25 1.5:1.23-1.25 1.6:1.23-1.26 1.7:1.24-1.27 1.8:1.24-1.27 1.9:1.25-1.29
            1.10:1.26-1.30 1.11:1.26-1.30 1.12:1.28-1.32 1.13:1.29-1.33 1.14:1.30-1.34 1.15:1.31-1.35"""),
    ),
    AddOn(
        "Istio",
        "istio[/-]pilot|istiod/pilot",
        "https://istio.io/latest/docs/releases/supported-releases/",
        _releases("""1.18:1.24-1.27 1.19:1.25-1.28 1.20:1.25-1.29 1.21:1.26-1.29 1.22:1.27-1.30 1.23:1.27-1.30
            1.24:1.28-1.31 1.25:1.29-1.32 1.26:1.29-1.33 1.27:1.29-1.33 1.28:1.30-1.34 1.29:1.31-1.35
            1.30:1.32-1.36"""),
    ),
    AddOn(
        "KEDA",
        "keda",
        "https://keda.sh/docs/latest/operate/cluster/",
        _releases("""2.9:1.23-1.25 2.10:1.24-1.26 2.11:1.25-1.27 2.12:1.26-1.28 2.13:1.27-1.29 2.14:1.27-1.29
            2.15:1.28-1.30 2.16:1.29-1.31 2.17:1.30-1.32 2.18:1.31-1.33 2.19:1.32-1.34 2.20:1.33-1.35"""),
    ),
    AddOn(
        "kube-state-metrics",
        "kube-state-metrics",
        "https://github.com/kubernetes/kube-state-metrics#compatibility-matrix",
        _releases("""2.10:-1.27 2.11:-1.28 2.12:-1.29 2.13:-1.30 2.14:-1.31 2.15:-1.32 2.16:-1.32 2.17:-1.33 2.18:-1.34
            2.19:-1.35 2.20:-1.36"""),
    ),
    AddOn(
        "Kyverno",
        "kyverno",
        "https://kyverno.io/docs/installation/releases/",
        _releases("""1.9:1.24-1.26 1.10:1.24-1.26 1.11:1.25-1.28 1.12:1.26-1.29 1.13:1.28-1.31 1.14:1.29-1.32
            1.15:1.30-1.33 1.16:1.31-1.34 1.17:1.32-1.35 1.18:1.33-1.35"""),
    ),
    AddOn(
        "Longhorn",
        "longhorn-manager",
        "https://longhorn.io/docs/latest/best-practices/",
        _releases(
            "1.6:1.21-1.31 1.7:1.21-1.32 1.8:1.25-1.33 1.9:1.25-1.33 1.10:1.25-1.33 1.11:1.25-1.36 1.12:1.25-1.36"
        ),
    ),
    AddOn("MetalLB", "metallb[/-]controller", "https://metallb.io/installation/", {}),
    AddOn(
        "metrics-server",
        "metrics-server",
        "https://github.com/kubernetes-sigs/metrics-server#compatibility-matrix",
        _releases("0.3:1.8-1.21 0.4:1.8- 0.5:1.8- 0.6:1.25- 0.7:1.27- 0.8:1.31- 0.9:1.34-"),
    ),
    AddOn(
        "Rook",
        "rook[/-]ceph|rook-ceph-operator/ceph",
        "https://rook.io/docs/rook/latest-release/Getting-Started/Prerequisites/prerequisites/",
        _releases("""1.12:1.22-1.28 1.13:1.23-1.29 1.14:1.25-1.30 1.15:1.26-1.31 1.16:1.27-1.32 1.17:1.28-1.33
            1.18:1.29-1.34 1.19:1.30-1.35 1.20:1.31-1.36"""),
    ),
]

# By kubespray's names, those whose makers support only steps of one minor version, and how grave a wider one is.
# containerd changes on a drained node, where it has few containers to take over.
ONE_MINOR_AT_A_TIME = {"etcd": BLOCKER, "cilium": BLOCKER, "containerd": WARNING}

# By the minor version that removed them, patterns of "APIVERSION KIND". The first that matches counts.
REMOVED_APIS = [
    (16, "extensions/v1beta1 (?!Ingress).*|apps/v1beta[12] .*"),
    (22, "(extensions|networking.k8s.io)/v1beta1 Ingress(Class)?"),
    (22, "admissionregistration.k8s.io/v1beta1 .*WebhookConfiguration|scheduling.k8s.io/v1beta1 PriorityClass"),
    (22, "(apiextensions|apiregistration|rbac.authorization).k8s.io/v1beta1 .*"),
    (22, "certificates.k8s.io/v1beta1 CertificateSigningRequest|coordination.k8s.io/v1beta1 Lease"),
    (22, "storage.k8s.io/v1beta1 (CSIDriver|CSINode|StorageClass|VolumeAttachment)"),
    (25, "(batch|policy|(discovery|events|node).k8s.io)/v1beta1 .*|autoscaling/v2beta1 .*"),
    (26, "autoscaling/v2beta2 .*|flowcontrol.apiserver.k8s.io/v1beta1 .*"),
    (27, "storage.k8s.io/v1beta1 CSIStorageCapacity"),
    (29, "flowcontrol.apiserver.k8s.io/v1beta2 .*"),
    (32, "flowcontrol.apiserver.k8s.io/v1beta3 .*"),
    (34, "admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicy(Binding)?"),
    (37, "networking.k8s.io/v1beta1 (IPAddress|ServiceCIDR)|storage.k8s.io/v1beta1 VolumeAttributesClass"),
    (38, "resource.k8s.io/v1beta1 .*"),
]
