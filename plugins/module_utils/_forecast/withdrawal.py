# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether a pod can be taken out of its Services before it stops, by removing labels that they select on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._model.cluster import Cluster
from .._model.constraints import HOSTNAME
from .._model.data_plane import is_istio_gateway
from .._model.ecosystem import SIDECAR_CONTAINERS
from .._model.network import Service
from .._model.pod import Pod
from .._model.policy import Policy
from .._model.raw import Labels
from .._model.selector import Selector
from .._model.spec import Container
from .handover import release_label
from .move import Move


class Withdrawal(NamedTuple):
    labels: tuple[str, ...] = ()
    obstacle: str = ""


_NOT_NEEDED = Withdrawal()
_SIDECARS = re.compile("|".join(SIDECAR_CONTAINERS))


def withdrawal_of(cluster: Cluster, move: Move, policy: Policy, *, is_first: bool = False) -> Withdrawal:
    """Chooses the labels to remove from a pod whose server may exit before the proxies have stopped sending to it.

    A withdrawal that comes before the replacement stands in for an eviction. So the pod must then also leave its
    spread constraints and its PDB, which do not count an evicted pod either.
    """
    if not (cluster.services and policy.traffic_delay and move.serves):
        return _NOT_NEEDED
    services = cluster.services_of(move.pod)
    if not _may_stop_at_once(move.pod, services):
        return _NOT_NEEDED
    if obstacle := _obstacle(cluster, move, services):
        return Withdrawal(obstacle=obstacle)
    selectors = [("Service", service.selector) for service in services]
    if is_first:
        if any(term.topology_key != HOSTNAME for term in move.pod.spec.anti_affinity):
            # The scheduler can overlook for minutes that a pod has gone, if that pod had lost its labels.
            return Withdrawal(obstacle="its anti-affinity would keep its replacement waiting")
        selectors += [("spread constraint", selector) for selector in spreads_that_count(cluster, move)]
        selectors += [("PDB", budget.selector) for budget in move.budgets]
    return _leave(cluster, move.pod, selectors)


def _may_stop_at_once(pod: Pod, services: Iterable[Service]) -> bool:
    """Tells whether a container answers on a port of these Services with no preStop hook to keep it running."""
    containers = [container for container in pod.spec.containers if container.role != "init"]
    # The kubelet stops a native sidecar only after the main containers.
    is_sidecar_kept = any(container.has_pre_stop for container in containers if container.role == "main")
    for service in services:
        for port in service.target_ports or (0,):
            for server in _servers(containers, port):
                if not server.has_pre_stop and not (server.role == "sidecar" and is_sidecar_kept):
                    return True
    return False


def _servers(containers: Sequence[Container], port: int | str) -> list[Container]:
    """Returns the containers that may answer on a port. One with a number need not be declared, and a name must be."""
    declaring = [container for container in containers if port in container.declared_ports]
    if declaring or isinstance(port, str):
        return declaring
    main = [container for container in containers if container.role == "main"]
    own = [container for container in main if not _SIDECARS.fullmatch(container.name)] or main
    return [container for container in own if not container.declared_ports] or own


def spreads_that_count(cluster: Cluster, move: Move) -> list[Selector]:
    """Returns the selectors of the replacement's spread constraints that would count the old pod in a hand-over."""
    selectors = move.replacement_spec.spec.spread_selectors if move.replacement_spec else ()
    released = _without(move.pod.labels, release_label(cluster, move)) if selectors else {}
    return [selector for selector in selectors if selector.matches(released)]


def is_for_some_pods(cluster: Cluster, move: Move, service: Service) -> bool:
    """Tells whether the Service selects on a role, such as the leader's, which a replacement does not start with."""
    if move.replacement_spec and service.selector.matches(move.replacement_spec.labels):
        return False
    siblings = (pod for pod in cluster.members(move.workload) if pod.healthy and not pod.released)
    return not all(service.selector.matches(pod.labels) for pod in siblings)


def _obstacle(cluster: Cluster, move: Move, services: Iterable[Service]) -> str:
    if cluster.unread_policies or ("NetworkPolicy" in cluster.unread and not cluster.from_file):
        return f"{cluster.unread_policies or 'networkpolicies'} may not be listed"
    if cluster.has_cilium:
        return "Cilium would reset its open connections"
    if is_istio_gateway(move.pod):
        return "an Istio gateway would lose its listeners with its Service"
    for service in services:
        if service.is_node_local:
            return f"Service {service.name} has externalTrafficPolicy: Local, so its node would drop outside traffic"
        if policy := cluster.policy_on_service(service):
            return f"{policy} refers to its Service {service.name}"
        if is_for_some_pods(cluster, move, service):
            return f"Service {service.name} selects on a role that no other pod takes over until this one stops"
    return ""


def _leave(cluster: Cluster, pod: Pod, selectors: Iterable[tuple[str, Selector]]) -> Withdrawal:
    """Finds labels that no policy needs, and without which none of the selectors matches the pod."""
    left = {**pod.labels, **pod.released.withdrawn} if pod.released else pod.labels
    removed = []
    for name, selector in selectors:
        if not selector.matches(left):
            continue
        keys = [requirement.key for requirement in selector.requirements if not requirement.holds({})]
        if not keys:
            return Withdrawal(obstacle=f"its {name} would count it whatever label it lost")
        free = next((key for key in keys if not cluster.policy_on(pod, key)), None)
        if free is None:
            return Withdrawal(obstacle=f"{cluster.policy_on(pod, keys[0])} selects on the labels of its {name}")
        removed.append(free)
        left = _without(left, free)
    return Withdrawal(tuple(removed))


def _without(labels: Labels, key: str) -> Labels:
    return {name: value for name, value in labels.items() if name != key}
