# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Services, their endpoints, and APIServices."""

from __future__ import annotations

from typing import NamedTuple

from .raw import Json, condition, dig
from .selector import NOTHING, Selector, equal_to

SERVICE_NAME_LABEL = "kubernetes.io/service-name"


class Service(NamedTuple):
    namespace: str
    name: str
    selector: Selector
    external: bool
    addresses: tuple[str, ...]
    is_headless: bool
    is_exposed: bool  # a load balancer may send its traffic to any node
    is_load_balancer: bool
    is_node_local: bool  # a node passes outside traffic only to its own pods
    target_ports: tuple[int | str, ...]

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    def is_at(self, host: str) -> bool:
        return host in self.addresses or f"{host}.".startswith(f"{self.name}.{self.namespace}.")


class ServicePort(NamedTuple):
    """Ports of a Service that have the same endpoints. Every pod that it selects serves those with a number."""

    service: str
    name: str = ""  # of a target port, which only the pods that declare it serve
    is_from_outside: bool = False  # Only the pods on a node that the load balancers send to serve it.

    def __str__(self) -> str:
        port = f" on the port {self.name}" if self.name else ""
        return f"Service {self.service}{port}{' from outside' if self.is_from_outside else ''}"


class EndpointSlice(NamedTuple):
    service: str
    ready: frozenset[str]  # pod UIDs, or addresses where an endpoint is no pod


class ApiService(NamedTuple):
    available: bool
    message: str


def parse_service(raw: Json) -> Service:
    meta, spec = raw["metadata"], raw.get("spec") or {}
    external = spec.get("type") == "ExternalName"
    selector = equal_to(spec["selector"]) if spec.get("selector") and not external else NOTHING
    addresses = tuple(address for address in spec.get("clusterIPs") or () if address != "None")
    is_exposed = spec.get("type") in ("LoadBalancer", "NodePort") or bool(spec.get("externalIPs"))
    return Service(
        meta["namespace"],
        meta["name"],
        selector,
        external,
        addresses,
        is_headless=spec.get("clusterIP") == "None",
        is_exposed=is_exposed,
        is_load_balancer=spec.get("type") == "LoadBalancer",
        is_node_local=is_exposed and spec.get("externalTrafficPolicy") == "Local",
        target_ports=tuple(port.get("targetPort") or port.get("port", 0) for port in spec.get("ports") or ()),
    )


def parse_endpoint_slice(raw: Json) -> EndpointSlice:
    ready = frozenset(
        dig(endpoint, "targetRef", "uid") or str(endpoint.get("addresses"))
        for endpoint in raw.get("endpoints") or ()
        if dig(endpoint, "conditions", "ready") is not False
    )
    return EndpointSlice(f"{raw['metadata']['namespace']}/{dig(raw, 'metadata', 'labels', SERVICE_NAME_LABEL)}", ready)


def parse_api_service(raw: Json) -> ApiService:
    available = condition(raw, "Available")
    return ApiService(available.get("status") != "False", available.get("message", ""))
