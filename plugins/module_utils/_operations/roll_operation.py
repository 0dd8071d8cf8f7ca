# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The parts of a roll that talk to the cluster. The action roll_step decides which comes next."""

from __future__ import annotations

from .._model.raw import Json
from .operation import CONNECTION, TAKE_OVER, Call, Operation, api_of
from .roll import marks, removal
from .roll.bring_back import bring_back, verify
from .roll.service_proxy import service_proxy
from .roll.survey import survey
from .roll.take_out import take_out

_PARTS = {
    part.__name__: part
    for part in (
        take_out,
        verify,
        bring_back,
        marks.finish,
        marks.request_pause,
        marks.read_pause,
        marks.keep_alerts,
        removal.drain,
        removal.delete_node,
        service_proxy,
    )
}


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
