# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The scheduler's filters that look at a pod's neighbours: topology spread, pod affinity and anti-affinity."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ..._model.constraints import HOSTNAME, PodTerm, Spread, untolerated
from ..._model.pod import Pod
from ..._model.selector import EVERYTHING
from ..cluster import ANY_NAMESPACE, Cache, NodeInfo, NodeInfos, SimulatedCluster
from ..reason import Check, Reason, Reasons

_SPREAD = "node(s) didn't match pod topology spread constraints"
_SOFTEN = "make the anti-affinity a preference"
_APART_FROM_OTHERS = Reason("node(s) didn't match pod anti-affinity rules", "", _SOFTEN)
_APART_FROM_ITS_KIND = _APART_FROM_OTHERS._replace(by_design=True)
_BARRED_BY_RESIDENTS = Reason("node(s) didn't satisfy existing pods anti-affinity rules", "", _SOFTEN)

_Domains = tuple[NodeInfos, dict[str, list[NodeInfo]]]
_SPREAD_DOMAINS: Cache[tuple[int, tuple[str, ...], str], _Domains] = Cache()


def _term_matches(simulated: SimulatedCluster, term: PodTerm, pod: Pod) -> bool:
    scope = term.namespace_selector
    in_scope = pod.namespace in term.namespaces or (
        scope is not None and scope.matches(simulated.cluster.namespace_labels(pod.namespace))
    )
    return in_scope and term.selector.matches(pod.labels)


def _matching(simulated: SimulatedCluster, term: PodTerm) -> list[Pod]:
    namespaces = dict.fromkeys(term.namespaces)
    if term.namespace_selector is not None:
        for name in simulated.index.namespaces:
            if term.namespace_selector.matches(simulated.cluster.namespace_labels(name)):
                namespaces[name] = None
    return [pod for name in namespaces for pod in simulated.index.select(name, term.selector)]


def _domains(simulated: SimulatedCluster, pods: Iterable[Pod], key: str) -> set[str]:
    node_infos = simulated.node_infos
    return {
        node_infos[pod.node].labels[key]
        for pod in pods
        if pod.node in node_infos and key in node_infos[pod.node].labels
    }


def owners_in_affinity(simulated: SimulatedCluster, pod: Pod) -> set[str]:
    return {other.owner_uid for term in pod.spec.affinity for other in _matching(simulated, term)}


def owners_in_anti_affinity(simulated: SimulatedCluster, pod: Pod) -> set[str]:
    """Returns the other owners whose pods this pod's anti-affinity keeps out of more than one node.

    A pod that closes only its own node is no worse than one that fills it, and siblings only trade places.
    """
    terms = (term for term in pod.spec.anti_affinity if term.topology_key != HOSTNAME)
    return {other.owner_uid for term in terms for other in _matching(simulated, term)} - {pod.owner_uid}


def owners_in_spread(simulated: SimulatedCluster, pod: Pod) -> set[str]:
    others = (other for spread in pod.spec.spreads for other in simulated.index.select(pod.namespace, spread.selector))
    return {other.owner_uid for other in others} - {pod.owner_uid}


def _spread_domains(simulated: SimulatedCluster, pod: Pod, spread: Spread) -> _Domains:
    """Returns the nodes that count for a constraint, taints aside, and the same by domain. Cordoned nodes count."""
    spec = pod.spec
    among = simulated.selected(spec.node_selector, spec.node_terms) if spread.honours_affinity else simulated.node_infos
    keys = tuple(other.topology_key for other in spec.spreads)
    known, key = simulated.cached(_SPREAD_DOMAINS), (id(among), keys, spread.topology_key)
    if key not in known:
        node_infos = {
            name: node_info for name, node_info in among.items() if all(label in node_info.labels for label in keys)
        }
        domains: dict[str, list[NodeInfo]] = {}
        for node_info in node_infos.values():
            domains.setdefault(node_info.labels[spread.topology_key], []).append(node_info)
        known[key] = (node_infos, domains)
    return known[key]


def _spread_room(simulated: SimulatedCluster, pod: Pod, spread: Spread) -> tuple[Counter[str], int]:
    """Returns the matching pods in each domain, and the most that a domain may hold to take this one."""
    node_infos, domains = _spread_domains(simulated, pod, spread)

    def counts_for(node_info: NodeInfo) -> bool:
        return not (spread.honours_taints and untolerated(node_info.taints, pod.spec.tolerations))

    residents = simulated.index.select(pod.namespace, spread.selector) if spread.selector != EVERYTHING else []
    counts = Counter(
        node_infos[resident.node].labels[spread.topology_key]
        for resident in residents
        if resident.node in node_infos and not resident.deletion_due and counts_for(node_infos[resident.node])
    )
    has_empty_domain = any(name not in counts and any(map(counts_for, members)) for name, members in domains.items())
    least = 0 if has_empty_domain or len(counts) < spread.min_domains else min(counts.values())
    return counts, least + spread.max_skew - spread.selector.matches(pod.labels)


def pod_topology_spread(simulated: SimulatedCluster, pod: Pod) -> Check | None:
    if not pod.spec.spreads:
        return None
    rooms = [(spread, *_spread_room(simulated, pod, spread)) for spread in pod.spec.spreads]

    def check(node_info: NodeInfo) -> Reasons:
        for spread, counts, most in rooms:
            key = spread.topology_key
            if key not in node_info.labels:
                return (Reason(f"{_SPREAD} (missing required label)", "", f"label the nodes with {key}"),)
            if counts[node_info.labels[key]] > most:
                detail = f"maxSkew is {spread.max_skew} over {key}, and cordoned nodes still count as domains"
                remedy = "set nodeTaintsPolicy: Honor or whenUnsatisfiable: ScheduleAnyway"
                return (Reason(_SPREAD, "" if spread.honours_taints else detail, remedy, by_design=True),)
        return ()

    return check


def pod_affinity(simulated: SimulatedCluster, pod: Pod) -> Check | None:
    terms = pod.spec.affinity
    if not terms:
        return None
    partners = [
        other for other in _matching(simulated, terms[0]) if all(_term_matches(simulated, t, other) for t in terms)
    ]
    wanted = [(term.topology_key, _domains(simulated, partners, term.topology_key)) for term in terms]
    # The first of a group that is drawn to itself has nobody to join.
    first = not any(domains for _, domains in wanted) and all(_term_matches(simulated, term, pod) for term in terms)
    detail = f"it must run beside pods with {terms[0].selector}"
    refusal = (Reason("node(s) didn't match pod affinity rules", detail, "make the pod affinity a preference"),)

    def check(node_info: NodeInfo) -> Reasons:
        joined = all(key in node_info.labels and (first or node_info.labels[key] in domains) for key, domains in wanted)
        return () if joined else refusal

    return check


def pod_anti_affinity(simulated: SimulatedCluster, pod: Pod) -> Check | None:
    """Returns a check of the pod's own anti-affinity terms and then the residents', or None if none applies."""
    barred: list[tuple[str, set[str], Reasons]] = []
    for term in pod.spec.anti_affinity:
        reason = _APART_FROM_ITS_KIND if _term_matches(simulated, term, pod) else _APART_FROM_OTHERS
        domains = _domains(simulated, _matching(simulated, term), term.topology_key)
        barred.append((term.topology_key, domains, (reason,)))
    for scope in (pod.namespace, ANY_NAMESPACE):
        for term in simulated.anti_affinity_terms.matching(scope, pod.labels):
            if _term_matches(simulated, term, pod):
                domains = _domains(simulated, simulated.pods_by_anti_affinity_term[term], term.topology_key)
                barred.append((term.topology_key, domains, (_BARRED_BY_RESIDENTS,)))
    if not barred:
        return None

    def check(node_info: NodeInfo) -> Reasons:
        for key, domains, reasons in barred:
            if node_info.labels.get(key) in domains:
                return reasons
        return ()

    return check
