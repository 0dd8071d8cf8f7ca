# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The objects that shape or refuse a pod as it is created."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .constraints import Toleration, tolerations_of
from .quantity import Resources, parse_resources
from .raw import Json, Labels, dig
from .selector import Requirement, Selector, equal_to, requirements_of, selector_of


class Namespace(NamedTuple):
    labels: Labels
    terminating: bool
    uid: str


class Limits(NamedTuple):
    """One item of a LimitRange."""

    source: str
    applies_to: str
    default_limits: Resources
    default_requests: Resources
    minimum: Resources
    maximum: Resources
    max_ratio: Resources


@dataclass(eq=False)
class Quota:
    namespace: str
    name: str
    hard: Resources
    scopes: tuple[Requirement, ...]
    reported_used: Resources


class PriorityClass(NamedTuple):
    value: int
    preempts: bool
    default: bool


class RuntimeClass(NamedTuple):
    overhead: Resources
    node_selector: Selector
    tolerations: tuple[Toleration, ...]


class Webhook(NamedTuple):
    name: str
    service: str  # namespace/name; empty for a URL
    fails_closed: bool
    mutates: bool
    created: frozenset[str]  # which of pods and pods/eviction it is called for on CREATE
    namespaces: Selector
    objects: Selector
    conditional: bool  # it has matchConditions, which are not evaluated


def parse_namespace(raw: Json) -> Namespace:
    meta = raw["metadata"]
    return Namespace(meta.get("labels") or {}, bool(meta.get("deletionTimestamp")), meta.get("uid", ""))


def parse_limit_range(raw: Json) -> list[Limits]:
    parts = ("default", "defaultRequest", "min", "max", "maxLimitRequestRatio")
    return [
        Limits(raw["metadata"]["name"], item["type"], *(parse_resources(item.get(part)) for part in parts))
        for item in dig(raw, "spec", "limits") or ()
    ]


def parse_quota(raw: Json) -> Quota:
    spec = raw.get("spec") or {}
    selected = ({**item, "key": item["scopeName"]} for item in dig(spec, "scopeSelector", "matchExpressions") or ())
    scopes = (*(Requirement(scope, "Exists") for scope in spec.get("scopes") or ()), *requirements_of(selected))
    hard, used = parse_resources(spec.get("hard")), parse_resources(dig(raw, "status", "used"))
    return Quota(raw["metadata"]["namespace"], raw["metadata"]["name"], hard, scopes, used)


def parse_priority_class(raw: Json) -> PriorityClass:
    return PriorityClass(raw.get("value", 0), raw.get("preemptionPolicy") != "Never", bool(raw.get("globalDefault")))


def parse_runtime_class(raw: Json) -> RuntimeClass:
    return RuntimeClass(
        parse_resources(dig(raw, "overhead", "podFixed")),
        equal_to(dig(raw, "scheduling", "nodeSelector")),
        tolerations_of(dig(raw, "scheduling", "tolerations")),
    )


def parse_webhooks(raw: Json, *, mutates: bool) -> list[Webhook]:
    webhooks = []
    for item in raw.get("webhooks") or ():
        service = dig(item, "clientConfig", "service")
        webhooks.append(
            Webhook(
                name=item["name"],
                service=f"{service['namespace']}/{service['name']}" if service else "",
                fails_closed=item.get("failurePolicy", "Fail") == "Fail",
                mutates=mutates,
                created=frozenset(name for rule in item.get("rules") or () for name in _created(rule)),
                namespaces=selector_of(item.get("namespaceSelector") or {}),
                objects=selector_of(item.get("objectSelector") or {}),
                conditional=bool(item.get("matchConditions")),
            )
        )
    return webhooks


def _created(rule: Json) -> list[str]:
    if not {"CREATE", "*"} & set(rule.get("operations") or ()) or not {"", "*"} & set(rule.get("apiGroups") or ()):
        return []
    # A wildcard is a policy engine's, and no sign that an operator acts on evictions.
    spellings = {"pods": {"pods", "*", "*/*"}, "pods/eviction": {"pods/eviction"}}
    return [name for name, accepted in spellings.items() if accepted & set(rule.get("resources") or ())]
