# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads the objects that gates concern, and has the controller evaluate their expressions."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import quote

from .._kube.api import Api
from .._kube.errors import ApiError
from .._model.cluster import Cluster
from .._model.controller import AnsibleController
from .._model.errors import UserError, did_you_mean
from .._model.gate import Gate, GatedObject, GateReading, parse_gates
from .._model.raw import Json, dig
from .._model.selector import parse_selector
from .operation import Call


def checked_gates(controller: AnsibleController, items: Sequence[object] | None, option: str) -> list[Gate]:
    """Parses the gates. A bad expression fails now, whether or not any object matches."""
    gates = parse_gates(items, option)
    for gate in gates if items else ():
        _match(controller, gate, gate.require, [{}])
    return gates


def read_gates(call: Call, api: Api | None, cluster: Cluster, gates: Sequence[Gate]) -> list[GateReading]:
    """Reads the objects of each gate.

    Every custom resource has an APIService, so a built-in gate costs no request where its kind is absent.
    """
    readings = []
    for gate in gates:
        if api and gate.is_built_in and gate.api_service not in cluster.api_services:
            continue
        objects = _live_objects(api, gate) if api else _saved_objects(cluster, gate)
        if isinstance(objects, str):
            readings.append(GateReading(gate, error=objects))
        else:
            readings.append(GateReading(gate, _evaluated(call, gate, objects)))
    return readings


def _live_objects(api: Api, gate: Gate) -> list[Json] | str:
    root = f"/{'apis' if '/' in gate.api_version else 'api'}/{quote(gate.api_version)}"
    served = dig(api.find(root), "resources") or ()
    resources = {item["kind"]: item for item in served if "/" not in item["name"]}
    if gate.kind not in resources:
        if gate.is_built_in:
            return []
        hint = did_you_mean(gate.kind, resources)
        raise UserError(f"The gate {gate.name} is for a {gate.kind} of {gate.api_version}, which is not served.{hint}")
    resource = resources[gate.kind]
    if gate.namespace and not resource["namespaced"]:
        raise UserError(f"The gate {gate.name} has a namespace, but a {gate.kind} is in none.")
    place = f"/namespaces/{quote(gate.namespace, safe='')}" if gate.namespace else ""
    try:
        return api.items(f"{root}{place}/{resource['name']}", {"labelSelector": gate.selector})
    except ApiError as error:
        if error.code == 403 and gate.is_built_in:
            return f"{resource['name']} of {gate.api_version} may not be listed"
        raise


def _saved_objects(cluster: Cluster, gate: Gate) -> list[Json] | str:
    objects = [raw for raw in cluster.other_objects.get(gate.kind, ()) if raw.get("apiVersion") == gate.api_version]
    if not objects and not gate.is_built_in:
        return f"it needs the {gate.kind} objects of a live cluster"
    objects = [raw for raw in objects if gate.namespace in ("", raw["metadata"].get("namespace"))]
    if not gate.selector:
        return objects
    selector = parse_selector(gate.selector, "gates")
    return [raw for raw in objects if selector.matches(raw["metadata"].get("labels") or {})]


def _evaluated(call: Call, gate: Gate, objects: Sequence[Json]) -> list[GatedObject]:
    """Returns each object with the requirements that it fails.

    Only `true` passes, as to JMESPath the text "False" would be true, too.
    """
    objects = [raw for raw in objects if not raw["metadata"].get("deletionTimestamp")]
    strict = {f"({expression}) == `true`": expression for expression in gate.require}
    matches = _match(call.controller, gate, list(strict), objects) if objects else []
    return [
        GatedObject(raw, [expression for text, expression in strict.items() if text not in holding])
        for raw, holding in zip(objects, matches)
    ]


def _match(
    controller: AnsibleController, gate: Gate, expressions: Sequence[str], objects: Sequence[Json]
) -> list[list[str]]:
    return controller.match(expressions, objects, f"The gate {gate.name}: require")
