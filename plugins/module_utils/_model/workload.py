# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The controllers that own pods."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from .annotations import HANDOVER_SETTING, short_digest
from .job import Retries, retries_of
from .quantity import count_or_percent, scaled
from .raw import Json, Owner, condition, controller_of, dig, whole
from .replica_set_owners import REPLICA_SET_OWNERS, Path
from .selector import Selector, equal_to, selector_of

WORKLOAD_GROUPS = {
    **{kind: row.group for kind, row in REPLICA_SET_OWNERS.items()},
    "ReplicaSet": "apps",
    "StatefulSet": "apps",
    "DaemonSet": "apps",
    "Job": "batch",
    "ReplicationController": "",
}
_ROLLED_OUT = ("Deployment", "DaemonSet", "StatefulSet")


@dataclass(eq=False)
class Workload:
    """Of an owner that was not read, such as an operator's own resource, only the identity is known."""

    kind: str
    namespace: str
    name: str
    uid: str
    known: bool = False
    owner: Owner | None = None
    replicas: int | None = None
    raw_selector: Json | None = None
    template: Json | None = None
    generation: int = 0
    template_digest: str = ""  # of the template and the replicas, since the generation also counts annotations
    pod_template_digest: str = ""  # of the template alone, for the kinds that roll a new one out
    outdated: int | None = None  # the pods that a rollout has yet to make or remove. None: its status is stale
    deleting: bool = False
    min_ready_seconds: int = 0
    recreates: bool = False
    rolling: dict[str, int | str | None] = field(default_factory=dict)
    paused: bool = False
    rolling_out: bool = False
    awaits_promotion: bool = False  # It runs a new version beside the stable one, for as long as its steps say.
    routes_traffic: bool = False
    handover: str = ""
    failure: str = ""  # why it cannot create pods
    ordered: bool = False
    first_ordinal: int = 0
    update_revision: str = ""
    retries: Retries | None = None  # of a Job

    @cached_property
    def key(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"

    @property
    def selector(self) -> Selector:
        if self.kind == "ReplicationController" and self.raw_selector:
            return equal_to(self.raw_selector)
        return selector_of(self.raw_selector)

    @property
    def is_parallel_set(self) -> bool:
        return self.kind == "StatefulSet" and not self.ordered

    @property
    def max_surge(self) -> int:
        if self.recreates:
            return 0
        return scaled(self._rolling("maxSurge", "25%"), self.replicas or 0, round_up=True)

    @property
    def partition(self) -> int:
        return int(self._rolling("partition", 0))

    def pace(self, ready: int) -> int:
        """How many of its pods may be down at once where no budget says."""
        limit = self._rolling("maxUnavailable", 1 if self.kind == "StatefulSet" else "25%")
        return max(1, scaled(limit, self.replicas or ready, round_up=False))

    def ordinal(self, pod_name: str) -> int:
        suffix = pod_name.rpartition("-")[2]
        return int(suffix) if self.kind == "StatefulSet" and suffix.isdigit() else 0

    def _rolling(self, name: str, default: int | str) -> int | str:
        value = self.rolling.get(name)
        return default if value is None else value


def parse_workload(kind: str, raw: Json) -> Workload:
    meta, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
    wanted = status.get("desiredNumberScheduled", 0) if kind == "DaemonSet" else spec.get("replicas")
    replicas = None if kind == "Job" else whole(wanted, 1)
    strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
    row = REPLICA_SET_OWNERS.get(kind)
    # Old ReplicaSets and finished Jobs outnumber the rest, and make no pods.
    makes_pods = kind == "DaemonSet" or (not row and replicas != 0 and not status.get("completionTime"))
    generation = whole(meta.get("generation"))
    observed = status.get("observedGeneration", generation)
    is_stale = str(observed).isdecimal() and int(observed) < generation  # Argo writes text, which was once a hash.
    revisions = [status.get(name) for name in row.revisions] if row else []
    awaits_promotion = len(set(revisions)) > 1
    return Workload(
        kind=kind,
        namespace=meta.get("namespace", "default"),
        name=meta["name"],
        uid=meta.get("uid", ""),
        known=True,
        owner=controller_of(meta),
        replicas=replicas,
        raw_selector=spec.get("selector"),
        template=spec.get("template") if makes_pods else None,
        generation=generation,
        template_digest=_digest([spec.get("template"), spec.get("replicas"), *revisions]) if row else "",
        pod_template_digest=_digest(spec.get("template")) if kind in _ROLLED_OUT else "",
        outdated=None if is_stale else _outdated(kind, status, replicas or 0),
        deleting=bool(meta.get("deletionTimestamp")),
        min_ready_seconds=whole(spec.get("minReadySeconds")),
        recreates=strategy.get("type") == "Recreate",
        rolling=_rolling_update(spec, row.strategies if row else [("updateStrategy", "rollingUpdate")]),
        paused=bool(spec.get("paused")),
        rolling_out=is_stale
        or awaits_promotion
        or (strategy.get("type") != "OnDelete" and _has_old_pods(kind, status)),
        awaits_promotion=awaits_promotion,
        routes_traffic=bool(row and row.traffic_routing and dig(spec, *row.traffic_routing)),
        handover=dig(meta, "annotations", HANDOVER_SETTING) or "",
        failure=condition(raw, "ReplicaFailure").get("message", ""),
        ordered=kind == "StatefulSet" and spec.get("podManagementPolicy") != "Parallel",
        first_ordinal=whole(dig(spec, "ordinals", "start")),
        update_revision=status.get("updateRevision", ""),
        retries=retries_of(spec, status) if kind == "Job" else None,
    )


def _rolling_update(spec: Json, places: Iterable[Path]) -> dict[str, int | str | None]:
    given = {name: value for place in places for name, value in (dig(spec, *place) or {}).items()}
    return {name: count_or_percent(given.get(name)) for name in ("maxSurge", "maxUnavailable", "partition")}


def _has_old_pods(kind: str, status: Json) -> bool:
    if kind == "DaemonSet":
        return whole(status.get("updatedNumberScheduled")) < whole(status.get("desiredNumberScheduled"))
    return whole(status.get("updatedReplicas")) < whole(status.get("replicas"))


def _outdated(kind: str, status: Json, wanted: int) -> int:
    if kind == "DaemonSet":
        return wanted - whole(status.get("updatedNumberScheduled"))
    updated = whole(status.get("updatedReplicas"))
    old = whole(status.get("replicas")) - updated
    return wanted - updated + old


def _digest(value: object) -> str:
    return short_digest(json.dumps(value, sort_keys=True, default=str))
