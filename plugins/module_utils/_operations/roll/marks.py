# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The marks that concern a whole roll. The rights of a roll reach only nodes, so they stand on the first node."""

from __future__ import annotations

from ..._drain import node_writes
from ..._kube.api import Api
from ..._kube.reader import Reader, parallel_map
from ..._model.annotations import AlertBaseline, Annotation, Finished, PauseRequest
from ..._model.cluster import Cluster
from ..._model.errors import UserError
from ..._model.raw import Json, timestamp
from ..._scheduler.load import load_of
from ..operation import Call
from .bring_back import forget_records


def pause_requests(cluster: Cluster) -> list[list[str]]:
    return [[mark.run, mark.at] for node in cluster.nodes.values() if (mark := node.pause_request)]


def _first_node(cluster: Cluster) -> str:
    if not cluster.nodes:
        raise UserError("The cluster has no nodes.")
    return min(cluster.nodes)


def request_pause(call: Call, api: Api, request: Json) -> Json:
    cluster = Reader(api).read(("Node",))
    if not call.check_mode:
        node_writes.set_mark(api, _first_node(cluster), PauseRequest(request["holder"], timestamp(api.now())))
    return {
        "changed": True,
        "held": sorted(name for name, node in cluster.nodes.items() if node.roll and node.roll.holder),
    }


def read_pause(_call: Call, api: Api, _request: Json) -> Json:
    """From the first node that the API server lists, which is the first by name."""
    cluster = Cluster()
    for raw in api.get("/api/v1/nodes?limit=1")["items"]:
        cluster.put("Node", raw)
    return {"pause_requests": pause_requests(cluster)}


def keep_alerts(call: Call, api: Api, request: Json) -> Json:
    """The alerts that were firing when the roll began, which for a resumed roll is before this run."""
    cluster = Reader(api).read(("Node",))
    for node in cluster.nodes.values():
        if node.alert_baseline and node.alert_baseline.at >= api.now() - request["resume_within"]:
            return {"firing": node.alert_baseline.firing, "is_resumed": True}
    if not call.check_mode:
        node_writes.set_mark(api, _first_node(cluster), AlertBaseline(int(api.now()), request["firing"]))
    return {"firing": request["firing"], "is_resumed": False}


def finish(call: Call, api: Api, request: Json) -> Json:
    """Lets go of the nodes that the run stopped at, and removes the marks that no later run needs."""
    if call.check_mode:
        return {"changed": False}
    parallel_map(lambda name: node_writes.release_hold(api, name, request["holder"]), request["release"])
    if request.get("is_healthy"):
        forget_records(call, api)
    if "unmark" not in request:
        return {"changed": bool(request["release"])}
    cluster, unmark = Reader(api).read(("Node", "Pod") if request["upgraded"] else ("Node",)), set(request["unmark"])
    stale: list[tuple[str, type[Annotation]]] = []
    for name, node in cluster.nodes.items():
        if node.finished and name in unmark:
            stale.append((name, Finished))
        if node.pause_request and unmark:
            stale.append((name, PauseRequest))
        if node.alert_baseline and request["forgets_alerts"]:
            stale.append((name, AlertBaseline))
    parallel_map(lambda mark: node_writes.remove_mark(api, *mark), stale)
    upgraded = (cluster.nodes.get(name) for name in request["upgraded"])
    loads = {node.name: load_of(cluster, [node.name]) for node in upgraded if node and node.is_open}
    return {"changed": bool(stale or request["release"]), "loads": loads, "pause_requests": pause_requests(cluster)}
