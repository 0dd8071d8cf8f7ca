"""The scheduler's filters that look at a pod's neighbours: topology spread, pod affinity and anti-affinity."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ..._model.constraints import PodTerm, Spread, untolerated
from ..._model.pod import Pod
from ..._model.selector import EVERYTHING
from ..cluster import ANY_NAMESPACE, Cache, Host, Hosts, World
from ..reason import Check, Reason, Reasons

_HOSTNAME = "kubernetes.io/hostname"
_SPREAD = "node(s) didn't match pod topology spread constraints"

_Domains = tuple[Hosts, dict[str, list[Host]]]
_SPREAD_DOMAINS: Cache[tuple[int, tuple[str, ...], str], _Domains] = Cache()


def _term_matches(world: World, term: PodTerm, pod: Pod) -> bool:
    scope = term.namespace_selector
    in_scope = pod.namespace in term.namespaces or (
        scope is not None and scope.matches(world.cluster.namespace_labels(pod.namespace))
    )
    return in_scope and term.selector.matches(pod.labels)


def _matching(world: World, term: PodTerm) -> list[Pod]:
    namespaces = dict.fromkeys(term.namespaces)
    if term.namespace_selector is not None:
        for name in world.index.namespaces:
            if term.namespace_selector.matches(world.cluster.namespace_labels(name)):
                namespaces[name] = None
    return [pod for name in namespaces for pod in world.index.select(name, term.selector)]


def _domains(world: World, pods: Iterable[Pod], key: str) -> set[str]:
    hosts = world.hosts
    return {hosts[pod.node].labels[key] for pod in pods if pod.node in hosts and key in hosts[pod.node].labels}


def owners_in_affinity(world: World, pod: Pod) -> set[str]:
    return {other.family for term in pod.spec.affinity for other in _matching(world, term)}


def owners_in_anti_affinity(world: World, pod: Pod) -> set[str]:
    """A pod that closes only its own node is no worse than one that fills it, and siblings only trade places."""
    terms = (term for term in pod.spec.anti_affinity if term.topology_key != _HOSTNAME)
    return {other.family for term in terms for other in _matching(world, term)} - {pod.family}


def owners_in_spread(world: World, pod: Pod) -> set[str]:
    others = (other for spread in pod.spec.spreads for other in world.index.select(pod.namespace, spread.selector))
    return {other.family for other in others} - {pod.family}


def _spread_hosts(world: World, pod: Pod, spread: Spread) -> _Domains:
    """The hosts that count for a constraint, taints aside, and those by domain. A cordoned host still counts."""
    spec = pod.spec
    among = world.selected(spec.node_selector, spec.node_terms) if spread.honours_affinity else world.hosts
    keys = tuple(other.topology_key for other in spec.spreads)
    known, key = world.cached(_SPREAD_DOMAINS), (id(among), keys, spread.topology_key)
    if key not in known:
        hosts = {name: host for name, host in among.items() if all(label in host.labels for label in keys)}
        domains: dict[str, list[Host]] = {}
        for host in hosts.values():
            domains.setdefault(host.labels[spread.topology_key], []).append(host)
        known[key] = (hosts, domains)
    return known[key]


def _spread_room(world: World, pod: Pod, spread: Spread) -> tuple[Counter[str], int]:
    """The matching pods in each domain, and the most that a domain may hold to take this one."""
    hosts, domains = _spread_hosts(world, pod, spread)

    def counts_for(host: Host) -> bool:
        return not (spread.honours_taints and untolerated(host.taints, pod.spec.tolerations))

    residents = world.index.select(pod.namespace, spread.selector) if spread.selector != EVERYTHING else []
    counts = Counter(
        hosts[resident.node].labels[spread.topology_key]
        for resident in residents
        if resident.node in hosts and not resident.deletion_due and counts_for(hosts[resident.node])
    )
    has_empty_domain = any(name not in counts and any(map(counts_for, members)) for name, members in domains.items())
    least = 0 if has_empty_domain or len(counts) < spread.min_domains else min(counts.values())
    return counts, least + spread.max_skew - spread.selector.matches(pod.labels)


def pod_topology_spread(world: World, pod: Pod) -> Check | None:
    if not pod.spec.spreads:
        return None
    rooms = [(spread, *_spread_room(world, pod, spread)) for spread in pod.spec.spreads]

    def check(host: Host) -> Reasons:
        for spread, counts, most in rooms:
            key = spread.topology_key
            if key not in host.labels:
                return (Reason(f"{_SPREAD} (missing required label)", "", f"label the nodes with {key}"),)
            if counts[host.labels[key]] > most:
                detail = f"maxSkew is {spread.max_skew} over {key}, and cordoned nodes still count as domains"
                cure = "set nodeTaintsPolicy: Honor or whenUnsatisfiable: ScheduleAnyway"
                return (Reason(_SPREAD, "" if spread.honours_taints else detail, cure, by_design=True),)
        return ()

    return check


def pod_affinity(world: World, pod: Pod) -> Check | None:
    terms = pod.spec.affinity
    if not terms:
        return None
    partners = [other for other in _matching(world, terms[0]) if all(_term_matches(world, t, other) for t in terms)]
    wanted = [(term.topology_key, _domains(world, partners, term.topology_key)) for term in terms]
    # The first of a group that is drawn to itself has nobody to join.
    first = not any(domains for _, domains in wanted) and all(_term_matches(world, term, pod) for term in terms)
    detail = f"it must run beside pods with {terms[0].selector}"
    refusal = (Reason("node(s) didn't match pod affinity rules", detail, "make the pod affinity a preference"),)

    def check(host: Host) -> Reasons:
        joined = all(key in host.labels and (first or host.labels[key] in domains) for key, domains in wanted)
        return () if joined else refusal

    return check


def pod_anti_affinity(world: World, pod: Pod) -> Check | None:
    """The pod's own terms, then those of the residents."""
    cure = "make the anti-affinity a preference"
    barred: list[tuple[str, set[str], Reasons]] = []
    for term in pod.spec.anti_affinity:
        reason = Reason("node(s) didn't match pod anti-affinity rules", "", cure, _term_matches(world, term, pod))
        barred.append((term.topology_key, _domains(world, _matching(world, term), term.topology_key), (reason,)))
    for scope in (pod.namespace, ANY_NAMESPACE):
        for term in world.repelling.matching(scope, pod.labels):
            if _term_matches(world, term, pod):
                reason = Reason("node(s) didn't satisfy existing pods anti-affinity rules", "", cure)
                barred.append((term.topology_key, _domains(world, world.repellers[term], term.topology_key), (reason,)))
    if not barred:
        return None

    def check(host: Host) -> Reasons:
        for key, domains, reasons in barred:
            if host.labels.get(key) in domains:
                return reasons
        return ()

    return check
