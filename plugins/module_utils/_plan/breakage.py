# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What would break a node at the wanted version, as far as the API shows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .._health.issue import about_cluster, about_node, about_pod
from .._model.cluster import Cluster
from .._model.distributions import KUBEADM
from .._model.finding import INFO, WARNING, Finding
from .._model.node import Node
from .._model.observations import KubeletFacts
from .._model.raw import Json
from .._model.text import listed
from .._model.version import Version, version_in
from .kubespray.run import Component, NodeSettings

NO_CGROUP_V1 = 35  # each is the first minor version of which it holds
_NO_GIT_REPO = 36
_NO_OLD_RUNTIMES = 38
_OLDEST_RUNTIMES = {"containerd": (2, 0), "cri-o": (1, 28), "crio": (1, 28)}
_KUBESPRAYS_CGROUP_V1 = "First boot it with cgroup v2. Or set kubelet_fail_cgroup_v1: false."
LEAST_FREE_BYTES = 1 << 30  # the new programs and images, with room to unpack them


def crosses(node: Node, target: Version, minor: int) -> bool:
    live = version_in(node.kubelet_version)
    return live is not None and live.minor < minor <= target.minor


def breakage_findings(
    cluster: Cluster,
    kubelets: Mapping[str, KubeletFacts],
    target: Version,
    wanted_settings: Json,
    by_kubespray: Mapping[str, NodeSettings],
) -> Iterator[Finding]:
    """Yields what the target version would break. `kubelets` has each node whose kubelet is to change."""
    unknown = []
    for name, facts in kubelets.items():
        node, own = cluster.nodes[name], by_kubespray.get(name)
        keeps_cgroup_v1 = own.keeps_cgroup_v1 if own else wanted_settings.get("failCgroupV1") is False
        if crosses(node, target, NO_CGROUP_V1) and not keeps_cgroup_v1:
            if facts.cgroup_version == 1:
                finding = on_cgroup_v1(name, target)
                yield replace(finding, remedy=_KUBESPRAYS_CGROUP_V1) if own else finding
            elif not facts.cgroup_version:
                unknown.append(name)
        yield from _old_runtime(node, own.runtime if own else None, target)
        yield from _full_disks(name, facts)
    yield from _ending_gates(kubelets, target, by_kubespray)
    if any(crosses(cluster.nodes[name], target, _NO_GIT_REPO) for name in kubelets):
        yield from _git_repo_volumes(cluster, target)
    yield from _not_checked(kubelets, unknown, target)


def on_cgroup_v1(name: str, target: Version) -> Finding:
    message = f"{name} uses cgroup v1, on which the kubelet of {target} does not start."
    remedy = (
        "First boot it with cgroup v2. Or set failCgroupV1: false for the kubelet and in safeupgrade_kubelet_config, "
        "and have kubeadm skip its own check with --ignore-preflight-errors=SystemVerification."
    )
    return about_node(name, "cgroup_v1", message, remedy)


def _old_runtime(node: Node, wanted: Component | None, target: Version) -> Iterator[Finding]:
    """Yields a finding if a kubeadm node's runtime is too old. The other distributions bring their own runtime."""
    after = f"{wanted.name}://{wanted.version}" if wanted and wanted.is_selected else node.runtime_version
    runtime = re.match(r"([\w-]+)://v?(\d+)\.(\d+)", after)
    if runtime and target.minor >= _NO_OLD_RUNTIMES and node.distribution == KUBEADM:
        oldest = _OLDEST_RUNTIMES.get(runtime[1], (0, 0))
        if (int(runtime[2]), int(runtime[3])) < oldest:
            message = f"{node.name} would run {after}, which the kubelet of {target} does not support."
            action = f"Set {wanted.variable}" if wanted else f"First upgrade {runtime[1]}"
            yield about_node(node.name, "runtime_too_old", message, f"{action} to {oldest[0]}.{oldest[1]} or later.")


def _full_disks(name: str, facts: KubeletFacts) -> Iterator[Finding]:
    disk = min(facts.disks, key=lambda disk: disk.available, default=None)
    if disk and disk.available < LEAST_FREE_BYTES:
        message = f"The {disk.name} disk of {name} has {disk.available >> 20} MiB free, and an upgrade needs 1 GiB."
        yield about_node(name, "disk_low", message, "Free some space, for example with crictl rmi --prune.")


def _ending_gates(
    kubelets: Mapping[str, KubeletFacts], target: Version, by_kubespray: Mapping[str, NodeSettings]
) -> Iterator[Finding]:
    nodes: dict[str, list[str]] = {}
    for name, facts in kubelets.items():
        for gate in facts.ending_gates:
            if name not in by_kubespray or gate in by_kubespray[name].kubelet_gates:
                nodes.setdefault(gate, []).append(name)
    place = "kubelet_feature_gates or kube_feature_gates" if by_kubespray else "the kubelet's settings"
    for gate in sorted(nodes):
        message = (
            f"The kubelet on {listed(nodes[gate])} sets the feature gate {gate}, which is stable or deprecated. "
            f"If {target} has removed or locked it, the kubelet does not start."
        )
        yield about_cluster(gate, "feature_gate_ending", message, f"Remove it from {place}.", WARNING)


def _git_repo_volumes(cluster: Cluster, target: Version) -> Iterator[Finding]:
    for pod in cluster.pods.values():
        if pod.spec.volumes.has_git_repo and not pod.finished:
            message = f"Pod {pod.key} has a gitRepo volume, which the kubelet of {target} does not mount."
            remedy = "Clone the repository into an emptyDir with an init container."
            yield replace(about_pod(cluster, pod, "volume_type_removed", message), remedy=remedy)


def _not_checked(
    kubelets: Mapping[str, KubeletFacts], unknown_cgroups: list[str], target: Version
) -> Iterator[Finding]:
    remedy = "It needs get on nodes/proxy."
    if unknown_cgroups:
        message = f"The cgroup version of {listed(unknown_cgroups)} is not known, and {target} needs cgroup v2."
        yield about_cluster(
            "cgroups", "not_checked", message, f"{remedy} Or look for /sys/fs/cgroup/cgroup.controllers there.", WARNING
        )
    if silent := [name for name, facts in kubelets.items() if facts.error]:
        message = f"The free disk and the feature gates of {listed(silent)} were not read."
        yield about_cluster("kubelets", "not_checked", message, remedy, INFO)
