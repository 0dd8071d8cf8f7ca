# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""PodDisruptionBudgets."""

from __future__ import annotations

from dataclasses import dataclass

from .annotations import Relaxed
from .quantity import count_or_percent
from .raw import Json, Owner, condition, controller_of, whole
from .selector import Selector, selector_of


@dataclass(eq=False)
class Budget:
    namespace: str
    name: str
    owner: Owner | None
    selector: Selector
    min_available: int | str | None
    max_unavailable: int | str | None
    always_allows_unready: bool
    relaxed: Relaxed | None
    # As the disruption controller last reported them.
    reported_expected: int
    reported_allowed: int
    reported_healthy: int | None
    sync_failure: str
    disrupted: tuple[str, ...]  # the names of pods that it counts as being evicted
    version: str

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def rule(self) -> str:
        if self.min_available is not None:
            return f"minAvailable: {self.min_available}"
        return "no limit set" if self.max_unavailable is None else f"maxUnavailable: {self.max_unavailable}"

    @property
    def asks_first(self) -> bool:
        """Whether it forbids every disruption at any scale, which is how an owner says "ask me first"."""
        return self.max_unavailable in (0, "0%") or self.min_available == "100%"


def parse_budget(raw: Json) -> Budget:
    meta, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
    allowed = condition(raw, "DisruptionAllowed")
    return Budget(
        namespace=meta.get("namespace", "default"),
        name=meta["name"],
        owner=controller_of(meta),
        selector=selector_of(spec.get("selector")),
        min_available=count_or_percent(spec.get("minAvailable")),
        max_unavailable=count_or_percent(spec.get("maxUnavailable")),
        always_allows_unready=spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow",
        relaxed=Relaxed.read(meta.get("annotations") or {}),
        reported_expected=whole(status.get("expectedPods")),
        reported_allowed=whole(status.get("disruptionsAllowed")),
        reported_healthy=whole(status["currentHealthy"]) if "currentHealthy" in status else None,
        sync_failure=allowed.get("message", "sync failed") if allowed.get("reason") == "SyncFailed" else "",
        disrupted=tuple(status.get("disruptedPods") or ()),
        version=meta.get("resourceVersion", ""),
    )
