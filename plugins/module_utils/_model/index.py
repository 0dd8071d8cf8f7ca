# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Indexes that keep a question about one pod from reading the whole cluster."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Generic, TypeVar

from .pod import Pod
from .raw import Labels
from .selector import Requirement, Selector

T = TypeVar("T")
# Dicts stand in for sets throughout: their order is that of insertion, so results repeat.
Pods = dict[Pod, None]


class PodIndex:
    """Pods by owner, by namespace and by label. A label is indexed when it is first asked about."""

    def __init__(self, pods: Iterable[Pod] = ()) -> None:
        self.by_owner: dict[str, Pods] = {}
        self.namespaces: dict[str, Pods] = {}
        self._labels: dict[str, dict[str, dict[str, Pods]]] = {}
        for pod in pods:
            self.add(pod)

    def add(self, pod: Pod) -> None:
        self.by_owner.setdefault(pod.owner_uid, {})[pod] = None
        self.namespaces.setdefault(pod.namespace, {})[pod] = None
        for key, by_value in self._labels.get(pod.namespace, {}).items():
            if key in pod.labels:
                by_value.setdefault(pod.labels[key], {})[pod] = None

    def remove(self, pod: Pod) -> None:
        del self.by_owner[pod.owner_uid][pod]
        del self.namespaces[pod.namespace][pod]
        for key, by_value in self._labels.get(pod.namespace, {}).items():
            if key in pod.labels:
                del by_value[pod.labels[key]][pod]

    def select(self, namespace: str, selector: Selector) -> list[Pod]:
        candidates: Collection[Pod] = self.namespaces.get(namespace, {})
        for anchor in selector.anchors():
            narrower = self._with_label(namespace, anchor)
            if len(narrower) < len(candidates):
                if len(selector.requirements) == 1:
                    return list(narrower)
                candidates = narrower
        return [pod for pod in candidates if selector.matches(pod.labels)]

    def _with_label(self, namespace: str, anchor: Requirement) -> Collection[Pod]:
        by_value = self._by_value(namespace, anchor.key)
        if len(anchor.values) == 1:
            return by_value.get(anchor.values[0], ())
        return [pod for value in anchor.values for pod in by_value.get(value, ())]

    def _by_value(self, namespace: str, key: str) -> dict[str, Pods]:
        indexed = self._labels.setdefault(namespace, {})
        if key not in indexed:
            by_value = indexed[key] = {}
            for pod in self.namespaces.get(namespace, ()):
                if key in pod.labels:
                    by_value.setdefault(pod.labels[key], {})[pod] = None
        return indexed[key]


class SelectorIndex(Generic[T]):
    """Things that select pods, found by a pod's labels."""

    def __init__(self) -> None:
        self._anchored: dict[str, dict[str, dict[str, list[tuple[Selector, T]]]]] = {}
        self._loose: dict[str, list[tuple[Selector, T]]] = {}

    def add(self, scope: str, selector: Selector, item: T) -> None:
        anchors = selector.anchors()
        if not anchors:
            self._loose.setdefault(scope, []).append((selector, item))
            return
        by_key = self._anchored.setdefault(scope, {})
        # The least crowded label, since many selectors share one such as `part-of`.
        anchor = min(anchors, key=lambda one: sum(len(by_key.get(one.key, {}).get(v, ())) for v in one.values))
        rest = selector.without(anchor)  # the lookup answers the anchor
        for value in anchor.values:
            by_key.setdefault(anchor.key, {}).setdefault(value, []).append((rest, item))

    def matching(self, scope: str, labels: Labels) -> list[T]:
        candidates: list[tuple[Selector, T]] = []
        for key, by_value in self._anchored.get(scope, {}).items():
            if key in labels:
                candidates += by_value.get(labels[key], ())
        candidates += self._loose.get(scope, ())
        return [item for selector, item in candidates if selector.matches(labels)]
