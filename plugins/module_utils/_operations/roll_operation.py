# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Answers one request of a roll."""

from __future__ import annotations

from .._model.raw import Json
from .._model.transfer import decode, encode
from .operation import CONNECTION, TAKE_OVER, Call, Operation

# Ansible ships only what is imported.
from .roll import bring_back, canary, check, home, plain, rebalance, take_out  # noqa: F401
from .roll.session import Envelope, Session


def run(call: Call) -> Json:
    envelope: Envelope = decode(call.params["request"])
    with call.controller.shielded(), Session(call, envelope) as session:
        return {"answer": encode((session.answer(), envelope.history))}


OPERATION = Operation(
    {
        **CONNECTION,
        **TAKE_OVER,
        "request": {"type": "str", "required": True, "no_log": True},
        "snapshot": {"type": "path"},
        # The controller lets a delegated host write only where these two say.
        "backup_dir": {"type": "str"},
        "report": {"type": "str"},
    },
    run,
)
