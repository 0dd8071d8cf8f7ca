# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The API server is ready, and so is what extends it."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.control_plane import api_server_nodes
from ..._model.finding import BLOCKER, Finding
from ..._model.observations import Readiness
from ..._model.text import listed
from ..context import ClusterContext
from ..issue import HealthIssue, about_cluster


def api_not_ready(message: str) -> Finding:
    return about_cluster("kube-apiserver", "api_not_ready", message, "Check the logs of the API server and of etcd.")


def readiness_issues(readiness: Readiness | None) -> Iterator[HealthIssue]:
    if readiness and readiness.failing:
        yield HealthIssue(api_not_ready(f"The API server fails /readyz: {listed(readiness.failing)}."))


def api_server_ready(context: ClusterContext) -> Iterator[HealthIssue]:
    return readiness_issues(context.readiness)


def an_api_server_stays(context: ClusterContext) -> Iterator[HealthIssue]:
    """Where the datastore is elsewhere, its quorum does not keep a roll from taking every API server at once."""
    if not context.is_roll:
        return
    servers = api_server_nodes(context.cluster)
    staying = [name for name in servers if name not in context.leaving]
    if len(servers) < 2 or staying == servers or set(servers) <= set(context.members):
        return
    nodes = (context.cluster.nodes[name] for name in staying)
    if not any(node.ready and not context.ownership.is_out(node) for node in nodes):
        message = f"Without {listed(context.leaving)}, no API server would be left in service."
        remedy = "Take the control-plane nodes one at a time, with serial: 1."
        yield HealthIssue(about_cluster("kube-apiserver", "api_not_ready", message, remedy))


def api_services_available(context: ClusterContext) -> Iterator[HealthIssue]:
    for name, service in context.cluster.api_services.items():
        if not service.available:
            message = f"The APIService {name} is unavailable: {service.message}."
            remedy = "Fix the pods behind it, or delete it: it stalls discovery and the deletion of namespaces."
            finding = Finding("apiservice_unavailable", BLOCKER, "APIService", "", name, message, remedy)
            yield HealthIssue(finding, f"api {name}")


def webhooks_available(context: ClusterContext) -> Iterator[HealthIssue]:
    cluster = context.cluster
    if "EndpointSlice" in cluster.unread:
        return
    for webhook in cluster.webhooks:
        backend = cluster.services.get(webhook.service)
        in_cluster = webhook.service and not (backend and backend.external)
        if webhook.fails_closed and in_cluster and not cluster.endpoints.get(webhook.service):
            message = f"The webhook {webhook.name} fails closed, and its Service {webhook.service} has no endpoint."
            remedy = "Fix its pods: until then the requests that it intercepts are refused."
            finding = Finding("webhook_unavailable", BLOCKER, "Webhook", "", webhook.name, message, remedy)
            yield HealthIssue(finding, f"webhook {webhook.name}")
