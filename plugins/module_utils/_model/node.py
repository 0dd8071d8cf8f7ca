"""Nodes."""

from __future__ import annotations

from dataclasses import dataclass

from .constraints import CORDON_TAINT, Taint
from .marks import FIELD_MANAGER, Cordon, Finished, Heartbeat, SoftTaint, unreadable_marks
from .quantity import Resources, parse_resources
from .raw import Json, Labels, condition, dig

_CONTROL_PLANE_LABELS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_PRESSURES = {
    "MemoryPressure": "memory-pressure",
    "DiskPressure": "disk-pressure",
    "PIDPressure": "pid-pressure",
    "NetworkUnavailable": "network-unavailable",
}


@dataclass(eq=False)
class Node:
    name: str
    uid: str
    labels: Labels
    taints: tuple[Taint, ...]  # without the cordon's, which follows `unschedulable`
    unschedulable: bool
    allocatable: Resources
    ready: bool
    ready_message: str
    pressures: tuple[str, ...]
    sickness: Taint | None  # the taint that its conditions earn, whether or not it has arrived
    kubelet_version: str
    runtime_version: str
    boot_id: str
    addresses: tuple[str, ...]
    pod_cidrs: tuple[str, ...]
    cordon: Cordon | None
    heartbeat: Heartbeat | None
    soft_taint: SoftTaint | None
    finished: Finished | None
    unreadable: list[str]
    cordon_is_stale: bool  # our mark is there, but someone has lifted the cordon that it describes

    @property
    def displaced(self) -> dict[str, list[int]]:
        return self.cordon.displaced if self.cordon else {}

    @property
    def control_plane(self) -> bool:
        return any(label in self.labels for label in _CONTROL_PLANE_LABELS)


def parse_node(raw: Json) -> Node:
    meta, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
    annotations, info, ready = meta.get("annotations") or {}, status.get("nodeInfo") or {}, condition(raw, "Ready")
    pressures = tuple(name for name in _PRESSURES if condition(raw, name).get("status") == "True")
    ailments = [_PRESSURES[name] for name in pressures]
    if ready.get("status") != "True":
        ailments.insert(0, "unreachable" if ready.get("status") == "Unknown" else "not-ready")
    taints = (Taint(item["key"], item.get("value", ""), item["effect"]) for item in spec.get("taints") or ())
    cordon = Cordon.read(annotations)
    retaken = cordon is not None and cordon.owned and not cordon.adopted and _cordoned_by_another(meta)
    stale = retaken or (cordon is not None and not spec.get("unschedulable"))
    return Node(
        name=meta["name"],
        uid=meta.get("uid", ""),
        labels=meta.get("labels") or {},
        taints=tuple(taint for taint in taints if taint != CORDON_TAINT),
        unschedulable=bool(spec.get("unschedulable")),
        allocatable=parse_resources(status.get("allocatable")),
        ready=ready.get("status") == "True",
        ready_message=ready.get("message") or ready.get("reason") or "",
        pressures=pressures,
        sickness=Taint(f"node.kubernetes.io/{ailments[0]}", "", "NoSchedule") if ailments else None,
        kubelet_version=info.get("kubeletVersion", ""),
        runtime_version=info.get("containerRuntimeVersion", ""),
        boot_id=info.get("bootID", ""),
        addresses=tuple(item["address"] for item in status.get("addresses") or () if item["type"].endswith("IP")),
        pod_cidrs=tuple(spec.get("podCIDRs") or ()),
        cordon=None if stale else cordon,
        heartbeat=Heartbeat.read(annotations),
        soft_taint=SoftTaint.read(annotations),
        finished=Finished.read(annotations),
        unreadable=unreadable_marks(annotations),
        cordon_is_stale=stale,
    )


def _cordoned_by_another(meta: Json) -> bool:
    """Whether someone lifted our cordon and then set their own. The server records who last set each field."""
    managers = [
        entry.get("manager")
        for entry in meta.get("managedFields") or ()
        if dig(entry, "fieldsV1", "f:spec", "f:unschedulable") is not None
    ]
    return bool(managers) and FIELD_MANAGER not in managers
