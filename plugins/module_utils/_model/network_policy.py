# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The pod selectors and the Services of policies, Kubernetes' own and other projects'."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .raw import Json
from .selector import Requirement, Selector, selector_of

# One comparison of a Calico selector. Any other use of a word counts as asking whether that label exists.
_COMPARISON = re.compile(r"""([\w./-]+)(?:\s*[=!]=\s*['"]([^'"]*)['"])?|'[^']*'|"[^"]*\"""")
_CILIUM_SOURCE = re.compile(r"^(?:k8s|any)[:.]")
# Where Calico, Cilium and Antrea refer to a Service, and so to its endpoints.
_SERVICE_FIELDS = ("services", "toServices", "serviceReference", "k8sService", "k8sServiceSelector")


class PolicySelector(NamedTuple):
    namespace: str  # empty for any
    selector: Selector


class PolicyService(NamedTuple):
    namespace: str  # empty for any
    name: str  # likewise


def parse_network_policy(raw: Json) -> list[PolicySelector]:
    """Returns the selectors of its subject and of its peers."""
    spec, namespace = raw.get("spec") or {}, raw["metadata"].get("namespace", "default")
    peers = [
        peer
        for direction, side in (("ingress", "from"), ("egress", "to"))
        for rule in spec.get(direction) or ()
        for peer in rule.get(side) or ()
    ]
    return [
        PolicySelector("" if "namespaceSelector" in holder else namespace, selector_of(holder.get("podSelector")))
        for holder in (spec, *peers)
    ]


def parse_other_policy(raw: Json) -> list[PolicySelector]:
    """Returns whatever looks like a selector. Each requirement stands by itself, so a mistake leaves a label on."""
    requirements = _requirements_in([raw.get("spec"), raw.get("specs")], "")
    return [PolicySelector("", Selector((requirement,))) for requirement in dict.fromkeys(requirements)]


def services_in_policy(raw: Json) -> list[PolicyService]:
    return list(_services_in([raw.get("spec"), raw.get("specs")], ""))


def _services_in(value: Any, field: str) -> Iterator[PolicyService]:
    if isinstance(value, list):
        for item in value:
            yield from _services_in(item, field)
    elif isinstance(value, dict) and field in _SERVICE_FIELDS and value.keys().isdisjoint(_SERVICE_FIELDS):
        yield PolicyService(value.get("namespace") or "", value.get("name") or value.get("serviceName") or "")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _services_in(item, key)


def _is_label_map(value: Json, field: str) -> bool:
    """Tells whether the value is a plain map of labels, as the selector of an Istio Gateway is."""
    is_plain = field == "selector" and all(isinstance(item, str) for item in value.values())
    return is_plain or field in ("matchLabels", "labels")


def _requirements_in(value: Any, field: str) -> Iterator[Requirement]:
    if isinstance(value, list):
        for item in value:
            yield from _requirements_in(item, field)
    elif isinstance(value, str) and field.lower().endswith("selector"):
        for key, wanted in _COMPARISON.findall(value):
            yield Requirement(key, "In", (wanted,)) if wanted else Requirement(key, "Exists")
    elif isinstance(value, dict) and _is_label_map(value, field):
        yield from (Requirement(_CILIUM_SOURCE.sub("", key), "In", (str(wanted),)) for key, wanted in value.items())
    elif isinstance(value, dict) and field == "matchExpressions":
        yield Requirement(_CILIUM_SOURCE.sub("", value["key"]), value["operator"], tuple(value.get("values") or ()))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _requirements_in(item, key)
