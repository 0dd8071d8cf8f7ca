# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Further reads that tell why a drain is not getting on. One that fails only leaves the message as it was."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress

from .._kube.api import Api
from .._kube.kinds import path_of
from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.finding import Finding
from .._model.pod import RUNNING_UNREADY, Pod
from .._model.raw import dig, epoch
from .._model.workload import Workload
from .._scheduler.pending import PendingPods
from .failure import impossible_handover
from .pod_requests import pod_path
from .ready_counts import NO_NEW_POD
from .steps import Wait

# A new pod may be slow for other reasons, so it gets this long, and several times what the old one took.
_LEAST_PATIENCE = 15.0
_STARTUP_FACTOR = 3


class Diagnosis:
    def __init__(self, api: Api, cluster: Cluster) -> None:
        self._api, self._cluster = api, cluster
        self._running_since: dict[str, float] = {}  # by the UID of a new pod that is not Ready
        self._leaders: dict[str, tuple[str, float]] = {}  # by the old pod's UID: its Lease, and the patience

    def leader_findings(self, waits: Sequence[Wait]) -> list[Finding]:
        """Returns a finding for each hand-over whose new pod waits for a Lease that the old pod holds."""
        findings = []
        for wait in waits:
            if wait.code != "handover_failed" or wait.pod is None or not wait.pod.released:
                continue
            unready_for = self._unready_for(wait.workload_drain.workload)
            if unready_for < _LEAST_PATIENCE:
                continue
            if wait.pod.uid not in self._leaders:
                self._leaders[wait.pod.uid] = self._lease_and_patience(wait.pod)
            lease, patience = self._leaders[wait.pod.uid]
            if lease and unready_for > patience:
                message = (
                    f"The replacement of {wait.pod.key} has run for {unready_for:.0f}s and is not Ready. The old pod "
                    f"holds the Lease {lease}, so the new one probably gets Ready only as the leader."
                )
                move = next(item.move for item in wait.workload_drain.pod_drains if item.move.pod.uid == wait.pod.uid)
                findings.append(impossible_handover(move, message))
        return findings

    def _unready_for(self, workload: Workload) -> float:
        now = time.monotonic()
        unready = [pod for pod in self._cluster.members(workload) if pod.not_ready_reason == RUNNING_UNREADY]
        return min((now - self._running_since.setdefault(pod.uid, now) for pod in unready), default=0)

    def _lease_and_patience(self, pod: Pod) -> tuple[str, float]:
        with suppress(UserError):
            created = self._api.get(pod_path(pod))["metadata"]["creationTimestamp"]
            patience = _STARTUP_FACTOR * (epoch(pod.ready_since) - epoch(created))
            for namespace in dict.fromkeys((pod.namespace, "kube-system")):
                for lease in self._api.items(path_of("Lease", namespace)):
                    if (dig(lease, "spec", "holderIdentity") or "").startswith(pod.name):
                        return f"{namespace}/{lease['metadata']['name']}", patience
        return "", 0

    def explained(self, waits: Sequence[Wait]) -> list[Wait]:
        """Returns the waits with the reason added why no pod was created, or why a new one is Pending."""
        pending, explained = PendingPods(self._cluster), []
        for wait in waits:
            text, workload = wait.text, wait.workload_drain.workload
            if NO_NEW_POD in text:
                text = text.replace(NO_NEW_POD, self._failed_creation(workload) or NO_NEW_POD)
            for pod in self._cluster.members(workload):
                if pod.unschedulable and f"new pod {pod.name}:" in text:
                    text = text.replace(pod.not_ready_reason, pending.reason(pod))
            explained.append(wait._replace(text=text))
        return explained

    def _failed_creation(self, workload: Workload) -> str:
        """Returns the workload's latest FailedCreate message. A StatefulSet or a Job tells of it only in an Event."""
        path, owners = f"/api/v1/namespaces/{workload.namespace}/events", self._cluster.owner_uids(workload)
        with suppress(UserError):
            events = self._api.items(path, {"fieldSelector": "reason=FailedCreate"})
            own = [event for event in events if dig(event, "involvedObject", "uid") in owners]
            if own:
                return f"FailedCreate: {max(own, key=lambda event: event.get('lastTimestamp') or '')['message']}"
        return ""
