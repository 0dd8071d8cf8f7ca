# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether one namespace's workloads could be drained, for someone who may read nothing else."""

from __future__ import annotations

from .._forecast.findings.budgets import BudgetVerdict, verdicts_of
from .._forecast.forecast import findings_of, simulate_drain, simulated_cluster_of
from .._health.issue import about_cluster
from .._kube.api import Api
from .._kube.kinds import WORKLOAD_KINDS
from .._kube.reader import Reader
from .._model.cluster import Cluster
from .._model.codes import BUDGET_CODES, POD_CODES
from .._model.errors import UserError
from .._model.finding import INFO, WARNING, Finding
from .._model.policy import Policy
from .operation import Call, node_names, read_cluster, where_matcher_for

_KINDS = (
    "Pod",
    *WORKLOAD_KINDS,
    "PodDisruptionBudget",
    "PersistentVolumeClaim",
    "ResourceQuota",
    "LimitRange",
    "Service",
    "NetworkPolicy",
)
_SEVERITY = ("passes", "in_steps", "by_handover", "waits", "never")


def check_namespace(call: Call, api: Api | None, policy: Policy) -> tuple[list[Finding], list[BudgetVerdict]]:
    """Forecasts a drain of each of the namespace's nodes alone. A budget gets the worst of its verdicts."""
    namespace, cluster = call.params["namespace"], _read(call, api, policy)
    used = sorted({pod.node for pod in cluster.pods.values() if pod.node})
    nodes = [name for name in node_names(call.params, required=False) or used if name in used]
    simulated, findings, verdicts = simulated_cluster_of(cluster), [], []
    for name in nodes:
        drain = simulate_drain(simulated, [name], policy, [])
        findings += [f for f in findings_of(simulated, drain, policy) if f.code in BUDGET_CODES | POD_CODES]
        verdicts += verdicts_of(simulated, drain.moves)
        simulated.roll_back(0)
    findings += policy.unused_rules(findings, BUDGET_CODES | POD_CODES, nodes)
    message = "Whether other nodes have room for the pods was not checked, as that needs rights beyond the namespace."
    findings.append(about_cluster("nodes", "not_checked", message, "", INFO))
    if not nodes:
        message = f"The namespace {namespace} has no running pod{' on those nodes' if used else ''}."
        findings.append(about_cluster(namespace, "not_checked", message, "Check the name.", WARNING))
    ranked = sorted(verdicts, key=lambda item: _SEVERITY.index(item.verdict))
    worst = {item.status.budget.key: item for item in ranked}
    return findings, [worst[key] for key in sorted(worst)]


def _read(call: Call, api: Api | None, policy: Policy) -> Cluster:
    namespace, matcher = call.params["namespace"], where_matcher_for(call, policy, None)
    if not namespace.strip() or call.params["state"] != "checked":
        raise UserError("namespace: give a name, and leave state at checked.")
    cluster = Reader(api, matcher, namespace).read(_KINDS) if api else read_cluster(call, None, _KINDS, matcher)
    for pod in [pod for pod in cluster.pods.values() if pod.namespace != namespace]:
        cluster.drop("Pod", pod.uid)
    # Nodes with no room stand in for the real ones, and one more for the rest of the cluster.
    cluster.nodes.clear()
    status = {"conditions": [{"type": "Ready", "status": "True"}], "allocatable": {"pods": "0"}}
    for name in {pod.node for pod in cluster.pods.values() if pod.node} | {"(another)"}:
        cluster.put("Node", {"metadata": {"name": name}, "spec": {}, "status": status})
    cluster.has_no_nodes = True
    return cluster
