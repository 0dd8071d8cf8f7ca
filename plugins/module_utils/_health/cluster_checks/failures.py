# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The nodes that have had the work, and their pods, have not failed since."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.duration import format_duration
from ..._model.node import Node
from ..._model.pod import Pod
from ..._model.raw import epoch
from ..context import ClusterContext
from ..history import History, family_of
from ..issue import HealthIssue, about_node, about_pod
from ..starting import cannot_start, fails_on_any_node, is_being_created
from .workloads import keeps_a_count

_TOO_MANY_FAILURES = 3


def steady_since_the_work(context: ClusterContext) -> Iterator[HealthIssue]:
    """Finds what has failed and recovered. Short of too many failures, it need only stay up for a while."""
    cluster, history = context.cluster, context.history
    if history is None or not history.failures:
        return
    nodes = {node.uid: node for node in cluster.nodes.values()}
    for uid, recoveries in history.failures.items():
        pod, node = cluster.pods.get(uid), nodes.get(uid)
        up_for = max(0, cluster.now - epoch(recoveries[-1]))
        times = "once" if len(recoveries) == 1 else f"{len(recoveries)} times"
        state = f"has failed {times} since the work there, and has been up for {format_duration(up_for)}"
        if pod and not pod.deletion_due:
            too_many = _too_many_failures(cluster, history, pod)
            finding = about_pod(cluster, pod, "failed_since", f"Pod {pod.key} on {pod.node} {state}.")
        elif node and not history.has_rebooted(node):
            too_many = _TOO_MANY_FAILURES
            remedy = f"See journalctl -u {node.service} there."
            finding = about_node(node.name, "failed_since", f"Node {node.name} {state}.", remedy)
        else:
            continue
        is_final = len(recoveries) >= too_many
        if is_final or up_for < context.steady_for:
            yield HealthIssue(replace(finding, is_final=is_final), pod=pod)


def _too_many_failures(cluster: Cluster, history: History, pod: Pod) -> int:
    """Gives the number of failures that stops the roll. A canary is there to show the first one."""
    family = family_of(cluster, pod)
    if pod.node not in history.on_trial or family in history.fail_elsewhere or not history.has_surely_failed(pod):
        return _TOO_MANY_FAILURES
    return 2 if family in history.restart_at_start else 1


def no_reboot_since_the_work(context: ClusterContext) -> Iterator[HealthIssue]:
    for history, node in _nodes_with_the_work(context):
        if history.has_rebooted(node):
            message = f"Node {node.name} has rebooted since the work there, while it was in service."
            finding = about_node(node.name, "failed_since", message, "See journalctl -b -1 there for the cause.")
            yield HealthIssue(replace(finding, is_final=True))


def pods_start_since_the_work(context: ClusterContext) -> Iterator[HealthIssue]:
    """Finds the pods that cannot start, of the kinds whose Ready pods no other check counts, such as a Job's."""
    cluster = context.cluster
    for history, node in _nodes_with_the_work(context):
        for pod in cluster.pods_on(node.name, lambda pod: not pod.ready and _is_application(pod)):
            if not keeps_a_count(cluster.workload_of(pod)) and _is_the_nodes_fault(cluster, history, pod):
                message = f"Pod {pod.key} cannot start on {node.name}, which has had the work: {pod.not_ready_reason}."
                finding = about_pod(cluster, pod, "failed_since", message)
                yield HealthIssue(replace(finding, is_final=pod.finished), pod=pod)


def _nodes_with_the_work(context: ClusterContext) -> Iterator[tuple[History, Node]]:
    """Yields those that are in service. The harm that they do must not stop a roll that takes the work back."""
    history = context.history
    if history and not context.rolls_back:
        nodes = (context.cluster.nodes.get(name) for name in history.returned)
        yield from ((history, node) for node in nodes if node and not node.cordon)


def _is_application(pod: Pod) -> bool:
    return not (pod.daemon or pod.static or pod.deletion_due)


def _is_the_nodes_fault(cluster: Cluster, history: History, pod: Pod) -> bool:
    if not cannot_start(pod, cluster.now) or fails_on_any_node(pod):
        return False
    if family_of(cluster, pod) in history.fail_elsewhere:
        return False
    returned = history.returned[pod.node]
    if is_being_created(pod):
        # Where other new pods have started, this one waits for its own image or volume.
        others = cluster.pods_on(pod.node, lambda other: _is_application(other) and other.scheduled >= returned)
        return not any(other.phase in ("Running", "Succeeded") for other in others)
    return not pod.finished or pod.scheduled >= returned
