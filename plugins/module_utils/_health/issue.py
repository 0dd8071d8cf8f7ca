# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a health check finds."""

from __future__ import annotations

from typing import NamedTuple

from .._model.cluster import Cluster
from .._model.finding import BLOCKER, Finding
from .._model.pod import Pod


class HealthIssue(NamedTuple):
    """The finding's severity is the one that it has where there is no baseline."""

    finding: Finding
    # Names the issue across restarts of its pods. Empty: no baseline excuses it.
    # Keys are stored on nodes and in baselines, so a key's wording can never change.
    key: str = ""
    level: int = 1  # how bad it is, such as the number of pods that are missing
    pod: Pod | None = None


def about_node(name: str, code: str, message: str, remedy: str, severity: str = BLOCKER) -> Finding:
    return Finding(code, severity, "Node", "", name, message, remedy, node=name)


def about_cluster(name: str, code: str, message: str, remedy: str, severity: str = BLOCKER) -> Finding:
    return Finding(code, severity, "Cluster", "", name, message, remedy)


def about_pod(cluster: Cluster, pod: Pod, code: str, message: str, severity: str = BLOCKER) -> Finding:
    remedy = f"See kubectl -n {pod.namespace} describe pod {pod.name}."
    workload = cluster.workload_of(pod).key
    return Finding(code, severity, "Pod", pod.namespace, pod.name, message, remedy, workload, pod.node)
