"""Pods, kept small: a large cluster has 150,000."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .marks import Released
from .quantity import Resources, parse_resources, raise_into
from .raw import Json, Labels, Owner, condition, controller_of
from .spec import PodSpec, effective, parse_spec

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
DO_NOT_DISRUPT = ("karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict")
RESIZED_BY_VPA = "vpaUpdates"
TIER_SETTING = "safeupgrade.k8s/order"
_MIRROR = "kubernetes.io/config.mirror"
_KEPT_ANNOTATIONS = {SAFE_TO_EVICT, SAFE_VOLUMES, RESIZED_BY_VPA, TIER_SETTING, _MIRROR, Released.KEY, *DO_NOT_DISRUPT}
_KEPT_FLAGS = ("--cluster-cidr=", "--service-cluster-ip-range=")
_ADMITTED_FIELDS = ("affinity", "nodeSelector", "tolerations", "overhead", "resources", "priority")
CRITICAL_PRIORITY = 2_000_000_000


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
    trouble: str = ""  # why it is not Ready
    unschedulable: bool = False
    created: str = ""
    restarts: int = 0
    version: int = 0
    launch: tuple[str, ...] = ()  # a static pod's image and network flags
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
    def static(self) -> bool:
        return _MIRROR in self.annotations

    @property
    def daemon(self) -> bool:
        return self.owner is not None and self.owner.kind == "DaemonSet" and self.owner.group == "apps"

    @property
    def family(self) -> str:
        """The UID that it is filed under: its controller's or, in hand-over, its Deployment's."""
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
        self._specs: dict[str, tuple[list[Any], PodSpec]] = {}

    def parse(self, raw: Json) -> Pod:
        meta, status = raw["metadata"], raw.get("status") or {}
        owner = controller_of(meta)
        namespace, labels = meta.get("namespace", "default"), meta.get("labels") or {}
        spec = self._spec(raw["spec"], namespace, labels, owner)
        pod = Pod(meta.get("uid") or f"{namespace}/{meta['name']}", namespace, meta["name"], labels, spec, {}, owner)
        pod.node = raw["spec"].get("nodeName", "")
        pod.phase = status.get("phase", "Pending")
        pod.version = int(meta.get("resourceVersion") or 0)
        resizing = False
        for item in status.get("conditions") or ():
            if item["type"] == "Ready" and item["status"] == "True":
                pod.ready, pod.ready_since = True, item.get("lastTransitionTime") or ""
            elif item["type"].startswith("PodResize"):
                resizing = True
        pod.usage = _usage_in_resize(raw, spec) if resizing else spec.requests
        if meta.get("annotations") and not _KEPT_ANNOTATIONS.isdisjoint(meta["annotations"]):
            pod.annotations = {key: value for key, value in meta["annotations"].items() if key in _KEPT_ANNOTATIONS}
            pod.released = Released.read(pod.annotations)
            if pod.static:
                _add_static_details(pod, raw)
        if meta.get("deletionTimestamp"):
            pod.deletion_due, pod.finalizers = meta["deletionTimestamp"], tuple(meta.get("finalizers") or ())
        if not pod.ready:
            pod.nominated_node = status.get("nominatedNodeName", "")
            pod.unschedulable = condition(raw, "PodScheduled").get("status") == "False"
            pod.trouble, pod.created = _trouble(raw), meta.get("creationTimestamp") or ""
        return pod

    def _spec(self, raw: Json, namespace: str, labels: Labels, owner: Owner | None) -> PodSpec:
        if owner is None or owner.kind != "ReplicaSet":
            return parse_spec(raw, namespace, labels, template=False)
        # Siblings differ only by a resize, or by what admission did on the day that each was made.
        traits = [raw.get(name) for name in _ADMITTED_FIELDS]
        traits += [item.get("resources") for item in (*raw["containers"], *(raw.get("initContainers") or ()))]
        traits.append(len(raw.get("volumes") or ()))
        known = self._specs.get(owner.uid)
        if known is None or known[0] != traits:
            known = self._specs[owner.uid] = (traits, parse_spec(raw, namespace, labels, template=False))
        return known[1]


def _container_statuses(raw: Json) -> list[Json]:
    status = raw.get("status") or {}
    return [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]


def _add_static_details(pod: Pod, raw: Json) -> None:
    main = raw["spec"]["containers"][0]
    words = (*(main.get("command") or ()), *(main.get("args") or ()))
    pod.launch = (main.get("image", ""), *(word for word in words if word.startswith(_KEPT_FLAGS)))
    pod.restarts = sum(status.get("restartCount", 0) for status in _container_statuses(raw))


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
    return effective(amounts, spec.pod_requests, spec.overhead)


def _trouble(raw: Json) -> str:
    scheduled = condition(raw, "PodScheduled")
    if scheduled.get("status") == "False":
        return f"{scheduled.get('reason', 'Unschedulable')}: {scheduled.get('message', '')}".rstrip(".: ")
    for status in _container_statuses(raw):
        waiting = (status.get("state") or {}).get("waiting")
        if waiting and waiting.get("reason") != "PodInitializing":
            return f"{waiting.get('reason', 'Waiting')}: {waiting.get('message', '')}".rstrip(".: ")
    status = raw.get("status") or {}
    if status.get("reason"):
        return f"{status['reason']}: {status.get('message', '')}".rstrip(".: ")
    if not raw["spec"].get("nodeName"):
        return "not scheduled yet"
    return "running but not Ready" if status.get("phase") == "Running" else str(status.get("phase", "Pending"))
