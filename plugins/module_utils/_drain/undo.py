# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Ends hand-overs from what the cluster says alone, so that it works after a crash and from any machine."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from .._forecast.move import move_of
from .._forecast.withdrawal import withdrawal_of
from .._kube.api import Api
from .._kube.errors import ApiError
from .._kube.kinds import path_of
from .._kube.policies import read_other_policies
from .._kube.reader import Reader, on_nodes, parallel_map, put_all
from .._model.annotations import Released
from .._model.cluster import Cluster
from .._model.duration import parse_duration
from .._model.errors import UserError
from .._model.pod import Pod
from .._model.policy import TRAFFIC_DELAY, Policy
from .._model.raw import controller_of
from .._scheduler.cluster import SimulatedCluster
from . import pod_requests
from .ready_counts import ReadyCounts, ready_counts_of
from .state import WorkloadDrain, services_to_join

_ADOPTION_WAIT = 5.0
_LONGEST_DELAY = 30.0
DEFAULT_DELAY = parse_duration(TRAFFIC_DELAY, "traffic_delay")


def released_pods(api: Api, nodes: Sequence[str] | None) -> list[Pod]:
    """Lists the pods in hand-over on these nodes, or on all."""
    cluster = Cluster()
    places: list[dict[str, str]] = [{}] if nodes is None else on_nodes(nodes)
    for place in places:
        for page in api.pages(path_of("Pod"), place):
            put_all(cluster, "Pod", page["items"] or (), None)
    return [pod for pod in cluster.pods.values() if pod.released and not pod.deletion_due]


def _read_owner(api: Api, pod: Pod) -> Cluster:
    cluster, mark = Cluster(), _mark_of(pod)
    raw = api.find(path_of(mark.kind, pod.namespace, mark.deployment))
    if raw and raw["metadata"]["uid"] == mark.deployment_uid:
        cluster.put(mark.kind, raw)
        owner = cluster.workload_of(pod)
        query = {"labelSelector": str(owner.selector)} if owner.raw_selector else {}
        for kind in ("Pod", "ReplicaSet"):
            put_all(cluster, kind, api.items(path_of(kind, pod.namespace), query), None)
        with suppress(ApiError):
            for kind in ("Service", "EndpointSlice"):
                put_all(cluster, kind, api.items(path_of(kind, pod.namespace)), None)
    return cluster


def _read_surroundings(api: Api, pods: Sequence[Pod]) -> SimulatedCluster:
    """Reads what decides whether these pods can be withdrawn."""
    namespaces = [{"fieldSelector": f"metadata.namespace={name}"} for name in sorted({pod.namespace for pod in pods})]
    nearby = dict.fromkeys(("Pod", "ReplicaSet", "Service", "PodDisruptionBudget"), namespaces)
    cluster = Reader(api).read((*nearby, "NetworkPolicy", "DaemonSet"), nearby)
    read_other_policies(api, cluster)
    return SimulatedCluster(cluster)


def _await_adoption(api: Api, pod: Pod) -> None:
    deadline = time.monotonic() + _ADOPTION_WAIT
    while time.monotonic() < deadline:
        raw = api.find(pod_requests.pod_path(pod))
        if raw is None or controller_of(raw["metadata"]) or raw["metadata"].get("deletionTimestamp"):
            return
        time.sleep(0.05)


def _mark_of(pod: Pod) -> Released:
    if pod.released is None:
        raise AssertionError("pod.released is not set")
    return pod.released


def _restore(api: Api, pod: Pod, counts: ReadyCounts) -> str:
    for replacement in [new for new in counts.starting if new.ready]:
        with suppress(UserError):
            pod_requests.mark_expendable(api, replacement)
    try:
        api.with_retries(partial(pod_requests.adopt, api, pod, _mark_of(pod)))
    except ApiError as error:
        if error.code != 404:
            raise
        return "gone"
    _await_adoption(api, pod)
    return "restored"


def _in_turns(work: Callable[[Pod], None], pods: Iterable[Pod]) -> None:
    """Takes one workload's pods in turn, because each changes the count for the next."""
    by_workload: dict[str, list[Pod]] = {}
    for pod in sorted(pods, key=lambda pod: not pod.is_withdrawn):
        by_workload.setdefault(pod.owner_uid, []).append(pod)
    parallel_map(lambda siblings: list(map(work, siblings)), by_workload.values())


class _Ending:
    """Finishes each hand-over whose replacement serves, since an undo would cost another pod, and undoes the rest."""

    def __init__(self, api: Api, pods: Sequence[Pod], traffic_delay: float) -> None:
        self._api, self._pods, self._delay = api, pods, traffic_delay
        self._leaving: dict[str, Pod] = {}  # each with a mark that says when it may be evicted
        self._outcomes: dict[str, str] = {}
        self._surroundings: SimulatedCluster | None = None
        self._lock = threading.Lock()

    def run(self) -> dict[str, str]:
        _in_turns(self._withdraw_or_restore, self._pods)
        last = max((_mark_of(pod).evict_after for pod in self._leaving.values()), default=0)
        time.sleep(min(max(0, last - self._api.now()), max(_LONGEST_DELAY, self._delay + 1)))
        _in_turns(self._evict_or_restore, list(self._leaving.values()))
        return self._outcomes

    def _withdraw_or_restore(self, pod: Pod) -> None:
        cluster, counts = self._count(pod)
        leaving = self._withdrawn(pod, cluster) if _is_spare(counts) else None
        if leaving:
            self._leaving[pod.uid] = leaving
        else:
            self._outcomes[pod.uid] = _restore(self._api, pod, counts)

    def _evict_or_restore(self, pod: Pod) -> None:
        _, counts = self._count(pod)
        if _is_spare(counts):
            with suppress(UserError):  # refused, so the pod is still needed
                pod_requests.remove(self._api, pod, None, bypass=False, look_first=True)
                self._outcomes[pod.uid] = "handed_over"
                return
        del self._leaving[pod.uid]
        self._outcomes[pod.uid] = _restore(self._api, pod, counts)

    def _count(self, pod: Pod) -> tuple[Cluster, ReadyCounts]:
        """Reads the pod's workload, and counts what would serve without this pod and those that are leaving."""
        cluster = _read_owner(self._api, pod)
        for uid in (pod.uid, *self._leaving.copy()):
            cluster.drop("Pod", uid)
        services = services_to_join(cluster, move_of(SimulatedCluster(cluster), pod))
        workload_drain = WorkloadDrain(
            cluster.workload_of(pod), _mark_of(pod).ready, frozenset(), services=services, is_owed=True
        )
        return cluster, ready_counts_of(cluster, workload_drain, self._api.now())

    def _withdrawn(self, pod: Pod, cluster: Cluster) -> Pod | None:
        """Withdraws the pod as a drain would, and returns it with its new mark. Returns None if its PDB refuses."""
        if pod.is_withdrawn or not (self._delay and cluster.services_of(pod)):
            return pod
        keys, sibling = self._withdrawal_of(pod)
        # A pod that stays in its Services waits too, for the proxies to learn of its replacement.
        mark = pod_requests.withdrawn_mark(self._api, pod, _mark_of(pod), keys, self._delay)
        try:
            if keys:
                pod_requests.withdraw(self._api, pod, mark, asks_first=True, sibling=sibling)
        except UserError as error:
            if pod_requests.classify(error).cause in (pod_requests.BUDGET, pod_requests.STALE):
                return None
        return replace(pod, released=mark)

    def _withdrawal_of(self, pod: Pod) -> tuple[tuple[str, ...], Pod | None]:
        """Returns the labels to remove, and the sibling by which a PDB is counted again."""
        with self._lock:
            simulated = self._surroundings = self._surroundings or _read_surroundings(self._api, self._pods)
            withdrawal = withdrawal_of(simulated.cluster, move_of(simulated, pod), Policy(traffic_delay=self._delay))
            return withdrawal.labels, pod_requests.sibling_under_budget(simulated.cluster, pod)


def _is_spare(counts: ReadyCounts) -> bool:
    return not counts.workload.known or 0 < counts.desired <= counts.total


def end_handovers(api: Api, pods: Sequence[Pod], traffic_delay: float = DEFAULT_DELAY) -> dict[str, str]:
    """Finishes or undoes the hand-overs of these pods, and returns what became of each, by UID."""
    return _Ending(api, pods, traffic_delay).run() if pods else {}
