"""What a ResourceQuota charges for a pod, and whether it admits one more."""

from __future__ import annotations

from collections.abc import Iterable

from .._model.admission import Quota
from .._model.pod import Pod
from .._model.quantity import Resources, format_quantity
from .._model.spec import PodSpec

_MUST_BE_STATED = ("cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")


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


def quota_refusal(quotas: Iterable[tuple[Quota, Resources]], pod: Pod, copies: int) -> str:
    """Takes each quota of the pod's namespace with what is used of it."""
    for quota, used in quotas:
        if refusal := _refusal(quota, used, pod, copies):
            return refusal
    return ""


def _refusal(quota: Quota, used: Resources, pod: Pod, copies: int) -> str:
    if not _in_scope(quota, pod.spec):
        return ""
    for name in () if pod.spec.pod_requests else _MUST_BE_STATED:
        side, _, resource = name.rpartition(".")
        stated = (resource in (c.limits if side == "limits" else c.requests) for c in pod.spec.containers)
        if name in quota.hard and not all(stated):
            return f"ResourceQuota {quota.name} requires every container to specify {name}"
    for name, each in charge(quota, pod).items():
        amount = each * copies
        if used.get(name, 0) + amount > quota.hard[name]:
            wanted, taken, limit = (format_quantity(name, n) for n in (amount, used.get(name, 0), quota.hard[name]))
            return f"exceeded quota: ResourceQuota {quota.name} limits {name} to {limit}, {taken} used, {wanted} wanted"
    return ""
