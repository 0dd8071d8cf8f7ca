# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Pods, kept small: a large cluster has 150,000."""

from __future__ import annotations

from dataclasses import dataclass, field

from . import ecosystem
from .annotations import Released, ReleasedByLabel
from .image import Image, parse_image
from .job import INDEX_FAILURES
from .quantity import Resources, parse_resources, raise_into
from .raw import Json, Labels, Owner, condition, controller_of, dig, whole
from .spec import PodSpec, effective, parse_spec

TIER_SETTING = "safeupgrade.k8s/order"
_MIRROR = "kubernetes.io/config.mirror"
_KEPT_ANNOTATIONS = {
    TIER_SETTING,
    _MIRROR,
    INDEX_FAILURES,
    Released.KEY,
    ReleasedByLabel.KEY,
    *ecosystem.POD_ANNOTATIONS,
}
_KEPT_FLAGS = ("--cluster-cidr=", "--service-cluster-ip-range=")
CRITICAL_PRIORITY = 2_000_000_000
RUNNING_UNREADY = "running but not Ready"


@dataclass(eq=False)
class Pod:
    uid: str
    namespace: str
    name: str
    labels: Labels
    spec: PodSpec
    usage: Resources  # what it holds on its node
    owner: Owner | None
    node: str = ""
    phase: str = "Running"
    ready: bool = False
    ready_since: str = ""
    annotations: Labels = field(default_factory=dict)  # only those that a decision reads
    released: Released | None = None
    deletion_due: str = ""
    finalizers: tuple[str, ...] = ()
    nominated_node: str = ""
    not_ready_reason: str = ""  # why it is not Ready
    unschedulable: bool = False
    created: str = ""
    scheduled: str = ""
    restarts: int = 0
    version: int = 0
    flags: tuple[str, ...] = ()  # those of a static pod that name networks
    device_resources: tuple[str, ...] = ()  # extended resources that it got by dynamic resource allocation
    matched: frozenset[str] = frozenset()  # the `where` expressions that hold for it

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def healthy(self) -> bool:
        """As a disruption budget counts it."""
        return self.ready and not self.deletion_due

    @property
    def is_withdrawn(self) -> bool:
        return self.released is not None and bool(self.released.withdrawn)

    @property
    def static(self) -> bool:
        return _MIRROR in self.annotations

    @property
    def daemon(self) -> bool:
        return self.owner is not None and self.owner.kind == "DaemonSet" and self.owner.group == "apps"

    @property
    def image(self) -> Image:
        """Of its first main container."""
        return parse_image(next(container.image for container in self.spec.containers if container.role == "main"))

    @property
    def programs(self) -> list[str]:
        """What its labels say that it runs, each also as program/component."""
        apps = [self.labels[key] for key in ecosystem.APP_LABELS if key in self.labels]
        return apps + [f"{app}/{self.labels.get(ecosystem.COMPONENT_LABEL, '')}" for app in apps]

    @property
    def runs_a_virtual_machine(self) -> bool:
        return ecosystem.VIRTUAL_MACHINE_LABEL in self.labels.items()

    @property
    def runs_once(self) -> bool:
        """As a Job's pod does, or a step of a workflow. Some operators only see to their servers' restarts."""
        if not self.spec.runs_to_completion or self.owner is None:
            return False
        return self.owner.kind not in ecosystem.OPENING_OWNER_KINDS and not self.runs_a_virtual_machine

    @property
    def owner_uid(self) -> str:
        """The UID that it is filed under: its controller's or, in hand-over, its topmost owner's."""
        if self.released:
            return self.released.deployment_uid
        return self.owner.uid if self.owner and not self.static else self.uid

    @property
    def claims(self) -> tuple[str, ...]:
        """The keys of its claims, the generic ephemeral ones too."""
        volumes = self.spec.volumes
        names = (*volumes.claims, *(f"{self.name}-{name}" for name in volumes.ephemeral_names))
        return tuple(f"{self.namespace}/{name}" for name in names)


class PodParser:
    """Gives the pods of one ReplicaSet one PodSpec, which saves most of the time and memory."""

    def __init__(self) -> None:
        self._specs: dict[str, tuple[Json, PodSpec]] = {}

    def parse(self, raw: Json) -> Pod:
        meta = raw["metadata"]
        owner = controller_of(meta)
        namespace = meta.get("namespace", "default")
        labels = meta.get("labels") or {}
        spec = self._spec(raw["spec"], namespace, labels, owner)
        uid = meta.get("uid") or f"{namespace}/{meta['name']}"
        pod = Pod(uid, namespace, meta["name"], labels, spec, spec.requests, owner)
        pod.node = raw["spec"].get("nodeName", "")
        pod.version = int(meta.get("resourceVersion") or 0)
        if meta.get("deletionTimestamp"):
            pod.deletion_due = meta["deletionTimestamp"]
            pod.finalizers = tuple(meta.get("finalizers") or ())
        if meta.get("annotations") and not _KEPT_ANNOTATIONS.isdisjoint(meta["annotations"]):
            _add_annotations(pod, raw)
        _add_status(pod, raw)
        return pod

    def _spec(self, raw: Json, namespace: str, labels: Labels, owner: Owner | None) -> PodSpec:
        if owner is None or owner.kind != "ReplicaSet":
            return parse_spec(raw, namespace, labels, template=False)
        # Siblings can differ by a resize, or by what admission did on the day that each was made.
        comparable = _without_own_names(raw)
        known = self._specs.get(owner.uid)
        if known is None or known[0] != comparable:
            known = self._specs[owner.uid] = (comparable, parse_spec(raw, namespace, labels, template=False))
        return known[1]


def _without_own_names(spec: Json) -> Json:
    """A spec without what is particular to each pod: its node, and the name of its token's volume."""
    comparable = {**spec, "nodeName": None, "volumes": len(spec.get("volumes") or ())}
    for key in ("containers", "initContainers"):
        comparable[key] = [{**container, "volumeMounts": None} for container in spec.get(key) or ()]
    return comparable


def _add_annotations(pod: Pod, raw: Json) -> None:
    pod.annotations = {key: value for key, value in raw["metadata"]["annotations"].items() if key in _KEPT_ANNOTATIONS}
    pod.released = Released.read(pod.annotations) or ReleasedByLabel.read(pod.annotations)
    if pod.static:
        _add_static_details(pod, raw)


def _add_status(pod: Pod, raw: Json) -> None:
    status = raw.get("status") or {}
    pod.phase = status.get("phase", "Pending")
    pod.created = pod.scheduled = raw["metadata"].get("creationTimestamp") or ""
    for container in _container_statuses(raw):
        pod.restarts += whole(container.get("restartCount"))
    if claimed := status.get("extendedResourceClaimStatus"):
        pod.device_resources = tuple(mapping["resourceName"] for mapping in claimed["requestMappings"])
    for item in status.get("conditions") or ():
        if item["type"] == "Ready" and item["status"] == "True":
            pod.ready = True
            pod.ready_since = item.get("lastTransitionTime") or ""
        elif item["type"] == "PodScheduled":
            pod.scheduled = item.get("lastTransitionTime") or ""
        elif item["type"].startswith("PodResize"):
            pod.usage = _usage_in_resize(raw, pod.spec)
    if not pod.ready:
        pod.nominated_node = status.get("nominatedNodeName", "")
        pod.unschedulable = condition(raw, "PodScheduled").get("status") == "False"
        pod.not_ready_reason = _not_ready_reason(raw)


def _container_statuses(raw: Json) -> list[Json]:
    status = raw.get("status") or {}
    return [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]


def _add_static_details(pod: Pod, raw: Json) -> None:
    main = raw["spec"]["containers"][0]
    words = (*(main.get("command") or ()), *(main.get("args") or ()))
    pod.flags = tuple(word for word in words if word.startswith(_KEPT_FLAGS))


def _usage_in_resize(raw: Json, spec: PodSpec) -> Resources:
    """Until a resize is done, a container holds the larger of what it has and what it asks for."""
    infeasible = condition(raw, "PodResizePending").get("reason") == "Infeasible"
    statuses = {status["name"]: status for status in _container_statuses(raw)}
    amounts = []
    for container in spec.containers:
        held, status = dict(container.requests), statuses.get(container.name, {})
        if container.role != "init" and status.get("resources") is not None:
            held = {} if infeasible else held
            raise_into(held, parse_resources(status["resources"].get("requests")))
            raise_into(held, parse_resources(status.get("allocatedResources")))
        amounts.append((container.role, held))
    pod_level = dict(spec.pod_requests)
    for reported in (dig(raw, "status", "resources", "requests"), dig(raw, "status", "allocatedResources")):
        raise_into(pod_level, {name: amount for name, amount in parse_resources(reported).items() if name in pod_level})
    return effective(amounts, pod_level, spec.overhead)


def _not_ready_reason(raw: Json) -> str:
    scheduled = condition(raw, "PodScheduled")
    if scheduled.get("status") == "False":
        return f"{scheduled.get('reason', 'Unschedulable')}: {scheduled.get('message', '')}".rstrip(".: ")
    for status in _container_statuses(raw):
        waiting = (status.get("state") or {}).get("waiting")
        if waiting and waiting.get("reason") != "PodInitializing":
            return f"{waiting.get('reason', 'Waiting')}: {waiting.get('message', '')}".rstrip(".: ")
        ended = dig(status, "state", "terminated") or {}
        if ended.get("reason") in ("StartError", "ContainerCannotRun"):  # The runtime could not start its program.
            return f"{ended['reason']}: {ended.get('message', '')}".rstrip(".: ")
    status = raw.get("status") or {}
    if status.get("reason"):
        return f"{status['reason']}: {status.get('message', '')}".rstrip(".: ")
    if not raw["spec"].get("nodeName"):
        return "not scheduled yet"
    return RUNNING_UNREADY if status.get("phase") == "Running" else str(status.get("phase", "Pending"))
