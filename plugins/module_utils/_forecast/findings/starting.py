# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether a pod's replacement could start, and whether it would be the same program."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._model import ecosystem
from ..._model.cluster import Cluster
from ..._model.finding import BLOCKER
from ..._model.image import Image, parse_image
from ..._model.node import Node
from ..._model.pod import Pod
from ..._model.spec import Container
from ..._model.text import listed
from ..._scheduler.cluster import SimulatedCluster
from ..move import Move
from .notes import Note

_FAILURES_TO_START = re.compile("ErrImage|ImagePullBackOff|InvalidImageName|CreateContainer|RunContainer|CrashLoop")
_REVISION = "controller-revision-hash"


def starting_notes(simulated: SimulatedCluster, move: Move) -> Iterator[Note]:
    if move.replacement_spec is None:
        return
    cluster, containers = simulated.cluster, move.replacement_spec.spec.containers
    if change := _changed_image(move.pod, containers):
        message = f"Pod {move.pod.key} runs {change[0]}, and its replacement would run {change[1]}."
        remedy = f"First finish or revert that change to {move.workload.key}."
        yield "image_changes", BLOCKER, message, remedy
    missing = cluster.missing_references.get(move.pod.owner_uid)
    reason = f"its {listed(missing)} does not exist" if missing and move.pod.ready else ""
    if move.outage and not reason:
        reason = _failing_sibling(cluster, move) or _missing_image(simulated, move, containers)
    if reason:
        message = f"Pod {move.pod.key} is the last that is Ready, and its replacement may not start: {reason}."
        yield "pod_cannot_start", BLOCKER, message, "Remove that cause first."


def _changed_image(pod: Pod, containers: tuple[Container, ...]) -> tuple[str, str] | None:
    if not pod.ready:
        return None
    running = {container.name: container.image for container in pod.spec.containers}
    for container in containers:
        old = running.get(container.name, container.image)
        is_injected = container.image in ("", "auto")
        if old != container.image and not is_injected and not parse_image(old).is_same_as(parse_image(container.image)):
            return old, container.image
    return None


def _failing_sibling(cluster: Cluster, move: Move) -> str:
    revision = move.workload.update_revision
    for pod in cluster.members(move.workload):
        is_alike = pod.owner_uid == move.pod.owner_uid and pod.labels.get(_REVISION, revision) == revision
        if is_alike and not pod.deletion_due and _FAILURES_TO_START.match(pod.not_ready_reason):
            return f"its sibling {pod.name} is in {pod.not_ready_reason}"
    return ""


def _has(node: Node, image: Image) -> bool:
    names = (parse_image(name) for name in node.images if image.name in name)
    return any(other.is_same_as(image) and (other.digest == image.digest or other.tag) for other in names)


def _missing_image(simulated: SimulatedCluster, move: Move, containers: tuple[Container, ...]) -> str:
    cluster = simulated.cluster
    home, target = cluster.nodes[move.pod.node], cluster.nodes.get(move.target)
    if target is None or move.replacement_spec is None:
        return ""
    others = [info.node for info in simulated.eligible(move.replacement_spec.spec).values() if not info.cordoned]
    is_foreign = home.architecture and all(node.architecture not in ("", home.architecture) for node in others)
    alike = [node for node in cluster.nodes.values() if is_foreign and node.architecture == target.architecture]
    for container in containers:
        image = parse_image(container.image)
        if alike and not any(_has(node, image) for node in alike):
            return f"it would go from {home.architecture} to {target.architecture}, where no node has {container.image}"
        if container.pull_policy == "Never" and not _has(target, image):
            return f"{target.name} does not list {container.image}, which is never pulled"
        if _serves(cluster, move.pod, image) and (container.pull_policy == "Always" or not _has(target, image)):
            return f"{target.name} would have to pull {container.image} from this very registry"
    return ""


def _serves(cluster: Cluster, pod: Pod, image: Image) -> bool:
    """Says whether the pod is probably the registry that the image comes from."""
    if any(service.is_at(image.registry.partition(":")[0]) for service in cluster.services_of(pod)):
        return True
    is_a_registry = re.fullmatch(ecosystem.REGISTRY_IMAGES, pod.image.name)
    return bool(is_a_registry) and not re.fullmatch(ecosystem.PUBLIC_REGISTRIES, image.registry)
