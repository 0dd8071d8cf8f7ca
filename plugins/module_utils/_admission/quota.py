# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a ResourceQuota charges for a pod, and whether it admits one more."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .._model.admission import Quota
from .._model.pod import Pod
from .._model.quantity import Resources, add_into, format_quantity
from .._model.spec import PodSpec
from .._model.text import listed

_MUST_BE_STATED = ("cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")

Usage = list[tuple[Quota, Resources]]  # each quota of one namespace, with what is used of it


class QuotaDemand(NamedTuple):
    """Like pods that a controller is trying to create."""

    name: str
    pod: Pod
    copies: int
    fits_quota: bool = True  # false while the quota has no room for them


def _in_scope(quota: Quota, spec: PodSpec) -> bool:
    if not quota.scopes:
        return True
    best_effort = not any(name in amounts for amounts in (spec.requests, spec.limits) for name in ("cpu", "memory"))
    traits = {
        "BestEffort" if best_effort else "NotBestEffort": "",
        "Terminating" if spec.has_deadline else "NotTerminating": "",
    }
    if spec.priority_class:
        traits["PriorityClass"] = spec.priority_class
    terms = (*spec.affinity, *spec.anti_affinity)
    if any(term.namespace_selector is not None or term.namespaces != (quota.namespace,) for term in terms):
        traits["CrossNamespacePodAffinity"] = ""
    return all(scope.holds(traits) for scope in quota.scopes)


def charge(quota: Quota, pod: Pod) -> Resources:
    if not _in_scope(quota, pod.spec):
        return {}
    amounts = {"count/pods": 1000}
    if not pod.finished:
        amounts["pods"] = 1000
        amounts.update(pod.usage)
        amounts.update({f"requests.{name}": amount for name, amount in pod.usage.items()})
        amounts.update({f"limits.{name}": amount for name, amount in pod.spec.limits.items()})
    return {name: amount for name, amount in amounts.items() if name in quota.hard}


def total_charge(quota: Quota, pods: Iterable[Pod]) -> Resources:
    used: Resources = {}
    for pod in pods:
        add_into(used, charge(quota, pod))
    return used


def reported_usage(quotas: Iterable[Quota], namespace: str) -> Usage:
    """Returns the usage that the namespace's quotas report. Admission goes by it, but it can lag behind the pods."""
    return [(quota, quota.reported_used) for quota in quotas if quota.namespace == namespace]


def admit(usage: Usage, demand: QuotaDemand) -> int:
    """Charges as many of the demand's pods as every quota admits, and returns their number."""
    if any(_unstated(quota, demand.pod.spec) for quota, _ in usage):
        return 0
    charges = [(quota, used, charge(quota, demand.pod)) for quota, used in usage]
    room = (
        (quota.hard[name] - used.get(name, 0)) // each
        for quota, used, amounts in charges
        for name, each in amounts.items()
        if each
    )
    copies = max(0, min([demand.copies, *room]))
    for _, used, amounts in charges:
        add_into(used, amounts, copies)
    return copies


def quota_refusal(usage: Usage, pod: Pod, ahead: Iterable[QuotaDemand]) -> str:
    """Returns why the pod would not be admitted, once those ahead of it have taken what they can."""
    usage = [(quota, dict(used)) for quota, used in usage]
    served = [demand.name for demand in ahead if admit(usage, demand)]
    counting = f" (counting {listed(served)})" if served else ""
    for quota, used in usage:
        if unstated := _unstated(quota, pod.spec):
            return f"ResourceQuota {quota.name} requires every container to specify {unstated}"
        for name, amount in charge(quota, pod).items():
            if used.get(name, 0) + amount > quota.hard[name]:
                wanted, taken, limit = (format_quantity(name, n) for n in (amount, used.get(name, 0), quota.hard[name]))
                figures = f"{limit}, {taken} used{counting}, {wanted} wanted"
                return f"exceeded quota: ResourceQuota {quota.name} limits {name} to {figures}"
    return ""


def _unstated(quota: Quota, spec: PodSpec) -> str:
    if spec.pod_requests or not _in_scope(quota, spec):
        return ""
    for name in _MUST_BE_STATED:
        side, _, resource = name.rpartition(".")
        stated = (resource in (c.limits if side == "limits" else c.requests) for c in spec.containers)
        if name in quota.hard and not all(stated):
            return name
    return ""
