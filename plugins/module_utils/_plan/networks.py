# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether the wanted pod and service networks are the live ones, and clear of all others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Union

from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.finding import BLOCKER, WARNING, Finding
from .._model.text import listed

Network = Union[IPv4Network, IPv6Network]
_SOURCES = {
    "pod": ("kube-controller-manager", "--cluster-cidr=", "podSubnet"),
    "service": ("kube-apiserver", "--service-cluster-ip-range=", "serviceSubnet"),
}


def parse_networks(values: Iterable[str] | None, option: str) -> list[Network]:
    try:
        return [
            ip_network(part.strip(), strict=False)
            for value in values or ()
            for part in value.split(",")
            if part.strip()
        ]
    except ValueError as error:
        raise UserError(f"{option}: {error}. Give a CIDR such as 10.233.64.0/18.") from None


def _live(cluster: Cluster, role: str, kubeadm: Mapping[str, str]) -> list[Network]:
    component, flag, key = _SOURCES[role]
    flags = [word[len(flag) :] for pod in cluster.static_pods(component) for word in pod.flags if word.startswith(flag)]
    declared = cluster.service_cidrs.get("kubernetes") if role == "service" else None
    return parse_networks(flags or declared or [kubeadm.get(key, "")], f"the cluster's {role} network")


def _in_use(cluster: Cluster, role: str) -> list[Network]:
    if role == "pod":
        return parse_networks((cidr for node in cluster.nodes.values() for cidr in node.pod_cidrs), "a node's podCIDR")
    return parse_networks((ip for service in cluster.services.values() for ip in service.addresses), "a cluster IP")


def _differences(cluster: Cluster, role: str, wanted: Network, kubeadm: Mapping[str, str]) -> Iterator[Finding]:
    live = [network for network in _live(cluster, role, kubeadm) if network.version == wanted.version]
    used = [network for network in _in_use(cluster, role) if network.version == wanted.version]
    outside = [str(network) for network in used if not network.overlaps(wanted)]
    subject = ("Cluster", "", f"{role}-cidr")
    remedy = "An upgrade cannot renumber a cluster: set the variable to the live network."
    if live and wanted not in live:
        yield Finding(
            "cidr_changed", BLOCKER, *subject, f"The {role} CIDR would change: {live[0]} -> {wanted}.", remedy
        )
    elif not live and outside:
        message = f"The {role} CIDR {wanted} is not the live one: {listed(outside, most=3)} is in use."
        yield Finding("cidr_changed", BLOCKER, *subject, message, remedy)
    elif not live and not used:
        yield Finding(
            "not_checked", WARNING, *subject, f"The live {role} CIDR does not show, so {wanted} was not compared."
        )


def network_findings(
    cluster: Cluster, wanted: Mapping[str, Sequence[Network]], reserved: Sequence[Network], kubeadm: Mapping[str, str]
) -> Iterator[Finding]:
    """Yields where the wanted networks overlap or differ from the cluster's. `wanted` has the keys pod and service."""
    others = [(f"the reserved network {network}", network) for network in reserved]
    for name, node in sorted(cluster.nodes.items()):
        others += [
            (f"{name}'s address {a.network_address}", a) for a in parse_networks(node.addresses, "a node's address")
        ]
    for role, networks in wanted.items():
        for network in networks:
            yield from _differences(cluster, role, network, kubeadm)
            clashes = [text for text, other in others if other.version == network.version and other.overlaps(network)]
            if clashes:
                message = f"The {role} CIDR {network} overlaps {listed(clashes, most=3)}."
                remedy = "Choose networks that do not overlap: traffic to the other one would stay in the cluster."
                yield Finding("cidr_overlap", BLOCKER, "Cluster", "", f"{role}-cidr", message, remedy)
        others += [(f"the {role} CIDR {network}", network) for network in networks]
