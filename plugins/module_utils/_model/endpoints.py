# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which pods serve each port of each Service, and which pod leads its workload."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .cluster import Cluster
from .index import PodIndex
from .network import Service, ServicePort
from .pod import Pod

_LEADING_ROLE = re.compile("primary|master|leader|active", re.IGNORECASE)


def ports_of_service(cluster: Cluster, service: Service) -> list[ServicePort]:
    names = dict.fromkeys(port if isinstance(port, str) else "" for port in service.target_ports or (0,))
    ports = [ServicePort(service.key, name) for name in names]
    # An older MetalLB announces from a node whatever its labels say.
    if service.is_load_balancer and service.is_node_local and not cluster.old_metallb_speakers:
        ports += [port._replace(is_from_outside=True) for port in ports]
    return ports


def offers(pod: Pod, port: ServicePort) -> bool:
    return not port.name or any(port.name in container.declared_ports for container in pod.spec.containers)


def ports_of(cluster: Cluster, pod: Pod) -> list[ServicePort]:
    """Returns the ports that the pod serves once it is Ready on a node that suits them."""
    ports = (port for service in cluster.services_of(pod) for port in ports_of_service(cluster, service))
    return [port for port in ports if offers(pod, port)]


def is_endpoint(cluster: Cluster, pod: Pod, port: ServicePort) -> bool:
    """Says whether a pod that has the port answers on it now."""
    if not port.is_from_outside:
        return pod.healthy
    return pod.healthy and (pod.node not in cluster.nodes or cluster.nodes[pod.node].is_balanced)


def pods_behind(cluster: Cluster, port: ServicePort, index: PodIndex | None = None) -> Iterator[Pod]:
    service = cluster.services[port.service]
    return (pod for pod in (index or cluster.index).select(service.namespace, service.selector) if offers(pod, port))


def endpoints_of(cluster: Cluster, port: ServicePort, index: PodIndex | None = None) -> Iterator[Pod]:
    return (pod for pod in pods_behind(cluster, port, index) if is_endpoint(cluster, pod, port))


def leader_services(cluster: Cluster, pod: Pod) -> list[Service]:
    """Returns the Services that select the pod for a leading role, which none of its siblings has."""
    services = [service for service in cluster.services_of(pod) if _names_a_leading_role(service)]
    siblings = [other for other in cluster.members(cluster.workload_of(pod)) if other is not pod] if services else []
    return [item for item in services if siblings and not any(item.selector.matches(p.labels) for p in siblings)]


def _names_a_leading_role(service: Service) -> bool:
    for key, _, values in service.selector.requirements:
        is_flag = values == ("true",)  # as in vault-active: "true"
        if _LEADING_ROLE.search(key) if is_flag else _LEADING_ROLE.fullmatch(values[0]):
            return True
    return False


def is_leader(cluster: Cluster, pod: Pod) -> bool:
    if pod.name in cluster.lease_holders and not pod.static:
        return len(cluster.members(cluster.workload_of(pod))) > 1
    return bool(cluster.services and leader_services(cluster, pod))
