# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What it means that the nodes are out, beyond the pods that leave them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..._model.cluster import Cluster
from ..._model.finding import BLOCKER, WARNING, Finding
from ..._model.policy import Policy
from ..._model.text import counted, listed
from ..shortfalls import Shortfall

_LONGEST_HOST_NAME = 63


def shortfall_findings(shortfalls: Iterable[Shortfall], policy: Policy) -> Iterator[Finding]:
    """Stateless pods beyond their pace only make a plan's waves narrower. What one node does alone, no wave mends."""
    for shortfall in shortfalls:
        workload, pod, budget = shortfall.workload, shortfall.pods[0], shortfall.budget
        is_batch = len(shortfall.nodes) > 1
        is_harm = budget is not None or workload.kind == "StatefulSet" or not shortfall.ready
        if is_harm and (is_batch or pod.daemon):
            need = f"PDB {budget.name} needs" if budget else "it needs"
            message = (
                f"While {listed(sorted(shortfall.nodes))} {'are' if is_batch else 'is'} out, {workload.key} has "
                f"{counted(shortfall.ready, 'Ready pod')}, and {need} {shortfall.least}."
            )
            remedy = "Take these nodes one at a time." if is_batch else "Run it on another node too."
            subject = (workload.kind, workload.namespace, workload.name)
            severity, node = BLOCKER if is_batch else WARNING, max(shortfall.nodes)
            finding = Finding("pod_waits_for_node", severity, *subject, message, remedy, workload.key, node)
            yield policy.judge(finding, pod)


def own_pod_findings(cluster: Cluster, nodes: Sequence[str], policy: Policy) -> Iterator[Finding]:
    for name in nodes if cluster.own_pod else ():
        for pod in cluster.pods_on(name, lambda pod: pod.name[:_LONGEST_HOST_NAME].rstrip("-.") == cluster.own_pod):
            if policy.only_pods is not None and pod.uid not in policy.only_pods:
                continue
            message = f"This run is itself the pod {pod.key} on {name}, and would end with that node cordoned."
            remedy = f"Leave {name} for a run from elsewhere, with --limit or safeupgrade_skip_blocked=true."
            yield Finding("own_pod", BLOCKER, "Pod", pod.namespace, pod.name, message, remedy, node=name)
