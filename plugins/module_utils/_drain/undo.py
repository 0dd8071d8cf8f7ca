"""Ends hand-overs from what the cluster says alone, so that it works after a crash and from any machine."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from .._kube.api import Api
from .._kube.errors import ApiError
from .._kube.kinds import path_of
from .._kube.reader import on_nodes, put_all, side_by_side
from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.marks import HASH_LABEL
from .._model.pod import Pod
from .._model.raw import controller_of
from . import pod_requests
from .journey import Convoy
from .strength import strength_of

_ADOPTION_WAIT = 5.0


def released_pods(api: Api, nodes: Sequence[str] | None) -> list[Pod]:
    """On these nodes, or on all."""
    cluster = Cluster()
    places = [{}] if nodes is None else on_nodes(nodes)
    for place in places:
        for page in api.pages(path_of("Pod"), {"labelSelector": f"!{HASH_LABEL}", **place}):
            put_all(cluster, "Pod", page["items"] or (), None)
    return [pod for pod in cluster.pods.values() if pod.released and not pod.deletion_due]


def _read_family(api: Api, pod: Pod) -> Cluster:
    assert pod.released is not None
    cluster = Cluster()
    raw = api.find(path_of("Deployment", pod.namespace, pod.released.deployment))
    if raw and raw["metadata"]["uid"] == pod.released.deployment_uid:
        cluster.put("Deployment", raw)
        query = {"labelSelector": str(cluster.workload_of(pod).selector)}
        for kind in ("Pod", "ReplicaSet"):
            put_all(cluster, kind, api.items(path_of(kind, pod.namespace), query), None)
        if pod.uid in cluster.pods:
            with suppress(ApiError):
                for kind in ("Service", "EndpointSlice"):
                    put_all(cluster, kind, api.items(path_of(kind, pod.namespace)), None)
    return cluster


def _await_adoption(api: Api, pod: Pod) -> None:
    deadline = time.monotonic() + _ADOPTION_WAIT
    while time.monotonic() < deadline:
        raw = api.find(pod_requests.pod_path(pod))
        if raw is None or controller_of(raw["metadata"]) or raw["metadata"].get("deletionTimestamp"):
            return
        time.sleep(0.05)


def _end_handover(api: Api, pod: Pod) -> str:
    """Finishes it if the successor serves, since an undo might then cost an untouched sibling. Otherwise undoes it."""
    assert pod.released is not None
    cluster = _read_family(api, pod)
    services = tuple(service.key for service in cluster.services_of(pod))
    convoy = Convoy(cluster.workload_of(pod), pod.released.ready, frozenset(), services=services, owed=True)
    strength = strength_of(cluster, convoy, api.now())
    if not convoy.workload.known or (strength.goal and strength.total - pod.ready >= strength.goal):
        with suppress(UserError):  # refused, so the pod is still needed
            pod_requests.remove(api, pod, None, bypass=False, look_first=True)
            return "handed_over"
    for successor in [new for new in strength.starting if new.ready]:
        with suppress(UserError):
            pod_requests.mark_expendable(api, successor)
    try:
        api.persist(partial(pod_requests.adopt, api, pod, pod.released))
    except ApiError as error:
        if error.code != 404:
            raise
        return "gone"
    _await_adoption(api, pod)
    return "restored"


def end_handovers(api: Api, pods: Sequence[Pod]) -> dict[str, str]:
    """What became of each pod, by UID. One Deployment's pods take turns, as each changes the count for the next."""
    families: dict[str, list[Pod]] = {}
    for pod in pods:
        families.setdefault(pod.family, []).append(pod)
    outcomes = side_by_side(lambda family: [(pod.uid, _end_handover(api, pod)) for pod in family], families.values())
    return dict(outcome for family in outcomes for outcome in family)
