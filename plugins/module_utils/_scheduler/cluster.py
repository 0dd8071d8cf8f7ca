# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A cluster that a simulation can change, and change back."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable
from typing import Any, Generic, Optional, TypeVar

from .._admission.quota import QuotaDemand, Usage, charge, total_charge
from .._model.admission import Quota
from .._model.annotations import SOFT_TAINT
from .._model.budget import Budget
from .._model.cluster import Cluster
from .._model.constraints import (
    CORDON_TAINT,
    NodeTerm,
    PodTerm,
    Taint,
    Toleration,
    has_untolerated_soft_taint,
    untolerated,
)
from .._model.endpoints import endpoints_of, is_endpoint, ports_of
from .._model.index import PodIndex, Pods, SelectorIndex
from .._model.network import ServicePort
from .._model.node import Node
from .._model.pod import Pod
from .._model.quantity import Resources, add_into
from .._model.selector import EVERYTHING, Selector
from .._model.spec import PodSpec
from .._model.workload import Workload
from .load import BEARABLE_LOAD

ANY_NAMESPACE = "*"
_NEARLY_FULL = 0.95

K = TypeVar("K")
V = TypeVar("V")


class Cache(Generic[K, V]):
    """Names one kind of answer that no move changes. Each simulated cluster keeps its own answers."""


class NodeInfo:
    """A node and what the simulation has put on it."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.name = node.name
        self.labels = node.labels
        self.cordoned = node.unschedulable
        self.awaits_upgrade = False  # it is still to be upgraded, and will be softly tainted
        self.has_soft_taint = has_untolerated_soft_taint(
            (taint for taint in node.taints if taint.key != SOFT_TAINT), ()
        )  # by its owner
        self.pods: Pods = {}
        self.used: Resources = {}
        self.rank: tuple[int, float, str, NodeInfo] | None = None  # None while it takes no pods

    @property
    def taints(self) -> tuple[Taint, ...]:
        earned = (self.node.condition_taint, CORDON_TAINT if self.cordoned else None)
        return (*self.node.taints, *(taint for taint in earned if taint))

    def shares(self) -> tuple[float, float, float]:
        """Returns the shares of the node's CPU, memory and pod slots that are taken."""
        room, used = self.node.allocatable, self.used
        return (
            used.get("cpu", 0) / (room.get("cpu") or 1),
            used.get("memory", 0) / (room.get("memory") or 1),
            len(self.pods) * 1000 / (room.get("pods") or 1),
        )


NodeInfos = dict[str, NodeInfo]
NodeTerms = Optional[tuple[NodeTerm, ...]]  # None: no restriction


class SimulatedCluster:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.node_infos: NodeInfos = {name: NodeInfo(cluster.nodes[name]) for name in sorted(cluster.nodes)}
        self.ranking: list[tuple[int, float, str, NodeInfo]] = []  # open nodes, in the order that the scheduler favours
        self.index = PodIndex()
        self.unscheduled: Pods = {}
        self.anti_affinity_terms: SelectorIndex[PodTerm] = SelectorIndex()
        self.pods_by_anti_affinity_term: dict[PodTerm, Pods] = {}
        self.claim_users: dict[str, Pods] = {}
        self.no_room: set[object] = set()  # requests that no open node has room for, until something is freed
        self.lowest_priority = 0
        self.missing: dict[str, list[QuotaDemand]] = {}  # by namespace, the pods that controllers have yet to create
        self._quotas: dict[str, list[Quota]] = {}
        self._quota_used: dict[Quota, Resources] = {}
        self._healthy: dict[Budget, int] = {}
        self._ready: dict[str, int] = {}
        self._endpoints: dict[ServicePort, int] = {}
        self._ports: dict[object, list[ServicePort]] = {}
        self._budgets: dict[object, list[Budget]] = {}
        self._caches: dict[Cache[Any, Any], dict[Any, Any]] = {}
        self._selected: dict[tuple[Selector, NodeTerms], NodeInfos] = {}
        self._eligible: dict[tuple[Selector, NodeTerms, tuple[Toleration, ...], str], NodeInfos] = {}
        self._by_label: dict[str, dict[str | None, list[NodeInfo]]] = {}
        self._undo: list[tuple[Callable[[Any], None], Any]] = []
        for _, quota in sorted(cluster.quotas.items()):
            self._quotas.setdefault(quota.namespace, []).append(quota)
        for pod in cluster.pods.values():
            if not pod.finished:
                self._add(pod)
                self.lowest_priority = min(self.lowest_priority, pod.spec.priority)
        for node_info in self.node_infos.values():
            self.rerank(node_info)

    def cached(self, cache: Cache[K, V]) -> dict[K, V]:
        return self._caches.setdefault(cache, {})

    def add(self, pod: Pod) -> None:
        self._add(pod)
        self._undo.append((self._remove, pod))

    def remove(self, pod: Pod) -> None:
        self._remove(pod)
        self._undo.append((self._add, pod))

    def reserve(self, pod: Pod, sign: int = 1) -> None:
        """Charges its quotas for a pod that is otherwise left out. A sign of -1 takes that back."""
        self.quotas(pod.namespace)  # or a later first count would miss it
        self._charge(pod, sign)
        self._undo.append((lambda pod: self._charge(pod, -sign), pod))

    def cordon(self, name: str) -> None:
        if not self.node_infos[name].cordoned:
            self._toggle_cordon(name)
            self._undo.append((self._toggle_cordon, name))

    def reopen(self, name: str) -> None:
        """Returns an upgraded node to service, unless its cordon is someone else's. This cannot be rolled back."""
        node_info = self.node_infos[name]
        node_info.awaits_upgrade = False
        node_info.cordoned = node_info.node.unschedulable and not (
            node_info.node.cordon and node_info.node.cordon.owned
        )
        self.no_room.clear()
        self.rerank(node_info)

    def checkpoint(self) -> int:
        return len(self._undo)

    def roll_back(self, checkpoint: int) -> None:
        while len(self._undo) > checkpoint:
            action, subject = self._undo.pop()
            action(subject)

    def commit(self) -> None:
        self._undo.clear()

    def rerank(self, node_info: NodeInfo) -> None:
        if node_info.rank:
            del self.ranking[bisect_left(self.ranking, node_info.rank)]
        node_info.rank = None
        if not node_info.cordoned and not node_info.node.condition_taint:
            cpu, memory, slots = node_info.shares()
            # Full nodes go last, or every placement would have to step over them.
            load = max(cpu, memory, slots)
            is_avoided = node_info.awaits_upgrade or load > BEARABLE_LOAD
            tier = 3 if load > _NEARLY_FULL else is_avoided + node_info.has_soft_taint
            node_info.rank = (tier, cpu + memory + slots / 10, node_info.name, node_info)
            insort(self.ranking, node_info.rank)

    def budgets_of(self, pod: Pod) -> list[Budget]:
        key = (pod.namespace, *pod.labels.items())
        if key not in self._budgets:
            self._budgets[key] = self.cluster.budgets_of(pod)
        return self._budgets[key]

    def healthy(self, budget: Budget) -> int:
        if budget not in self._healthy:
            self._healthy[budget] = sum(pod.healthy for pod in self.index.select(budget.namespace, budget.selector))
        return self._healthy[budget]

    def ports_of(self, pod: Pod) -> list[ServicePort]:
        key = (pod.spec, *pod.labels.items())
        if key not in self._ports:
            self._ports[key] = [] if pod.is_withdrawn else ports_of(self.cluster, pod)
        return self._ports[key]

    def endpoints(self, port: ServicePort) -> int:
        if port not in self._endpoints:
            self._endpoints[port] = len(list(endpoints_of(self.cluster, port, self.index)))
        return self._endpoints[port]

    def ports_held_by(self, pod: Pod) -> list[ServicePort]:
        """Returns the ports of Services whose only Ready endpoint the pod is."""
        return [
            port for port in self.ports_of(pod) if self.endpoints(port) == 1 and is_endpoint(self.cluster, pod, port)
        ]

    def ready(self, workload: Workload) -> int:
        total = 0
        for uid in self.cluster.owner_uids(workload):
            total += self._ready.get(uid, 0)
        return total

    def quotas(self, namespace: str) -> Usage:
        quotas = self._quotas.get(namespace, ())
        for quota in quotas:
            if quota not in self._quota_used:
                finished = (pod for pod in self.cluster.index.namespaces.get(namespace, ()) if pod.finished)
                self._quota_used[quota] = total_charge(quota, (*self.index.namespaces.get(namespace, ()), *finished))
        return [(quota, self._quota_used[quota]) for quota in quotas]

    def selected(self, selector: Selector, terms: NodeTerms) -> NodeInfos:
        """Returns the nodes that match a node selector and one of the terms."""
        key = (selector, terms)
        if key not in self._selected:
            if terms is None:
                terms = (NodeTerm(EVERYTHING, EVERYTHING),)
            found = self._selected[key] = {}
            for term in terms:
                for node_info in self._anchored(Selector(selector.requirements + term.labels.requirements)):
                    if selector.matches(node_info.labels) and term.matches(node_info.name, node_info.labels):
                        found[node_info.name] = node_info
        return self._selected[key]

    def eligible(self, spec: PodSpec) -> NodeInfos:
        """Returns the nodes whose labels and lasting taints suit a pod."""
        key = (spec.node_selector, spec.node_terms, spec.tolerations, spec.pinned_node)
        node_infos = self._eligible.get(key)
        if node_infos is None:
            node_infos = self._eligible[key] = {
                name: node_info
                for name, node_info in self.selected(spec.node_selector, spec.node_terms).items()
                if spec.pinned_node in ("", name) and not untolerated(node_info.node.taints, spec.tolerations)
            }
        return node_infos

    def _anchored(self, selector: Selector) -> list[NodeInfo]:
        """Returns the fewest nodes that an index can narrow the selector down to."""
        candidates = [
            [node_info for value in anchor.values for node_info in self._with_label(anchor.key).get(value, ())]
            for anchor in selector.anchors()
        ]
        return min(candidates, key=len) if candidates else list(self.node_infos.values())

    def _with_label(self, key: str) -> dict[str | None, list[NodeInfo]]:
        if key not in self._by_label:
            by_value = self._by_label[key] = {}
            for node_info in self.node_infos.values():
                by_value.setdefault(node_info.labels.get(key), []).append(node_info)
        return self._by_label[key]

    def _toggle_cordon(self, name: str) -> None:
        node_info = self.node_infos[name]
        node_info.cordoned = not node_info.cordoned
        self.no_room.clear()
        self.rerank(node_info)

    def _add(self, pod: Pod) -> None:
        self.index.add(pod)
        node_info = self.node_infos.get(pod.node)
        if node_info:
            node_info.pods[pod] = None
            for term in pod.spec.anti_affinity:
                self._pods_with_term(term)[pod] = None
            for claim in pod.spec.volumes.claims:
                self.claim_users.setdefault(f"{pod.namespace}/{claim}", {})[pod] = None
        elif not pod.node:
            self.unscheduled[pod] = None
        self._count(pod, node_info, 1)

    def _remove(self, pod: Pod) -> None:
        self.index.remove(pod)
        node_info = self.node_infos.get(pod.node)
        if node_info:
            del node_info.pods[pod]
            for term in pod.spec.anti_affinity:
                self.pods_by_anti_affinity_term[term].pop(pod, None)
            for claim in pod.spec.volumes.claims:
                self.claim_users[f"{pod.namespace}/{claim}"].pop(pod, None)
            if node_info.rank:
                self.no_room.clear()
        elif not pod.node:
            del self.unscheduled[pod]
        self._count(pod, node_info, -1)

    def _count(self, pod: Pod, node_info: NodeInfo | None, sign: int) -> None:
        if node_info:
            add_into(node_info.used, pod.usage, sign)
            if node_info.rank:
                self.rerank(node_info)
        if pod.healthy:
            owner_uid = pod.owner_uid
            self._ready[owner_uid] = self._ready.get(owner_uid, 0) + sign
            if self._healthy:
                self._count_healthy(pod, sign)
            if self._endpoints:
                self._count_endpoint(pod, sign)
        if self._quota_used:
            self._charge(pod, sign)

    def _count_healthy(self, pod: Pod, sign: int) -> None:
        for budget in self.budgets_of(pod):
            if budget in self._healthy:
                self._healthy[budget] += sign

    def _count_endpoint(self, pod: Pod, sign: int) -> None:
        for port in self.ports_of(pod):
            if port in self._endpoints and is_endpoint(self.cluster, pod, port):
                self._endpoints[port] += sign

    def _charge(self, pod: Pod, sign: int) -> None:
        for quota in self._quotas.get(pod.namespace, ()):
            if quota in self._quota_used:
                add_into(self._quota_used[quota], charge(quota, pod), sign)

    def _pods_with_term(self, term: PodTerm) -> Pods:
        pods = self.pods_by_anti_affinity_term.get(term)
        if pods is None:
            pods = self.pods_by_anti_affinity_term[term] = {}
            scopes = term.namespaces if term.namespace_selector is None else (ANY_NAMESPACE,)
            for scope in scopes:
                self.anti_affinity_terms.add(scope, term.selector, term)
        return pods
