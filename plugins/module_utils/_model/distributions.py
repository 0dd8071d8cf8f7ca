# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Where each Kubernetes distribution keeps things on a node. A new one is a row in DISTRIBUTIONS."""

from __future__ import annotations

from typing import NamedTuple

from .raw import Labels

# k3s and RKE2 use the first two as well.
CONTROL_PLANE_LABELS = (
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node.kubernetes.io/microk8s-controlplane",
)
DATASTORE_LABELS = ("node-role.kubernetes.io/etcd", "node.kubernetes.io/microk8s-controlplane")


class EtcdFiles(NamedTuple):
    endpoint: str  # where the member serves HTTP
    marker: str  # exists only on a host that runs a member
    ca_cert: str
    client_cert: str
    client_key: str


class Distribution(NamedTuple):
    name: str
    build: str  # how its kubelet's version goes on after the +
    label_prefix: str
    server_service: str  # the systemd unit that runs the kubelet on a control-plane node
    agent_service: str
    kubeconfig: str
    kubectl: str
    datastore: str
    etcd_files: EtcdFiles | None
    etcd_series: tuple[tuple[str, str], ...] = ()  # from which of its releases it brings which etcd, oldest first


def _rancher_etcd(name: str) -> EtcdFiles:
    server = f"/var/lib/rancher/{name}/server"
    tls = f"{server}/tls/etcd"
    files = (f"{server}/db/etcd/config", f"{tls}/server-ca.crt", f"{tls}/client.crt", f"{tls}/client.key")
    return EtcdFiles("https://127.0.0.1:2382", *files)  # 2379 serves only gRPC


KUBEADM = Distribution(  # kubespray's clusters too
    name="kubeadm",
    build="",
    label_prefix="",
    server_service="kubelet",
    agent_service="kubelet",
    kubeconfig="/etc/kubernetes/admin.conf",
    kubectl="/usr/local/bin/kubectl",
    datastore="etcd",
    etcd_files=EtcdFiles(
        "https://127.0.0.1:2379",
        "/etc/kubernetes/manifests/etcd.yaml",
        "/etc/kubernetes/pki/etcd/ca.crt",
        "/etc/kubernetes/pki/etcd/healthcheck-client.crt",
        "/etc/kubernetes/pki/etcd/healthcheck-client.key",
    ),
    etcd_series=(("1.34.0", "3.6.0"), ("1.37.0", "3.7.0")),
)
DISTRIBUTIONS = (
    KUBEADM,
    Distribution(
        name="k3s",
        build="k3s",
        label_prefix="",
        server_service="k3s",
        agent_service="k3s-agent",
        kubeconfig="/etc/rancher/k3s/k3s.yaml",
        kubectl="/usr/local/bin/kubectl",
        datastore="etcd",
        etcd_files=_rancher_etcd("k3s"),
        etcd_series=(("1.33.11", "3.6.0"),),
    ),
    Distribution(
        name="RKE2",
        build="rke2",
        label_prefix="",
        server_service="rke2-server",
        agent_service="rke2-agent",
        kubeconfig="/etc/rancher/rke2/rke2.yaml",
        kubectl="/var/lib/rancher/rke2/bin/kubectl",
        datastore="etcd",
        etcd_files=_rancher_etcd("rke2"),
        etcd_series=(("1.33.11", "3.6.0"),),
    ),
    Distribution(
        name="MicroK8s",
        build="",
        label_prefix="node.kubernetes.io/microk8s-",
        server_service="snap.microk8s.daemon-kubelite",
        agent_service="snap.microk8s.daemon-kubelite",
        kubeconfig="/var/snap/microk8s/current/credentials/client.config",
        kubectl="/snap/microk8s/current/kubectl",
        datastore="dqlite",
        etcd_files=None,
    ),
)


def distribution_of(kubelet_version: str, labels: Labels) -> Distribution:
    build = kubelet_version.partition("+")[2]
    for candidate in DISTRIBUTIONS:
        if candidate.build and build.startswith(candidate.build):
            return candidate
        if candidate.label_prefix and any(label.startswith(candidate.label_prefix) for label in labels):
            return candidate
    return KUBEADM
