# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Nodes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from sys import intern
from typing import NamedTuple

from .annotations import (
    EXCLUDE_FROM_BALANCERS,
    FIELD_MANAGER,
    Cordon,
    Finished,
    Heartbeat,
    KubesprayRelease,
    RollRecord,
    SoftTaint,
    unreadable_annotations,
)
from .constraints import CORDON_TAINT, ZONE, Taint
from .distributions import CONTROL_PLANE_LABELS, DATASTORE_LABELS, Distribution, distribution_of
from .home import MARKS, Home, parse_home
from .quantity import Resources, parse_resources
from .raw import Json, Labels, condition, dig, epoch

_PRESSURES = {
    "MemoryPressure": "memory-pressure",
    "DiskPressure": "disk-pressure",
    "PIDPressure": "pid-pressure",
    "NetworkUnavailable": "network-unavailable",
}


class Displaced(NamedTuple):
    """The Ready pods of a workload that had one on a node."""

    before: int
    meanwhile: int  # those that it can have while the node is out


@dataclass(eq=False)
class Node:
    name: str
    uid: str
    labels: Labels
    taints: tuple[Taint, ...]  # without the cordon's, which follows `unschedulable`
    unschedulable: bool
    allocatable: Resources
    ready: bool
    ready_since: str
    ready_message: str
    pressures: tuple[str, ...]
    condition_taint: Taint | None  # the taint that its conditions earn, whether or not it has arrived
    etcd_voter: Json  # the condition EtcdIsVoter, which k3s and RKE2 keep up to date
    declared_features: frozenset[str]
    kubelet_version: str
    runtime_version: str
    kernel_version: str
    os_image: str
    boot_id: str
    architecture: str
    images: tuple[str, ...]  # the kubelet lists only its largest
    addresses: tuple[str, ...]
    pod_cidrs: tuple[str, ...]
    cordon: Cordon | None
    roll: RollRecord | None
    heartbeat: Heartbeat | None
    soft_taint: SoftTaint | None
    finished: Finished | None
    kubespray: KubesprayRelease | None
    home: Home | None  # of a roll that release 0.3.0 began
    unreadable: list[str]
    stale_cordon: Cordon | None  # our mark, where someone has lifted the cordon that it describes

    @property
    def displaced(self) -> dict[str, Displaced]:
        """By workload."""
        stored = self.cordon.displaced if self.cordon else {}
        return {key: Displaced(*counts) for key, counts in stored.items()}

    @property
    def control_plane(self) -> bool:
        """Whether it serves the API."""
        return any(label in self.labels for label in CONTROL_PLANE_LABELS)

    @property
    def shows_datastore(self) -> bool:
        """Whether the Node itself says that it holds a member of the datastore."""
        return bool(self.etcd_voter) or any(label in self.labels for label in DATASTORE_LABELS)

    @property
    def distribution(self) -> Distribution:
        return distribution_of(self.kubelet_version, self.labels)

    @property
    def is_open(self) -> bool:
        """Whether it takes pods that have no tolerations."""
        repels = any(taint.effect != "PreferNoSchedule" for taint in self.taints)
        return not (self.unschedulable or self.condition_taint or repels)

    @property
    def zone(self) -> str:
        return self.labels.get(ZONE, "")

    @property
    def is_balanced(self) -> bool:
        """Whether load balancers send to it while it is in service."""
        replaced = self.cordon.replaced_labels if self.cordon else {}
        return EXCLUDE_FROM_BALANCERS not in self.labels or replaced.get(EXCLUDE_FROM_BALANCERS) == []

    @property
    def waits_for_jobs(self) -> bool:
        """Whether a roll has only cordoned it, so that its Jobs can finish. Its pods are all still there."""
        return self.cordon is not None and self.cordon.phase == "waiting"

    @property
    def is_in_maintenance(self) -> bool:
        return self.cordon is not None and not self.waits_for_jobs

    @property
    def is_parked(self) -> bool:
        """Whether a safe_drain that has ended left it cordoned, for its user to return."""
        return self.cordon is not None and self.cordon.manual and self.cordon.phase != "draining"

    @property
    def has_foreign_cordon(self) -> bool:
        return self.unschedulable and not (self.cordon and self.cordon.owned)

    @property
    def versions(self) -> dict[str, str]:
        return {
            "kubelet": self.kubelet_version,
            "runtime": self.runtime_version,
            "kernel": self.kernel_version,
            "os": self.os_image,
        }

    @property
    def service(self) -> str:
        """The systemd unit that runs its kubelet."""
        is_server = self.control_plane or self.shows_datastore
        return self.distribution.server_service if is_server else self.distribution.agent_service


def parse_node(raw: Json) -> Node:
    meta = raw["metadata"]
    spec = raw.get("spec") or {}
    status = raw.get("status") or {}
    annotations = meta.get("annotations") or {}
    info = status.get("nodeInfo") or {}
    ready = condition(raw, "Ready")
    pressures = tuple(name for name in _PRESSURES if condition(raw, name).get("status") == "True")
    cordon = Cordon.read(annotations)
    stale = cordon is not None and _is_stale(cordon, meta, spec)
    return Node(
        name=meta["name"],
        uid=meta.get("uid", ""),
        labels=meta.get("labels") or {},
        taints=_taints(spec),
        unschedulable=bool(spec.get("unschedulable")),
        allocatable=parse_resources(status.get("allocatable")),
        ready=ready.get("status") == "True",
        ready_since=ready.get("lastTransitionTime") or "",
        ready_message=ready.get("message") or ready.get("reason") or "",
        pressures=pressures,
        condition_taint=_condition_taint(ready, pressures),
        etcd_voter=condition(raw, "EtcdIsVoter"),
        declared_features=frozenset(status.get("declaredFeatures") or ()),
        kubelet_version=info.get("kubeletVersion", ""),
        runtime_version=info.get("containerRuntimeVersion", ""),
        kernel_version=info.get("kernelVersion", ""),
        os_image=info.get("osImage", ""),
        boot_id=info.get("bootID", ""),
        architecture=info.get("architecture") or dig(meta, "labels", "kubernetes.io/arch") or "",
        images=tuple(intern(name) for image in status.get("images") or () for name in image.get("names") or ()),
        addresses=_ip_addresses(status),
        pod_cidrs=tuple(spec.get("podCIDRs") or ()),
        cordon=None if stale else cordon,
        roll=RollRecord.read(annotations),
        heartbeat=Heartbeat.read(annotations),
        soft_taint=SoftTaint.read(annotations),
        finished=_dated(Finished.read(annotations), meta),
        kubespray=KubesprayRelease.read(annotations),
        home=parse_home("Node", raw) if any(mark.KEY in annotations for mark in MARKS) else None,
        unreadable=unreadable_annotations(annotations),
        stale_cordon=cordon if stale else None,
    )


def _taints(spec: Json) -> tuple[Taint, ...]:
    taints = (Taint(item["key"], item.get("value", ""), item["effect"]) for item in spec.get("taints") or ())
    return tuple(taint for taint in taints if taint != CORDON_TAINT)


def _ip_addresses(status: Json) -> tuple[str, ...]:
    return tuple(item["address"] for item in status.get("addresses") or () if item["type"].endswith("IP"))


def _condition_taint(ready: Json, pressures: tuple[str, ...]) -> Taint | None:
    if ready.get("status") == "Unknown":
        key = "unreachable"
    elif ready.get("status") != "True":
        key = "not-ready"
    elif pressures:
        key = _PRESSURES[pressures[0]]
    else:
        return None
    return Taint(f"node.kubernetes.io/{key}", "", "NoSchedule")


def _is_stale(cordon: Cordon, meta: Json, spec: Json) -> bool:
    if not spec.get("unschedulable"):
        return True
    return cordon.owned and not cordon.adopted and _cordoned_by_another(meta)


def _cordoned_by_another(meta: Json) -> bool:
    """Says whether someone lifted our cordon and then set their own. The server records who last set each field."""
    managers = [
        entry.get("manager")
        for entry in meta.get("managedFields") or ()
        if dig(entry, "fieldsV1", "f:spec", "f:unschedulable") is not None
    ]
    return bool(managers) and FIELD_MANAGER not in managers


def _dated(mark: Finished | None, meta: Json) -> Finished | None:
    """Returns the mark with a time.

    A mark of release 0.1.0 has none of its own, but the server knows when its writer last changed the node.
    """
    if mark is None or mark.at:
        return mark
    for entry in meta.get("managedFields") or ():
        if dig(entry, "fieldsV1", "f:metadata", "f:annotations", f"f:{Finished.KEY}") is not None:
            return replace(mark, at=int(epoch(entry.get("time") or "")))
    return mark
