# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Claims, volumes, and what provisions and attaches them."""

from __future__ import annotations

from typing import NamedTuple

from .constraints import NodeTerm, node_terms_of
from .quantity import parse_quantity
from .raw import Json, Labels, dig
from .selector import EVERYTHING, Selector, requirements_of, selector_of
from .spec import FreshClaim, file_server_of, fresh_claim

ZONE_LABELS = {
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}


class Claim(NamedTuple):
    volume: str  # empty until it is bound
    access_modes: tuple[str, ...]
    wanted: FreshClaim
    unusable: str
    deleting: bool


class Volume(NamedTuple):
    name: str
    node_terms: tuple[NodeTerm, ...] | None
    zones: Labels
    driver: str
    storage_class: str
    size: int
    available: bool
    host_path: str  # of a hostPath volume
    file_server: str

    def reaches(self, labels: Labels) -> bool:
        return self.node_terms is None or any(term.labels.matches(labels) for term in self.node_terms)


class StorageClass(NamedTuple):
    provisioner: str
    waits_for_consumer: bool
    topologies: tuple[Selector, ...]
    default: bool


class StorageCapacity(NamedTuple):
    storage_class: str
    nodes: Selector
    size: int


class Attachment(NamedTuple):
    node: str
    volume: str
    driver: str


def parse_claim(raw: Json) -> Claim:
    spec = raw.get("spec") or {}
    unusable = "bound to a volume that is lost" if dig(raw, "status", "phase") == "Lost" else ""
    deleting = bool(raw["metadata"].get("deletionTimestamp"))
    unusable = "being deleted" if deleting else unusable
    modes = tuple(spec.get("accessModes") or ())
    return Claim(spec.get("volumeName", ""), modes, fresh_claim(spec), unusable, deleting)


def parse_volume(raw: Json) -> Volume:
    spec, labels = raw.get("spec") or {}, raw["metadata"].get("labels") or {}
    return Volume(
        name=raw["metadata"]["name"],
        node_terms=node_terms_of(dig(spec, "nodeAffinity", "required")),
        zones={key: value for key, value in labels.items() if key in ZONE_LABELS},
        driver=dig(spec, "csi", "driver") or "",
        storage_class=spec.get("storageClassName", ""),
        size=parse_quantity(str(dig(spec, "capacity", "storage") or 0)),
        available=dig(raw, "status", "phase") == "Available",
        host_path=dig(spec, "hostPath", "path") or "",
        file_server=file_server_of(spec),
    )


def parse_storage_class(raw: Json) -> StorageClass:
    terms = raw.get("allowedTopologies") or ()
    return StorageClass(
        raw.get("provisioner", ""),
        raw.get("volumeBindingMode") == "WaitForFirstConsumer",
        tuple(Selector(requirements_of(term.get("matchLabelExpressions"))) for term in terms) or (EVERYTHING,),
        dig(raw, "metadata", "annotations", "storageclass.kubernetes.io/is-default-class") == "true",
    )


def parse_capacity(raw: Json) -> StorageCapacity:
    size = parse_quantity(str(raw.get("maximumVolumeSize") or raw.get("capacity") or 0))
    return StorageCapacity(raw["storageClassName"], selector_of(raw.get("nodeTopology")), size)


def parse_attachment(raw: Json) -> Attachment:
    spec = raw["spec"]
    return Attachment(spec["nodeName"], dig(spec, "source", "persistentVolumeName") or "", spec["attacher"])


def parse_csi_node(raw: Json) -> dict[str, int | None]:
    """Returns each driver on the node, and how many volumes it can attach."""
    return {driver["name"]: dig(driver, "allocatable", "count") for driver in dig(raw, "spec", "drivers") or ()}
