# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Writes to pods, and what a refusal of one means."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from math import ceil
from typing import NamedTuple

from .._kube.api import STRATEGIC, Api
from .._kube.errors import ApiError
from .._kube.kinds import path_of
from .._model.annotations import Released, annotate
from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.pod import Pod
from .._model.raw import Json
from .._model.replica_set_owners import REPLICA_SET_OWNERS

BUDGET, STALE, WEBHOOK, NO_ANSWER, BUSY, FATAL = "budget", "stale", "webhook", "no answer", "busy", "fatal"
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_RECOUNT = "safeupgrade.k8s/recount"


class Refusal(NamedTuple):
    cause: str
    message: str
    retry_in: float
    is_denial: bool = False


def classify(error: UserError) -> Refusal:
    """Classifies a refusal by its cause, as one status code stands for several, and a webhook may answer with any."""
    if not isinstance(error, ApiError):
        return Refusal(NO_ANSWER, str(error), 0.5)
    if "DisruptionBudget" in error.causes:
        # Only a budget whose status is out of date sends Retry-After. It catches up long before that time.
        return Refusal(STALE if error.retry_after else BUDGET, error.causes["DisruptionBudget"], 2)
    if error.from_webhook or error.is_denial:
        return Refusal(WEBHOOK, error.message, 2, error.is_denial)
    overlap = error.code == 500 and "more than one PodDisruptionBudget" in error.message
    is_forbidden = error.code == 403 and not error.causes
    if overlap or is_forbidden or error.code in (400, 401):
        return Refusal(FATAL, str(error), 0)
    # A timeout inside the server leaves the write in doubt, just as a lost reply does.
    return Refusal(NO_ANSWER if error.code >= 500 else BUSY, error.message, min(max(error.retry_after, 0.5), 10))


def pod_path(pod: Pod) -> str:
    return path_of("Pod", pod.namespace, pod.name)


def remove(api: Api, pod: Pod, grace_period: int | None, *, bypass: bool, look_first: bool) -> None:
    """Evicts the pod, or deletes it if `bypass` is set.

    The server spends budget before it checks the UID, so a repeat must look first, or it bills a replacement.
    """
    if look_first:
        meta = api.send("GET", pod_path(pod))["metadata"]
        if meta["uid"] != pod.uid or meta.get("deletionTimestamp"):
            return
    options: Json = {"preconditions": {"uid": pod.uid}}
    if grace_period is not None:
        options["gracePeriodSeconds"] = grace_period
    if bypass:
        api.send("DELETE", pod_path(pod), options)
    else:
        _evict(api, pod, options)


def discard(api: Api, pod: Pod) -> None:
    """Evicts a Pending pod, unless it has changed since it was seen: it may have been scheduled."""
    with suppress(UserError):  # the scheduler gets to it in the end
        _evict(api, pod, {"preconditions": {"uid": pod.uid, "resourceVersion": str(pod.version)}})


def _evict(api: Api, pod: Pod, options: Json) -> None:
    meta = {"name": pod.name, "namespace": pod.namespace}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": meta, "deleteOptions": options}
    api.send("POST", f"{pod_path(pod)}/eviction", eviction)


def _patch(api: Api, pod: Pod, patch: Json) -> Json:
    patch["metadata"]["uid"] = pod.uid  # it cannot change, so this fails on a namesake
    return api.send("PATCH", pod_path(pod), patch, STRATEGIC)


def release(api: Api, pod: Pod, mark: Released) -> Json:
    """Takes the pod from its ReplicaSet, which makes another, and removes the labels that the mark has withdrawn.

    The owner reference has the pod collected with its workload.
    """
    api_version = REPLICA_SET_OWNERS[mark.kind].api
    owner = {"apiVersion": api_version, "kind": mark.kind, "name": mark.deployment, "uid": mark.deployment_uid}
    labels = dict.fromkeys((mark.label, *mark.withdrawn))
    return _patch(api, pod, {"metadata": {"labels": labels, "annotations": annotate(mark), "ownerReferences": [owner]}})


def withdrawn_mark(api: Api, pod: Pod, mark: Released, keys: Iterable[str], delay: float) -> Released:
    """Adds to the mark the labels that are to go, and the time from which the pod may be evicted."""
    labels = {key: pod.labels[key] for key in keys if key in pod.labels}
    return replace(mark, withdrawn=labels, evict_after=ceil(api.now() + delay))


def sibling_under_budget(cluster: Cluster, pod: Pod) -> Pod | None:
    """Finds a pod by which the PDB of this one can be made to count again."""
    members = cluster.members(cluster.workload_of(pod)) if cluster.budgets_of(pod) else []
    return next((other for other in members if other.uid != pod.uid and other.healthy and not other.released), None)


def withdraw(api: Api, pod: Pod, mark: Released, *, asks_first: bool, sibling: Pod | None) -> Json:
    """Takes the pod out of its Services. It may then be under no PDB, so a dry run of its eviction asks first."""
    if asks_first:
        _evict(api, pod, {"preconditions": {"uid": pod.uid}, "dryRun": ["All"]})
    reply = release(api, pod, mark)
    if sibling:  # the disruption controller does not notice a pod that leaves its selector
        with suppress(UserError):
            for value in (pod.uid, None):
                _patch(api, sibling, {"metadata": {"annotations": {_RECOUNT: value}}})
    return reply


def put_back(api: Api, pod: Pod, mark: Released) -> Json:
    annotations = annotate(replace(mark, withdrawn={}, evict_after=0))
    return _patch(api, pod, {"metadata": {"labels": mark.withdrawn, "annotations": annotations}})


def adopt(api: Api, pod: Pod, mark: Released) -> Json:
    return _patch(api, pod, mark.adoption_patch())


def mark_expendable(api: Api, pod: Pod) -> None:
    """Makes this the pod that its ReplicaSet drops when it has one too many."""
    _patch(api, pod, {"metadata": {"annotations": {_DELETION_COST: str(-(2**31) + 1)}}})
