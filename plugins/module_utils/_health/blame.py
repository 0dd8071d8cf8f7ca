# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which trouble can be a roll's doing, and which of its nodes that trouble points at."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.workload import Workload
from .baseline import Baseline
from .history import History
from .issue import HealthIssue
from .rollouts import counts_against_its_rollout
from .starting import cause_of, fails_on_any_node

_OF_WORKLOADS = (
    "workload_degraded",
    "pod_pending",
    "critical_pod",
    "daemonset_not_ready",
    "budget_degraded",
    "service_down",
)
OF_JOINING_NODES = ("node_not_ready", "node_pressure", "daemonset_not_ready")


def unrelated_workload(cluster: Cluster, history: History, issue: HealthIssue) -> Workload | None:
    """Gives an issue's workload, if it has as many Ready pods as before, and no trouble on a node of the roll."""
    if issue.finding.code not in _OF_WORKLOADS or issue.pod is None:
        return None
    workload = cluster.workload_of(issue.pod)
    if workload.replicas is None:
        return None
    least = min(history.replicas.get(workload.key, 0), workload.replicas)
    if least and workload.rolling_out:  # its own rollout may take some down
        least = max(1, least - workload.pace(least))
    if cluster.ready_count(workload) < least:
        return None
    troubled = _troubled_pods(cluster, workload)
    if workload.key in history.rollouts.ours and any(map(counts_against_its_rollout, troubled)):
        return None
    ours = [pod for pod in troubled if _is_rolled(cluster, history, pod.node)]
    elsewhere = {cause_of(pod) for pod in troubled if pod.node and pod not in ours}
    is_explained = all(cause_of(pod) in elsewhere or fails_on_any_node(pod) for pod in ours)
    return workload if is_explained else None


def note_joining_nodes(
    cluster: Cluster, history: History, baseline: Baseline | None, issues: Sequence[HealthIssue]
) -> set[str]:
    """Gives the nodes that are new since the roll began and have yet to come up, and notes those that now have."""
    joined = set(history.joined or (baseline and baseline.nodes) or cluster.nodes)
    troubled = {issue.finding.node for issue in issues if issue.finding.code in OF_JOINING_NODES}
    joining = {name for name in troubled - joined if not _is_rolled(cluster, history, name)}
    history.joined = sorted(cluster.nodes.keys() - joining)
    return joining


def suspects_of(cluster: Cluster, history: History, blocking: Iterable[HealthIssue]) -> list[str]:
    """Gives the nodes that have had the work, and that these issues name or have a pod on that is down."""
    named = set()
    for issue in blocking:
        if issue.finding.node:
            named.add(issue.finding.node)
        elif issue.pod:
            named.update(pod.node for pod in _troubled_pods(cluster, cluster.workload_of(issue.pod)))
    return sorted(named.intersection(history.returned))


def _troubled_pods(cluster: Cluster, workload: Workload) -> list[Pod]:
    return [pod for pod in cluster.members(workload) if not (pod.ready or pod.finished or pod.deletion_due)]


def _is_rolled(cluster: Cluster, history: History, name: str) -> bool:
    node = cluster.nodes.get(name)
    return node is not None and (name in history.returned or node.roll is not None)
