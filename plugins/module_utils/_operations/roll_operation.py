# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The parts of a roll that talk to the cluster. The action roll_step decides which comes next."""

from __future__ import annotations

from .._drain import node_writes
from .._kube.api import Api
from .._kube.reader import parallel_map, read_nodes
from .._model.raw import Json
from .operation import CONNECTION, TAKE_OVER, Call, Operation, api_of
from .roll.bring_back import bring_back, forget_records, verify
from .roll.survey import survey
from .roll.take_out import take_out


def _finish(call: Call, api: Api, request: Json) -> Json:
    """Lets go of the nodes that the run stopped at, and removes the marks of a roll that is complete."""
    if call.check_mode:
        return {"changed": False}
    parallel_map(lambda name: node_writes.release_hold(api, name, request["holder"]), request["release"])
    if request["is_healthy"]:
        forget_records(call, api)
    nodes = read_nodes(api, request["unmark"]).nodes if request["unmark"] else {}
    marked = [name for name in request["unmark"] if name in nodes and nodes[name].finished]
    parallel_map(lambda name: node_writes.set_finished(api, name, None), marked)
    return {"changed": bool(marked or request["release"])}


_PARTS = {"take_out": take_out, "verify": verify, "bring_back": bring_back, "finish": _finish}


def run(call: Call) -> Json:
    if call.params["part"] == "survey":
        return survey(call)
    with call.controller.shielded(), api_of(call) as api:
        return _PARTS[call.params["part"]](call, api, call.params["request"])


OPERATION = Operation(
    {
        **CONNECTION,
        **TAKE_OVER,
        "part": {"type": "str", "choices": ["survey", *_PARTS], "required": True},
        "request": {"type": "dict"},
        "snapshot": {"type": "path"},
        "backup_dir": {"type": "str"},
    },
    run,
)
