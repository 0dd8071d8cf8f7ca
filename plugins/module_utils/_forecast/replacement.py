# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The pod that a controller would create in place of one that leaves: its template, as admitted today."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import NamedTuple

from .._model import ecosystem
from .._model.admission import Limits
from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.quantity import Resources, format_quantity
from .._model.raw import Labels, dig
from .._model.selector import Selector
from .._model.spec import Container, PodSpec, effective, parse_spec
from .._model.workload import Workload
from .._scheduler.cluster import Cache, SimulatedCluster

# What the template, its classes and the merging in `_add_injections` decide. Any other field of PodSpec, a new one
# included, is taken from the running pod where the template leaves it empty.
_SETTLED_FIELDS = (
    *("containers", "node_selector", "node_terms", "tolerations", "volumes", "pod_requests", "pod_limits"),
    *("overhead", "priority", "priority_class", "preempts", "runtime_class"),
    *("grace_period", "has_deadline", "runs_to_completion", "unpredictable", "pinned_node"),
)
_INJECTABLE_FIELDS = [item.name for item in fields(PodSpec) if item.name not in _SETTLED_FIELDS]


class ReplacementSpec(NamedTuple):
    labels: Labels
    spec: PodSpec
    refusal: str  # why admission would not let it be created


_REPLACEMENT_SPECS: Cache[PodSpec, ReplacementSpec] = Cache()


def replacement_spec_for(simulated: SimulatedCluster, pod: Pod, workload: Workload) -> ReplacementSpec | None:
    """Returns what the pod's replacement will look like, or None if nothing replaces the pod."""
    cluster = simulated.cluster
    if pod.owner is None or pod.finished or pod.released or workload.deleting or workload.replicas == 0:
        return None
    namespace = cluster.namespaces.get(pod.namespace)
    if (
        cluster.is_unmanaged(pod)
        or pod.owner.kind in ecosystem.NODE_BOUND_OWNER_KINDS
        or (namespace and namespace.terminating)
    ):
        return None
    known = simulated.cached(_REPLACEMENT_SPECS)
    if pod.spec not in known:
        replacement_spec = _admitted(cluster, pod, cluster.workloads.get(pod.owner.uid))
        if pod.device_resources:
            replacement_spec = replacement_spec._replace(spec=_without_devices(replacement_spec.spec, pod))
        known[pod.spec] = known[replacement_spec.spec] = replacement_spec
    return known[pod.spec]


def _without_devices(spec: PodSpec, pod: Pod) -> PodSpec:
    """Returns the spec without the requests that a DeviceClass meets, as no Node need list those resources."""
    containers = []
    for container in spec.containers:
        requests = {name: amount for name, amount in container.requests.items() if name not in pod.device_resources}
        containers.append(container._replace(requests=requests))
    doubt = f"it gets {', '.join(pod.device_resources)} through dynamic resource allocation"
    return replace(spec, containers=tuple(containers), unpredictable=doubt)


def replacement_of(pod: Pod, replacement_spec: ReplacementSpec) -> Pod:
    """Returns the pod's replacement. It keeps the name, so that a plan can follow one pod through its waves."""
    labels, spec = replacement_spec.labels, replacement_spec.spec
    replacement = Pod(pod.uid, pod.namespace, pod.name, labels, spec, spec.requests, pod.owner, ready=pod.ready)
    replacement.annotations, replacement.matched = pod.annotations, pod.matched
    return replacement


def template_spec_of(cluster: Cluster, owner: Workload) -> ReplacementSpec:
    """Returns a new pod's spec from the template alone, for when no running pod shows what webhooks add."""
    labels, spec = _from_template(cluster, owner, {})
    refusal = _apply_classes(cluster, spec, spec) or _limit_refusal(spec, cluster.limits.get(owner.namespace, []))
    return ReplacementSpec(labels, spec, refusal)


def _from_template(cluster: Cluster, owner: Workload, identity: Labels) -> tuple[Labels, PodSpec]:
    if owner.template is None:
        raise AssertionError("owner.template is not set")
    labels = {**(dig(owner.template, "metadata", "labels") or {}), **identity}
    spec = parse_spec(owner.template["spec"], owner.namespace, labels, template=True)
    limits = cluster.limits.get(owner.namespace, [])
    spec.containers = tuple(_with_defaults(container, limits) for container in spec.containers)
    return labels, spec


def _admitted(cluster: Cluster, pod: Pod, owner: Workload | None) -> ReplacementSpec:
    if owner is None or owner.template is None or _keeps_its_revision(pod, owner):
        return ReplacementSpec(pod.labels, pod.spec, "")
    identity = {}
    if owner.kind == "StatefulSet":
        identity = {key: value for key, value in pod.labels.items() if key.endswith(("/pod-name", "/pod-index"))}
        identity["controller-revision-hash"] = owner.update_revision
    labels, spec = _from_template(cluster, owner, identity)
    # A StatefulSet's claims are not in its template.
    spec.volumes = spec.volumes._replace(claims=pod.spec.volumes.claims, written=pod.spec.volumes.written)
    if pod.labels.get("controller-revision-hash", owner.update_revision) == owner.update_revision:
        _add_injections(cluster, spec, pod)
    refusal = _apply_classes(cluster, spec, pod.spec) or _limit_refusal(spec, cluster.limits.get(pod.namespace, []))
    return ReplacementSpec(labels, spec, refusal or cluster.admission_refusals.get(owner.uid, ""))


def _keeps_its_revision(pod: Pod, owner: Workload) -> bool:
    return owner.kind == "StatefulSet" and owner.ordinal(pod.name) - owner.first_ordinal < owner.partition


def _with_defaults(container: Container, limits: list[Limits]) -> Container:
    for item in limits:
        if item.applies_to == "Container":
            container = container._replace(
                requests={**item.default_requests, **container.requests},
                limits={**item.default_limits, **container.limits},
            )
    return container


def _add_injections(cluster: Cluster, spec: PodSpec, pod: Pod) -> None:
    """Webhooks cannot be asked without side effects, so assume that they do again what they did to the running pod."""
    running = {container.name: container for container in pod.spec.containers}
    mutated = any(webhook.mutates for webhook in cluster.webhooks_for("pods", pod))
    containers = []
    for container in spec.containers:
        seen = running.pop(container.name, container)
        if ecosystem.RESIZED_BY_VPA in pod.annotations:
            container = seen
        elif mutated:
            container = container._replace(
                requests={**seen.requests, **container.requests},
                limits={**seen.limits, **container.limits},
                has_pre_stop=seen.has_pre_stop or container.has_pre_stop,
            )
        containers.append(container)
    spec.containers = tuple(sorted((*containers, *running.values()), key=lambda container: container.role == "main"))
    spec.node_selector = _merged(spec.node_selector, pod.spec.node_selector)
    spec.tolerations = tuple(dict.fromkeys((*spec.tolerations, *pod.spec.tolerations)))
    spec.node_terms = pod.spec.node_terms or spec.node_terms
    spec.volumes = spec.volumes._replace(empty_dirs=pod.spec.volumes.empty_dirs)
    for name in _INJECTABLE_FIELDS:
        if not getattr(spec, name):
            setattr(spec, name, getattr(pod.spec, name))


def _merged(first: Selector, second: Selector) -> Selector:
    extra = tuple(requirement for requirement in second.requirements if not first.uses(requirement.key))
    return Selector(first.requirements + extra) if extra else first


def _apply_classes(cluster: Cluster, spec: PodSpec, running: PodSpec) -> str:
    if "RuntimeClass" in cluster.unread:
        spec.overhead = running.overhead
    elif spec.runtime_class:
        runtime = cluster.runtime_classes.get(spec.runtime_class)
        if runtime is None:
            return f"its RuntimeClass {spec.runtime_class} no longer exists"
        spec.overhead = runtime.overhead
        spec.node_selector = _merged(runtime.node_selector, spec.node_selector)
        spec.tolerations = tuple(dict.fromkeys((*spec.tolerations, *runtime.tolerations)))
    if "PriorityClass" in cluster.unread:
        spec.priority, spec.preempts = running.priority, running.preempts
        return ""
    defaults = [(item.value, name) for name, item in cluster.priority_classes.items() if item.default]
    spec.priority_class = spec.priority_class or min(defaults, default=(0, ""))[1]
    if spec.priority_class:
        priority = cluster.priority_classes.get(spec.priority_class)
        if priority is None:
            return f"its PriorityClass {spec.priority_class} no longer exists"
        spec.priority, spec.preempts = priority.value, priority.preempts
    return ""


def _limit_refusal(spec: PodSpec, limits: list[Limits]) -> str:
    for item in limits:
        for requests, ceilings in _amounts_under(item, spec):
            if breach := _breach(item, requests, ceilings):
                return f"LimitRange {item.source} {breach}"
    return ""


def _amounts_under(item: Limits, spec: PodSpec) -> list[tuple[Resources, Resources]]:
    """Returns the requests and limits that one item of a LimitRange applies to."""
    if item.applies_to == "Container":
        return [(container.requests, container.limits) for container in spec.containers]
    if item.applies_to == "Pod":
        requests = effective(((c.role, c.requests) for c in spec.containers), spec.pod_requests, {})
        return [(requests, effective(((c.role, c.limits) for c in spec.containers), spec.pod_limits, {}))]
    return []


def _breach(item: Limits, requests: Resources, limits: Resources) -> str:
    for name, least in item.minimum.items():
        if requests.get(name, 0) < least:
            return f"wants a {name} request of at least {format_quantity(name, least)}"
    for name, most in item.maximum.items():
        if name not in limits or max(limits[name], requests.get(name, 0)) > most:
            return f"wants a {name} limit of at most {format_quantity(name, most)}"
    for name, ratio in item.max_ratio.items():
        if not requests.get(name) or not limits.get(name) or limits[name] * 1000 > ratio * requests[name]:
            return f"wants a {name} limit of at most {ratio / 1000:g} times the request"
    for name in item.default_limits:
        if requests.get(name, 0) > limits.get(name, requests.get(name, 0)):
            return f"gives it a default {name} limit below its request"
    return ""
