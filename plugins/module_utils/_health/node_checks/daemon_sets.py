# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Every DaemonSet that belongs on the node has a Ready pod there."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from ..._model.constraints import untolerated
from ..._model.finding import BLOCKER, WARNING, Finding
from ..._model.node import Node
from ..._model.pod import CRITICAL_PRIORITY, Pod
from ..._model.spec import PodSpec, parse_spec
from ..._model.workload import Workload
from ..context import NodeContext
from ..issue import HealthIssue


def daemon_sets_ready(context: NodeContext) -> Iterator[HealthIssue]:
    node = context.node
    # Of a DaemonSet's old and new pod, the healthy one comes last and wins.
    pods = sorted(context.cluster.pods_on(node.name, lambda pod: pod.daemon), key=lambda pod: pod.healthy)
    present = {pod.owner_uid: pod for pod in pods}
    for daemon in context.cluster.daemon_sets:
        pod = present.get(daemon.uid)
        is_missing = pod is None and _belongs_on(_template_of(daemon), node)
        if is_missing or (pod is not None and not pod.healthy):
            yield HealthIssue(_finding(daemon, node, pod), f"{daemon.key} on {node.name}", pod=pod)


@lru_cache(maxsize=256)
def _template_of(daemon_set: Workload) -> PodSpec:
    return parse_spec((daemon_set.template or {})["spec"], daemon_set.namespace, {}, template=True)


def _belongs_on(spec: PodSpec, node: Node) -> bool:
    # A DaemonSet's pods are given tolerations for the taints that follow a node's conditions.
    taints = [taint for taint in node.taints if not taint.key.startswith("node.kubernetes.io/")]
    in_terms = spec.node_terms is None or any(term.matches(node.name, node.labels) for term in spec.node_terms)
    selected = in_terms and spec.node_selector.matches(node.labels) and spec.pinned_node in ("", node.name)
    return selected and not untolerated(taints, spec.tolerations)


def _finding(daemon: Workload, node: Node, pod: Pod | None) -> Finding:
    is_critical = _template_of(daemon).priority_class.startswith("system-")
    if pod:
        is_critical = is_critical or pod.spec.priority >= CRITICAL_PRIORITY
        state, subject = f"its pod {pod.name} is not Ready ({pod.not_ready_reason or 'Terminating'})", f"pod {pod.name}"
    else:
        state, subject = "it has no pod", f"daemonset {daemon.name}"
    return Finding(
        "daemonset_not_ready",
        BLOCKER if is_critical else WARNING,
        "DaemonSet",
        daemon.namespace,
        daemon.name,
        message=f"{daemon.key} on {node.name}: {state}.",
        remedy=f"See kubectl -n {daemon.namespace} describe {subject}.",
        workload=daemon.key,
        node=node.name,
    )
