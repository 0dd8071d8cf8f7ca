"""Whether a cluster is fit to lose a node, judged from its objects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .._admission.budgets import arithmetic_of
from .._model.cluster import Cluster
from .._model.errors import did_you_mean
from .._model.finding import BLOCKER, INFO, WARNING, Finding
from .._model.observations import Readiness
from .._model.pod import CRITICAL_PRIORITY
from .._model.text import listed
from . import node_health
from .baseline import Baseline, Damage, recorded_on
from .node_health import about_node, about_pod

_SCALED_KINDS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")


def api_damage(readiness: Readiness | str) -> Iterator[Damage]:
    """A string says why the server did not answer."""
    if isinstance(readiness, str) or readiness.failing:
        message = (
            readiness if isinstance(readiness, str) else f"The API server fails /readyz: {listed(readiness.failing)}."
        )
        cure = "Check the logs of the API server and of etcd."
        yield Damage(Finding("api_not_ready", BLOCKER, "Cluster", "", "kube-apiserver", message, cure))


def missing_node_damage(names: Iterable[str], known: Iterable[str]) -> Iterator[Damage]:
    present = set(known)
    for name in names:
        if name not in present:
            message = f"The cluster has no node named '{name}'.{did_you_mean(name, present)}"
            yield Damage(about_node(name, "node_missing", message, "Check its name, and that its kubelet has joined."))


def etcd_damage(cluster: Cluster, without: Sequence[str], baseline: Baseline | None) -> Iterator[Damage]:
    pods = cluster.static_pods("etcd")
    members = {pod.node for pod in pods}
    members |= {
        n
        for n, facts in (baseline.nodes if baseline else {}).items()
        if "etcd" in facts.static_pods and n in cluster.nodes
    }
    if not members and any(cluster.nodes[name].control_plane for name in without):
        message = "etcd does not run as pods here, so its quorum without these nodes is not known."
        yield Damage(Finding("not_checked", INFO, "Cluster", "", "etcd", message, "Check it with etcdctl."))
    if members.isdisjoint(without):
        return
    healthy = {pod.node for pod in pods if pod.healthy and pod.node in cluster.nodes and cluster.nodes[pod.node].ready}
    quorum, left = len(members) // 2 + 1, len(healthy - set(without))
    if left < quorum:
        # With one or two members there is no way to restart one without a pause.
        unavoidable = len(members) < 3 and healthy >= members - set(without)
        message = f"Without {listed(without)}, etcd has {left} of {len(members)} members and needs {quorum}."
        cure = (
            "Expect the API to pause while it restarts." if unavoidable else "Mend the others, and take one at a time."
        )
        yield Damage(Finding("etcd_quorum", WARNING if unavoidable else BLOCKER, "Cluster", "", "etcd", message, cure))


def _node_damage(cluster: Cluster, baseline: Baseline | None) -> Iterator[Damage]:
    daemons = node_health.daemon_sets(cluster)
    # Where the control plane shows as pods, every control-plane node has all but etcd.
    visible = [name for name in node_health.CONTROL_PLANE_COMPONENTS[1:] if cluster.static_pods(name)]
    for name, node in sorted(cluster.nodes.items()):
        for damage in node_health.condition_damage(node):
            endangers = node.control_plane and damage.finding.code == "node_not_ready"
            yield damage._replace(key="") if endangers else damage
        if node.ready:
            yield from node_health.daemon_damage(cluster, node, daemons)
            before = baseline.nodes.get(name) if baseline else None
            expected = [*(visible if node.control_plane else ()), *(before.static_pods if before else ())]
            yield from node_health.static_pod_damage(cluster, node, expected)


def _pod_damage(cluster: Cluster) -> Iterator[Damage]:
    found = []
    for pod in cluster.pods.values():
        if pod.ready or pod.finished or pod.deletion_due or pod.static or (pod.daemon and pod.node):
            continue
        if pod.spec.priority >= CRITICAL_PRIORITY and not pod.spec.runs_to_completion:
            found.append(
                (pod, about_pod(cluster, pod, "critical_pod", f"Critical pod {pod.key} is down: {pod.trouble}."))
            )
        elif pod.phase == "Pending":
            found.append(
                (pod, about_pod(cluster, pod, "pod_pending", f"Pod {pod.key} is Pending: {pod.trouble}.", WARNING))
            )
    counts = Counter(finding.workload for _, finding in found)
    for pod, finding in found:
        # A queue of Jobs comes and goes by itself.
        key = "" if pod.spec.runs_to_completion else f"pods of {finding.workload}"
        yield Damage(finding, key, counts[finding.workload], pod)


def _workload_damage(cluster: Cluster) -> Iterator[Damage]:
    for workload in cluster.workloads.values():
        if (
            workload.kind not in _SCALED_KINDS
            or workload.deleting
            or (workload.owner and workload.kind == "ReplicaSet")
        ):
            continue
        ready, wanted = cluster.ready_count(workload), workload.replicas or 0
        if ready < wanted:
            pod = next((pod for pod in cluster.members(workload) if not pod.ready and not pod.finished), None)
            message = (
                f"{workload.key} has {ready} of {wanted} pods Ready{f' ({pod.name}: {pod.trouble})' if pod else ''}."
            )
            cure = f"See kubectl -n {workload.namespace} describe {workload.kind.lower()} {workload.name}."
            subject = (workload.kind, workload.namespace, workload.name)
            finding = Finding("workload_degraded", WARNING, *subject, message, cure, workload.key)
            yield Damage(finding, workload.key, wanted - ready, pod)


def _budget_damage(cluster: Cluster, baseline: Baseline | None) -> Iterator[Damage]:
    for budget in cluster.budgets.values():
        sums = arithmetic_of(cluster, budget)
        short = sums.desired - sums.healthy if sums.expected else 0
        # An operator shuts its budget for as long as its data is being rebuilt.
        shut_since = baseline is not None and budget.key in baseline.open_budgets and not sums.allowed(sums.healthy)
        if short > 0 or shut_since:
            message = f"Budget {budget.key} is below strength: {sums}."
            subject = ("PodDisruptionBudget", budget.namespace, budget.name)
            finding = Finding("budget_degraded", WARNING, *subject, message, "Bring its pods back to Ready.")
            yield Damage(finding, f"budget {budget.key}", max(1, short))


def _extension_damage(cluster: Cluster) -> Iterator[Damage]:
    for name, service in cluster.api_services.items():
        if not service.available:
            message = f"The APIService {name} is unavailable: {service.message}."
            cure = "Mend the pods behind it, or delete it: it stalls discovery and the deletion of namespaces."
            yield Damage(
                Finding("apiservice_unavailable", BLOCKER, "APIService", "", name, message, cure), f"api {name}"
            )
    for webhook in () if "EndpointSlice" in cluster.unread else cluster.webhooks:
        backend = cluster.services.get(webhook.service)
        in_cluster = webhook.service and not (backend and backend.external)
        if webhook.fails_closed and in_cluster and not cluster.endpoints.get(webhook.service):
            message = f"The webhook {webhook.name} fails closed, and its Service {webhook.service} has no endpoint."
            cure = "Mend its pods: until then the requests that it intercepts are refused."
            finding = Finding("webhook_unavailable", BLOCKER, "Webhook", "", webhook.name, message, cure)
            yield Damage(finding, f"webhook {webhook.name}")


def cluster_damage(cluster: Cluster, baseline: Baseline | None) -> list[Damage]:
    parts = (_node_damage(cluster, baseline), _pod_damage(cluster), _workload_damage(cluster))
    return [
        damage for part in (*parts, _budget_damage(cluster, baseline), _extension_damage(cluster)) for damage in part
    ]


def _displaced(cluster: Cluster) -> dict[str, list[int]]:
    return {key: counts for node in cluster.nodes.values() for key, counts in node.displaced.items()}


def excuse_maintenance(cluster: Cluster, damages: Iterable[Damage]) -> Iterator[Damage]:
    """A node that we have taken out, and the pods that wait for it, are no regression until it is returned."""
    lost: Counter[str] = Counter()
    for node in cluster.nodes.values():
        lost.update({key: before - meanwhile for key, (before, meanwhile) in node.displaced.items()})
    for damage in damages:
        finding = damage.finding
        is_out = finding.node in cluster.nodes and cluster.nodes[finding.node].cordon
        if damage.key and (is_out or damage.level <= lost[finding.workload]):
            yield Damage(
                replace(finding, severity=WARNING, message=f"{finding.message} A node is out for maintenance.")
            )
        else:
            yield damage._replace(level=damage.level - lost[finding.workload])


def baseline_of(cluster: Cluster, damages: Iterable[Damage]) -> Baseline:
    """What an interrupted run broke is not old damage: nodes that we have cordoned count as they were before."""
    baseline, displaced = recorded_on(cluster, cluster.nodes), _displaced(cluster)
    daemons = node_health.daemon_sets(cluster)
    replicas = {item.key: item.replicas or 0 for item in cluster.workloads.values() if item.key in displaced}
    for damage in damages:
        key = damage.finding.workload
        level = min(damage.level, replicas[key] - displaced[key][0]) if key in replicas else damage.level
        if damage.key and level > 0 and damage.finding.node not in baseline.nodes:
            baseline.damage[damage.key] = level
    for name, node in sorted(cluster.nodes.items()):
        if name not in baseline.nodes:
            baseline.nodes[name] = node_health.facts_of(cluster, node)
            baseline.damage.update(node_health.lasting_damage(cluster, node, daemons))
    for budget in cluster.budgets.values():
        sums = arithmetic_of(cluster, budget) if budget.owner else None
        if sums and sums.allowed(sums.healthy):
            baseline.open_budgets.append(budget.key)
    return baseline
