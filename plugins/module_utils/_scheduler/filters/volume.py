# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The scheduler's filters for volumes: exclusive use, attach limits, and where a volume can be reached."""

from __future__ import annotations

from collections import Counter

from ..._model.cluster import Cluster
from ..._model.constraints import NodeTerm
from ..._model.pod import Pod
from ..._model.selector import EVERYTHING
from ..._model.spec import FreshClaim
from ..._model.storage import ZONE_LABELS, Claim, StorageClass, Volume
from ..cluster import Cache, NodeInfo, NodeInfos, SimulatedCluster
from ..reason import Check, Reason, Reasons

_ATTACHMENTS_COUNT_FROM = 33
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_MOVE_THE_DATA = "move the data to storage that other nodes reach"
_ATTACHMENTS: Cache[str, dict[str, str]] = Cache()  # by node, the driver of each volume that is attached


def named_claims(cluster: Cluster, pod: Pod) -> dict[str, Claim]:
    """Returns the claims that the pod's replacement shares with it. An ephemeral claim goes with its pod."""
    keys = (f"{pod.namespace}/{name}" for name in pod.spec.volumes.claims)
    return {key: cluster.claims[key] for key in keys if key in cluster.claims}


def _bound(cluster: Cluster, pod: Pod) -> list[Volume]:
    names = (claim.volume for claim in named_claims(cluster, pod).values())
    return [cluster.volumes[name] for name in names if name in cluster.volumes]


def _class_of(cluster: Cluster, claim: FreshClaim) -> tuple[str, StorageClass | None]:
    defaults = [name for name, item in sorted(cluster.storage_classes.items()) if item.default]
    name = claim.storage_class if claim.storage_class is not None else next(iter(defaults), "")
    return name, cluster.storage_classes.get(name)


def _fresh(cluster: Cluster, pod: Pod) -> list[FreshClaim]:
    unbound = [claim.wanted for claim in named_claims(cluster, pod).values() if not claim.volume]
    return [] if "StorageClass" in cluster.unread else [*pod.spec.volumes.fresh, *unbound]


def claim_refusal(simulated: SimulatedCluster, pod: Pod) -> str:
    """Returns the fault of a claim that keeps the pod off every node, or "" if there is none."""
    cluster = simulated.cluster
    if "PersistentVolumeClaim" in cluster.unread:
        return ""
    for name in pod.spec.volumes.claims:
        key = f"{pod.namespace}/{name}"
        claim = cluster.claims.get(key)
        if claim is None or claim.unusable:
            return f'persistentvolumeclaim "{name}" is {claim.unusable if claim else "not found"}'
        storage_class = _class_of(cluster, claim.wanted)[1]
        if not claim.volume and not (storage_class and storage_class.waits_for_consumer):
            return "pod has unbound immediate PersistentVolumeClaims"
        if "ReadWriteOncePod" in claim.access_modes and simulated.claim_users.get(key):
            return f'persistentvolumeclaim "{name}" is ReadWriteOncePod and in use by another pod'
    return ""


def volume_homes(simulated: SimulatedCluster, pod: Pod) -> NodeInfos | None:
    """Returns the nodes that reach the pod's most confined volume, or None if it has no confined volume."""
    homes = [
        simulated.selected(EVERYTHING, tuple(NodeTerm(term.labels, EVERYTHING) for term in volume.node_terms))
        for volume in _bound(simulated.cluster, pod)
        if volume.node_terms is not None
    ]
    return min(homes, key=len) if homes else None


def volume_restrictions(simulated: SimulatedCluster, pod: Pod) -> Check | None:
    wanted = pod.spec.volumes.disks
    if not wanted:
        return None

    def check(node_info: NodeInfo) -> Reasons:
        held = (disk for resident in node_info.pods for disk in resident.spec.volumes.disks)
        taken = any(a.identity == b.identity and not (a.shareable and b.shareable) for a in held for b in wanted)
        return (Reason("node(s) had no available disk", "", "give each pod its own disk"),) if taken else ()

    return check


def _attached(simulated: SimulatedCluster, node_info: NodeInfo) -> dict[str, str]:
    """Returns the driver of each volume on a node."""
    cluster = simulated.cluster
    by_node = simulated.cached(_ATTACHMENTS)
    if not by_node and cluster.minor >= _ATTACHMENTS_COUNT_FROM:
        for attachment in cluster.attachments.values():
            by_node.setdefault(attachment.node, {})[attachment.volume] = attachment.driver
    drivers = dict(by_node.get(node_info.name, {}))
    for key in (key for resident in node_info.pods for key in resident.claims):
        claim = cluster.claims.get(key)
        if claim and claim.volume in cluster.volumes:
            drivers[claim.volume] = cluster.volumes[claim.volume].driver
    return drivers


def node_volume_limits(simulated: SimulatedCluster, pod: Pod) -> Check | None:
    if not pod.spec.volumes.has_claims:
        return None
    cluster = simulated.cluster
    wanted = {volume.name: volume.driver for volume in _bound(cluster, pod) if volume.driver}
    for number, claim in enumerate(_fresh(cluster, pod)):
        storage_class = _class_of(cluster, claim)[1]
        if storage_class:
            wanted[f"new {number}"] = storage_class.provisioner
    if not wanted:
        return None

    def check(node_info: NodeInfo) -> Reasons:
        limits = {
            driver: most for driver, most in cluster.csi_nodes.get(node_info.name, {}).items() if most is not None
        }
        attached = _attached(simulated, node_info) if limits else {}
        totals = Counter({**attached, **wanted}.values())
        for volume, driver in wanted.items():
            if volume not in attached and totals[driver] > limits.get(driver, totals[driver]):
                detail = f"{node_info.name} can attach {limits[driver]} volumes of {driver}"
                return (Reason("node(s) exceed max volume count", detail, "free a volume slot"),)
        return ()

    return check


def _in_zone(volume: Volume, node_info: NodeInfo) -> bool:
    if not any(key in node_info.labels for key in ZONE_LABELS):
        return True
    return all(
        node_info.labels.get(key, node_info.labels.get(ZONE_LABELS[key])) in zones.split("__")
        for key, zones in volume.zones.items()
    )


def _has_free_volume(cluster: Cluster, class_name: str, claim: FreshClaim, node_info: NodeInfo) -> bool:
    free = (volume for volume in cluster.volumes.values() if volume.available and volume.storage_class == class_name)
    return any(volume.size >= claim.size and volume.reaches(node_info.labels) for volume in free)


def _has_capacity(cluster: Cluster, class_name: str, claim: FreshClaim, node_info: NodeInfo) -> bool:
    """Says whether the node has storage for the claim. A driver that reports no capacity is taken to have enough."""
    reported = [capacity for capacity in cluster.capacities.values() if capacity.storage_class == class_name]
    return not reported or any(item.size >= claim.size and item.nodes.matches(node_info.labels) for item in reported)


def _binding_reasons(cluster: Cluster, claim: FreshClaim, node_info: NodeInfo) -> Reasons:
    name, storage_class = _class_of(cluster, claim)
    if storage_class and storage_class.provisioner == _NO_PROVISIONER:
        storage_class = None
    if storage_class and not storage_class.waits_for_consumer:
        return ()
    if _has_free_volume(cluster, name, claim, node_info):
        return ()
    if storage_class is None or not any(zone.matches(node_info.labels) for zone in storage_class.topologies):
        text = "node(s) didn't find available persistent volumes to bind"
        return (Reason(text, "", f"add a volume of class {name}"),)
    if not _has_capacity(cluster, name, claim, node_info):
        return (Reason("node(s) did not have enough free storage", "", f"free storage of class {name}"),)
    return ()


def volume_binding(simulated: SimulatedCluster, pod: Pod) -> Check | None:
    if not pod.spec.volumes.has_claims:
        return None
    bound, fresh = _bound(simulated.cluster, pod), _fresh(simulated.cluster, pod)
    if not bound and not fresh:
        return None

    def check(node_info: NodeInfo) -> Reasons:
        for volume in bound:
            detail = f"the volume is {volume.name}"
            if not volume.reaches(node_info.labels):
                return (Reason("node(s) didn't match PersistentVolume's node affinity", detail, _MOVE_THE_DATA),)
            if not _in_zone(volume, node_info):
                return (Reason("node(s) had no available volume zone", detail, _MOVE_THE_DATA),)
        return next(filter(None, (_binding_reasons(simulated.cluster, claim, node_info) for claim in fresh)), ())

    return check
