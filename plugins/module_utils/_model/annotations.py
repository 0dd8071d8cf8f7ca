# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The state that runs leave on the cluster: versioned JSON, in an annotation on the object that it concerns."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, TypeVar, get_args, get_origin, get_type_hints

from .raw import Json, Labels
from .replica_set_owners import HASH_LABEL

FORMAT = 1
FIELD_MANAGER = "safeupgrade.k8s"
SOFT_TAINT = "safeupgrade.k8s/upgrade-pending"
HANDOVER_SETTING = "safeupgrade.k8s/handover"
EXCLUDE_FROM_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"
HEARTBEAT_EXPIRY = 20.0

M = TypeVar("M", bound="Annotation")


@dataclass(frozen=True)
class Annotation:
    KEY: ClassVar[str]

    def encode(self) -> str:
        return json.dumps({"version": FORMAT, **asdict(self)}, separators=(",", ":"), sort_keys=True)

    @classmethod
    def read(cls: type[M], annotations: Labels) -> M | None:
        """Returns the mark, or None if it is absent or this version cannot act on it: see `unreadable_annotations`."""
        if cls.KEY not in annotations:
            return None
        try:
            stored = json.loads(annotations[cls.KEY])
            types = _field_types(cls.KEY)
            values = {name: stored[name] for name in types if name in stored}
            well_typed = all(_is_a(types[name], value) for name, value in values.items())
            return cls(**values) if stored["version"] == FORMAT and well_typed else None
        except (ValueError, TypeError, KeyError):
            return None


@cache
def _field_types(key: str) -> dict[str, Any]:
    mark = next(mark for mark in _ANNOTATIONS if key == mark.KEY)
    hints = get_type_hints(mark)
    return {item.name: hints[item.name] for item in fields(mark)}


def _is_a(wanted: Any, value: object) -> bool:
    container, parts = get_origin(wanted), get_args(wanted)
    if container is None:
        return isinstance(value, (int, float) if wanted is float else wanted)
    if not isinstance(value, container):
        return False
    items = value.values() if isinstance(value, dict) else value
    return all(_is_a(parts[-1], item) for item in items)


@dataclass(frozen=True)
class Cordon(Annotation):
    """What a node was like when we took it out of service."""

    KEY = "safeupgrade.k8s/cordon"
    owned: bool  # False: someone else had cordoned it, and it stays cordoned
    phase: str  # cordoned, waiting (for a Job, before any drain), draining or drained
    adopted: bool = False  # someone else had cordoned it, and the user asked us to lift it all the same
    by: str = ""
    at: str = ""
    boot_id: str = ""
    kubelet_version: str = ""
    csi_drivers: list[str] = field(default_factory=list)
    static_pods: list[str] = field(default_factory=list)
    damage: dict[str, int] = field(default_factory=dict)
    # For each workload, its Ready pods beforehand and the number that it can have while the node is out.
    displaced: dict[str, list[int]] = field(default_factory=dict)
    manual: bool = False  # safe_drain set it, and not a roll, so no roll resumes it
    allocatable: dict[str, int] = field(default_factory=dict)
    # The labels and annotations that we set while it is out, each with the value that it had, if any.
    replaced_labels: dict[str, list[str]] = field(default_factory=dict)
    replaced_annotations: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class RollRecord(Annotation):
    """Which run has a node, and what was wrong with the cluster before. It stays until the cluster's check passes."""

    KEY = "safeupgrade.k8s/roll"
    holder: str  # the run; empty once that has stopped
    since: str
    returned: bool = False
    # By digest, since the issues of a large cluster would not fit in an annotation by name.
    known_issues: dict[str, int] = field(default_factory=dict)
    open_budgets: list[str] = field(default_factory=list)
    free_disk: dict[str, float] = field(default_factory=dict)
    cluster_wide: bool = False  # it is of work that took no node out, and the roll's home carries it

    def level_before(self, issue_key: str) -> int:
        return self.known_issues.get(short_digest(issue_key), 0)


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Heartbeat(Annotation):
    KEY = "safeupgrade.k8s/heartbeat"
    run: str
    at: int  # by the API server's clock


@dataclass(frozen=True)
class SoftTaint(Annotation):
    KEY = "safeupgrade.k8s/soft-taint"
    run: str


@dataclass(frozen=True)
class Finished(Annotation):
    KEY = "safeupgrade.k8s/finished"
    roll: str
    at: int = 0  # by the API server's clock; 0 in a mark of release 0.1.0
    digest: str = ""  # of the work
    paused: bool = False  # its roll has paused, and is meant to be resumed
    inputs: str = ""  # a digest of what kubespray read for this node, where that is known


@dataclass(frozen=True)
class KubesprayRelease(Annotation):
    """The release of kubespray that last upgraded a node. It stays, and holds for as long as the kubelet does."""

    KEY = "safeupgrade.k8s/kubespray"
    release: str
    kubelet: str


@dataclass(frozen=True)
class RunningRolls(Annotation):
    """The runs that are at work on a roll, whether or not they hold a node at the moment."""

    KEY = "safeupgrade.k8s/running"
    since: dict[str, str]  # by run
    hosts: dict[str, list[str]] = field(default_factory=dict)  # by run. One that is not here may take any host


@dataclass(frozen=True)
class PauseRequest(Annotation):
    KEY = "safeupgrade.k8s/pause"

    run: str  # that asked
    at: str
    by: str = ""
    reason: str = ""

    @property
    def text(self) -> str:
        reason = f": {self.reason.rstrip('.')}" if self.reason else ""
        return f"{self.by or 'Someone'} asked for a pause at {self.at}{reason}."


@dataclass(frozen=True)
class RollStatus(Annotation):
    """How far a roll is, over all of its runs."""

    KEY = "safeupgrade.k8s/status"

    run: str
    roll: str  # its name, and any version
    operator: str
    started: str
    done: int
    total: int
    wave: str = ""
    verifying: list[str] = field(default_factory=list)
    waits_for: str = ""
    expected_end: str = ""
    outcome: str = ""  # once it has ended
    cause: str = ""
    at: str = ""
    name: str = ""  # empty in a mark of release 0.3.0
    digest: str = ""  # of the work
    runs: int = 1
    seconds: float = 0  # for which those have run
    has_drained: bool = False
    outages: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    proven_pools: list[str] = field(default_factory=list)  # those whose canary has passed
    pending: list[str] = field(default_factory=list)  # the nodes that are not done, unless they are very many
    cluster: str = ""  # the user's name for it
    leader_services: dict[str, str] = field(default_factory=dict)  # with the workload that led each at the start
    owed_hooks: list[str] = field(default_factory=list)  # the nodes where safeupgrade_after_node has yet to pass
    owes_last_plays: bool = False  # A run of kubespray on the first server has ended before its add-ons.


@dataclass(frozen=True)
class AlertBaseline(Annotation):
    """The alerts that were firing when an unfinished roll began, by digest."""

    KEY = "safeupgrade.k8s/alerts"

    at: int
    firing: list[str]


@dataclass(frozen=True)
class Released(Annotation):
    """A pod in hand-over."""

    KEY = "safeupgrade.k8s/released"
    kind = "Deployment"  # of its owner
    label = HASH_LABEL  # the one that it has lost, so that its ReplicaSet lets go of it
    hash: str  # that label's value
    deployment: str  # its owner's name
    deployment_uid: str
    generation: int
    ready: int  # the Ready count to keep
    template_digest: str = ""  # empty in a mark of release 0.1.0
    withdrawn: dict[str, str] = field(default_factory=dict)  # the labels that were removed to take it out of Services
    evict_after: int = 0  # by the API server's clock, when the proxies will have followed that

    def is_outdated(self, generation: int, template_digest: str) -> bool:
        """Says whether the owner has been scaled or rolled out since the pod was released."""
        if self.template_digest:
            return template_digest != self.template_digest
        return generation != self.generation

    def adoption_patch(self) -> Json:
        """Returns the strategic merge patch that gives the pod back to its ReplicaSet."""
        return {
            "metadata": {
                "labels": {self.label: self.hash, **self.withdrawn},
                "annotations": {self.KEY: None},
                "ownerReferences": [{"$patch": "delete", "uid": self.deployment_uid}],
            }
        }


@dataclass(frozen=True)
class ReleasedByLabel(Released):
    """One of another owner, or without another label. Under the first key, release 0.3.0 would restore it wrongly."""

    KEY = "safeupgrade.k8s/released-by-label"
    kind: str = ""
    label: str = ""


@dataclass(frozen=True)
class SpreadBaseline(Annotation):
    """How widely each workload's pods were spread when an unfinished roll began."""

    KEY = "safeupgrade.k8s/spread"
    at: int
    workloads: dict[str, str]  # by the counts that they share, their digests in a row


@dataclass(frozen=True)
class Relaxed(Annotation):
    KEY = "safeupgrade.k8s/relaxed"
    original: dict[str, object]
    nodes: list[str]


_ANNOTATIONS: list[type[Annotation]] = [*Annotation.__subclasses__(), ReleasedByLabel]


def unreadable_annotations(annotations: Labels) -> list[str]:
    """Returns the keys of the marks that are damaged or were written by a later version."""
    return [mark.KEY for mark in _ANNOTATIONS if mark.KEY in annotations and mark.read(annotations) is None]


def annotate(*marks: Annotation, remove: tuple[type[Annotation], ...] = ()) -> Json:
    """Returns the `annotations` of a merge patch that sets and removes these marks."""
    return {**{mark.KEY: None for mark in remove}, **{mark.KEY: mark.encode() for mark in marks}}
