# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The parts of a pod spec that decide where the pod can run and what it would lose."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .constraints import (
    CORDON_TAINT,
    NodeTerm,
    PodTerm,
    Spread,
    Toleration,
    node_terms_of,
    pod_terms_of,
    prefers_zones_apart,
    spread_selectors_of,
    spreads_of,
    tolerations_of,
    untolerated,
)
from .quantity import Resources, add_into, parse_quantity, parse_resources, raise_into
from .raw import Json, Labels, dig, whole
from .selector import Selector, equal_to

_TRANSIENT_VOLUMES = {"name", "emptyDir", "configMap", "secret", "projected", "downwardAPI", "ephemeral", "image"}
_DISK_IDS = {"gcePersistentDisk": "pdName", "awsElasticBlockStore": "volumeID", "iscsi": "iqn", "rbd": "image"}
_REFERENCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
}


class HostPort(NamedTuple):
    port: int
    protocol: str
    address: str

    def clashes(self, other: HostPort) -> bool:
        shared_address = self.address == other.address or "0.0.0.0" in (self.address, other.address)
        return self.port == other.port and self.protocol == other.protocol and shared_address


class Container(NamedTuple):
    name: str
    role: str  # main, init or sidecar
    requests: Resources
    limits: Resources
    ports: tuple[HostPort, ...]
    image: str
    pull_policy: str
    declared_ports: frozenset[int | str]  # the numbers and the names of its ports
    has_pre_stop: bool


class Mount(NamedTuple):
    container: str
    path: str
    read_only: bool
    only_at_start: bool  # by an init container that is no sidecar


class EmptyDir(NamedTuple):
    name: str
    in_memory: bool
    mounts: tuple[Mount, ...]


class HostPath(NamedTuple):
    """One that is a directory, and that the pod can write to."""

    name: str
    path: str
    mounts: tuple[Mount, ...]


class InlineDisk(NamedTuple):
    """An inline volume that two pods on one node cannot share."""

    identity: str
    shareable: bool


class FreshClaim(NamedTuple):
    """A claim that has no volume yet, such as a generic ephemeral one."""

    storage_class: str | None
    size: int


class Volumes(NamedTuple):
    claims: tuple[str, ...] = ()
    fresh: tuple[FreshClaim, ...] = ()
    ephemeral_names: tuple[str, ...] = ()
    empty_dirs: tuple[EmptyDir, ...] = ()
    disks: tuple[InlineDisk, ...] = ()
    written: tuple[str, ...] = ()  # volumes that outlive the pod and that it can write to
    has_git_repo: bool = False
    host_paths: tuple[HostPath, ...] = ()
    claim_paths: tuple[str, ...] = ()  # where it mounts its claims
    file_servers: tuple[str, ...] = ()

    @property
    def has_claims(self) -> bool:
        return bool(self.claims or self.fresh)


@dataclass(eq=False)
class PodSpec:
    containers: tuple[Container, ...]
    overhead: Resources
    pod_requests: Resources
    pod_limits: Resources
    node_selector: Selector
    node_terms: tuple[NodeTerm, ...] | None
    tolerations: tuple[Toleration, ...]
    affinity: tuple[PodTerm, ...]
    anti_affinity: tuple[PodTerm, ...]
    spreads: tuple[Spread, ...]  # the hard ones
    spread_selectors: tuple[Selector, ...]
    prefers_zones_apart: bool
    volumes: Volumes
    priority: int
    priority_class: str
    preempts: bool
    runtime_class: str
    grace_period: int
    has_deadline: bool
    runs_to_completion: bool
    unpredictable: str  # why the default scheduler's filters do not settle where it goes
    pinned_node: str  # a template's nodeName
    required_features: frozenset[str]  # that its node must declare

    @cached_property
    def requests(self) -> Resources:
        return effective(((c.role, c.requests) for c in self.containers), self.pod_requests, self.overhead)

    @cached_property
    def limits(self) -> Resources:
        total = effective(((c.role, c.limits) for c in self.containers), self.pod_limits, {})
        add_into(total, {name: amount for name, amount in self.overhead.items() if name in total})
        return total

    @cached_property
    def tolerates_cordon(self) -> bool:
        return untolerated((CORDON_TAINT,), self.tolerations) is None

    @cached_property
    def has_ports(self) -> bool:
        return any(container.ports for container in self.containers)


def effective(containers: Iterable[tuple[str, Resources]], pod_level: Resources, overhead: Resources) -> Resources:
    """Returns what the scheduler charges a pod, given each container's role and amounts, init containers first."""
    running: Resources = {}
    peak: Resources = {}
    for role, amounts in containers:
        if role == "init":
            raise_into(peak, {name: amount + running.get(name, 0) for name, amount in amounts.items()})
        else:
            add_into(running, amounts)
    raise_into(running, peak)
    running.update(pod_level)
    add_into(running, overhead)
    return {name: amount if name == "cpu" else -(-amount // 1000) * 1000 for name, amount in running.items() if amount}


def parse_spec(raw: Json, namespace: str, labels: Labels, *, template: bool) -> PodSpec:
    """Parses a pod's spec. A template gets the defaults that the server applies to pods alone."""
    affinity = raw.get("affinity") or {}
    unmerged = labels if template else {}
    containers = tuple(
        _container(item, role, bool(raw.get("hostNetwork")), template)
        for role, items in (("init", raw.get("initContainers")), ("main", raw.get("containers")))
        for item in items or ()
    )
    pod_limits = parse_resources(dig(raw, "resources", "limits"))
    pod_requests = parse_resources(dig(raw, "resources", "requests"))
    for name, limit in pod_limits.items():
        if not any(name in container.requests for container in containers):
            pod_requests.setdefault(name, limit)
    return PodSpec(
        containers=containers,
        overhead=parse_resources(raw.get("overhead")),
        pod_requests=pod_requests,
        pod_limits=pod_limits,
        node_selector=equal_to(raw.get("nodeSelector")),
        node_terms=node_terms_of(dig(affinity, "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")),
        tolerations=tolerations_of(raw.get("tolerations")),
        affinity=pod_terms_of(affinity.get("podAffinity"), namespace, unmerged),
        anti_affinity=pod_terms_of(affinity.get("podAntiAffinity"), namespace, unmerged),
        spreads=spreads_of(raw.get("topologySpreadConstraints"), labels),
        spread_selectors=spread_selectors_of(raw.get("topologySpreadConstraints"), labels),
        prefers_zones_apart=prefers_zones_apart(raw),
        volumes=_volumes(raw),
        priority=whole(raw.get("priority")),
        priority_class=raw.get("priorityClassName") or "",
        preempts=raw.get("preemptionPolicy") != "Never",
        runtime_class=raw.get("runtimeClassName") or "",
        grace_period=whole(raw.get("terminationGracePeriodSeconds"), 30),
        has_deadline="activeDeadlineSeconds" in raw,
        runs_to_completion=raw.get("restartPolicy", "Always") != "Always",
        unpredictable=_unpredictable(raw),
        pinned_node=raw.get("nodeName", "") if template else "",
        required_features=_required_features(raw),
    )


def _required_features(raw: Json) -> frozenset[str]:
    containers = (*(raw.get("initContainers") or ()), *(raw.get("containers") or ()))
    rules = [rule for container in containers for rule in container.get("restartPolicyRules") or ()]
    features = set()
    if any(rule.get("action") == "RestartAllContainers" for rule in rules):
        features.add("RestartAllContainersOnContainerExits")
    if raw.get("hostNetwork") and raw.get("hostUsers") is False:
        features.add("UserNamespacesHostNetworkSupport")
    if any(mount.get("bindMountOptions") for container in containers for mount in container.get("volumeMounts") or ()):
        features.add("VolumeBindMountOptions")
    return frozenset(features)


def _container(raw: Json, role: str, host_network: bool, template: bool) -> Container:
    resources = raw.get("resources") or {}
    requests, limits = parse_resources(resources.get("requests")), parse_resources(resources.get("limits"))
    ports = []
    for port in raw.get("ports") or ():
        number = port.get("hostPort") or (port.get("containerPort") if host_network else None)
        if number:
            ports.append(HostPort(int(number), port.get("protocol") or "TCP", port.get("hostIP") or "0.0.0.0"))
    role = "sidecar" if role == "init" and raw.get("restartPolicy") == "Always" else role
    requests = {**limits, **requests} if template else requests
    image, pull_policy = raw.get("image") or "", raw.get("imagePullPolicy") or ""
    declared = frozenset(
        port[key] for port in raw.get("ports") or () for key in ("containerPort", "name") if key in port
    )
    has_pre_stop = bool(dig(raw, "lifecycle", "preStop"))
    return Container(raw["name"], role, requests, limits, tuple(ports), image, pull_policy, declared, has_pre_stop)


def _unpredictable(raw: Json) -> str:
    if raw.get("schedulerName", "default-scheduler") not in ("", "default-scheduler"):
        return f"it is placed by the scheduler {raw['schedulerName']}"
    if raw.get("resourceClaims"):
        return "it claims devices through dynamic resource allocation"
    if raw.get("schedulingGroup") or raw.get("workloadRef"):
        return "it is scheduled together with its group"
    return "it has scheduling gates" if raw.get("schedulingGates") else ""


def _mounts(spec: Json, volume: str) -> tuple[Mount, ...]:
    mounts = []
    for key in ("initContainers", "containers"):
        for container in spec.get(key) or ():
            only_at_start = key == "initContainers" and container.get("restartPolicy") != "Always"
            for mount in (*(container.get("volumeMounts") or ()), *(container.get("volumeDevices") or ())):
                if mount["name"] == volume:
                    path = mount.get("mountPath", "").rstrip("/")
                    mounts.append(Mount(container["name"], path, bool(mount.get("readOnly")), only_at_start))
    return tuple(mounts)


def _volumes(spec: Json) -> Volumes:
    claims, fresh, ephemeral, empty_dirs, disks, written = [], [], [], [], [], []
    host_paths, claim_paths, file_servers = [], [], []
    for volume in spec.get("volumes") or ():
        name = volume["name"]
        if "emptyDir" in volume:
            mounts = _mounts(spec, name)
            empty_dirs.append(EmptyDir(name, dig(volume, "emptyDir", "medium") not in (None, ""), mounts))
        elif "ephemeral" in volume:
            fresh.append(fresh_claim(dig(volume, "ephemeral", "volumeClaimTemplate", "spec") or {}))
            ephemeral.append(name)
        for kind in volume.keys() - _TRANSIENT_VOLUMES:
            source, mounts = volume[kind] or {}, _mounts(spec, name)
            is_written = not source.get("readOnly") and any(not mount.read_only for mount in mounts)
            written += [name] * is_written
            if server := file_server_of(volume):
                file_servers.append(server)
            if kind == "persistentVolumeClaim":
                claims.append(source["claimName"])
                claim_paths += [mount.path for mount in mounts]
            elif kind in _DISK_IDS:
                shareable = bool(source.get("readOnly")) and kind != "awsElasticBlockStore"
                disks.append(InlineDisk(f"{kind} {source.get('pool', '')}{source.get(_DISK_IDS[kind])}", shareable))
            elif kind == "hostPath" and is_written and (source.get("type") or "Directory").startswith("Directory"):
                host_paths.append(HostPath(name, source["path"].rstrip("/"), mounts))
    return Volumes(
        claims=tuple(claims),
        fresh=tuple(fresh),
        ephemeral_names=tuple(ephemeral),
        empty_dirs=tuple(empty_dirs),
        disks=tuple(disks),
        written=tuple(written),
        has_git_repo=any("gitRepo" in volume for volume in spec.get("volumes") or ()),
        host_paths=tuple(host_paths),
        claim_paths=tuple(claim_paths),
        file_servers=tuple(file_servers),
    )


def file_server_of(source: Json) -> str:
    """Returns the NFS or SMB server that a pod's volume or a PersistentVolume names."""
    attributes = dig(source, "csi", "volumeAttributes") or {}
    share = attributes.get("source", "").lstrip("/").partition("/")[0]
    return str(dig(source, "nfs", "server") or attributes.get("server") or share)


def references_of(spec: Json) -> set[tuple[str, str]]:
    """Returns the kind and name of each ConfigMap and Secret without which the kubelet does not start the pod."""
    holders = list(spec.get("volumes") or ())
    holders += [source for volume in holders for source in dig(volume, "projected", "sources") or ()]
    for container in (*(spec.get("initContainers") or ()), *spec["containers"]):
        holders += container.get("envFrom") or ()
        holders += [variable.get("valueFrom") or {} for variable in container.get("env") or ()]
    references = ((kind, holder.get(key)) for holder in holders for key, kind in _REFERENCES.items())
    required = ((kind, ref) for kind, ref in references if ref and not ref.get("optional"))
    return {(kind, name) for kind, ref in required if (name := ref.get("name") or ref.get("secretName"))}


def fresh_claim(spec: Json) -> FreshClaim:
    size = parse_quantity(str(dig(spec, "resources", "requests", "storage") or 0))
    return FreshClaim(spec.get("storageClassName"), size)
