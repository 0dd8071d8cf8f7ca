# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a pod asks of its node and of its neighbours. Preferences strand nobody, so few of them are read."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .raw import Json, Labels, dig
from .selector import NOTHING, Requirement, Selector, requirements_of, selector_of


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
CORDON_TAINT = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class Toleration(NamedTuple):
    key: str
    operator: str
    value: str
    effect: str

    def covers(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return Requirement(taint.key, self.operator, (self.value,)).holds({taint.key: taint.value})
        return self.operator == "Exists" or (self.operator == "Equal" and self.value == taint.value)


class NodeTerm(NamedTuple):
    labels: Selector
    fields: Selector

    def matches(self, name: str, labels: Labels) -> bool:
        return self.labels.matches(labels) and self.fields.matches({"metadata.name": name})

    def __str__(self) -> str:
        return str(Selector(self.labels.requirements + self.fields.requirements))


class PodTerm(NamedTuple):
    """A required pod affinity or anti-affinity term."""

    selector: Selector
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None
    topology_key: str


class Spread(NamedTuple):
    selector: Selector
    topology_key: str
    max_skew: int
    min_domains: int
    honours_affinity: bool
    honours_taints: bool


def untolerated(taints: Iterable[Taint], tolerations: Iterable[Toleration]) -> Taint | None:
    """Returns the first taint that keeps the pod away."""
    for taint in taints:
        if taint.effect != "PreferNoSchedule" and not any(toleration.covers(taint) for toleration in tolerations):
            return taint
    return None


def has_untolerated_soft_taint(taints: Iterable[Taint], tolerations: Iterable[Toleration]) -> bool:
    """Says whether a soft taint makes a node the pod's last choice. No other score weighs as much."""
    soft = (taint for taint in taints if taint.effect == "PreferNoSchedule")
    return any(not any(toleration.covers(taint) for toleration in tolerations) for taint in soft)


def tolerations_of(raw: Iterable[Json] | None) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(item.get("key", ""), item.get("operator") or "Equal", item.get("value", ""), item.get("effect", ""))
        for item in raw or ()
    )


def node_terms_of(raw: Json | None) -> tuple[NodeTerm, ...] | None:
    """Parses a NodeSelector into terms, of which any one must match. None means no restriction."""
    if raw is None:
        return None
    terms = (
        NodeTerm(*(Selector(requirements_of(term.get(part))) for part in ("matchExpressions", "matchFields")))
        for term in raw.get("nodeSelectorTerms") or ()
    )
    return tuple(term for term in terms if term.labels.requirements or term.fields.requirements)


def pod_terms_of(raw: Json | None, namespace: str, labels: Labels) -> tuple[PodTerm, ...]:
    """Parses the required terms of a pod affinity or anti-affinity.

    `labels` are those to merge for `matchLabelKeys`. A pod needs none, as the server has merged them already.
    """
    terms = []
    for term in (raw or {}).get("requiredDuringSchedulingIgnoredDuringExecution") or ():
        selector = selector_of(term.get("labelSelector")).narrowed(term.get("matchLabelKeys") or (), labels)
        selector = selector.narrowed(term.get("mismatchLabelKeys") or (), labels, "NotIn")
        scope = term.get("namespaceSelector")
        namespaces = tuple(term.get("namespaces") or ([namespace] if scope is None else []))
        terms.append(PodTerm(selector, namespaces, None if scope is None else selector_of(scope), term["topologyKey"]))
    return tuple(terms)


def spreads_of(raw: Iterable[Json] | None, labels: Labels) -> tuple[Spread, ...]:
    spreads = []
    for item in raw or ():
        if item.get("whenUnsatisfiable") == "DoNotSchedule":
            spreads.append(
                Spread(
                    _spread_selector(item, labels),
                    item["topologyKey"],
                    int(item["maxSkew"]),
                    int(item.get("minDomains") or 1),
                    item.get("nodeAffinityPolicy") != "Ignore",
                    item.get("nodeTaintsPolicy") == "Honor",
                )
            )
    return tuple(spreads)


def spread_selectors_of(raw: Iterable[Json] | None, labels: Labels) -> tuple[Selector, ...]:
    """Returns the selectors of the constraints, hard or soft, that a pod on a cordoned node can sway.

    A soft one over nodes is left out, because that pod only lowers the score of its own node.
    """
    return tuple(
        _spread_selector(item, labels)
        for item in raw or ()
        if item.get("whenUnsatisfiable") == "DoNotSchedule" or item["topologyKey"] != HOSTNAME
    )


def prefers_zones_apart(spec: Json) -> bool:
    """Says whether a soft spread constraint or anti-affinity has the scheduler keep a pod's siblings in other zones."""
    soft = [
        item for item in spec.get("topologySpreadConstraints") or () if item.get("whenUnsatisfiable") != "DoNotSchedule"
    ]
    weighted = dig(spec, "affinity", "podAntiAffinity", "preferredDuringSchedulingIgnoredDuringExecution") or ()
    return any(term["topologyKey"] == ZONE for term in (*soft, *(item["podAffinityTerm"] for item in weighted)))


def _spread_selector(raw: Json, labels: Labels) -> Selector:
    selector = selector_of(raw.get("labelSelector"))
    return selector if selector == NOTHING else selector.narrowed(raw.get("matchLabelKeys") or (), labels)
