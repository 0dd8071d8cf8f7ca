# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The module safe_drain."""

from __future__ import annotations

from dataclasses import replace

from .._model.duration import parse_duration
from .._model.policy import parse_policy
from .._model.raw import Json
from . import cordoning
from .drain import Drainer, deadline_of
from .drain_plan import DrainRequest
from .operation import CONNECTION, NODES, PERMANENT, POLICY, TAKE_OVER, Call, Operation, api_of, node_names

DEFAULT_TIMEOUT = "10m"


def run(call: Call) -> Json:
    nodes, policy = node_names(call.params), parse_policy(call.params)
    if policy.timeout is None:
        policy = replace(policy, timeout=parse_duration(DEFAULT_TIMEOUT, "timeout"), gives_time=True)
    deadline = deadline_of(policy)
    with call.controller.shielded(), api_of(call) as api:
        if call.params["state"] == "cordoned":
            return cordoning.cordon(call, api, nodes, policy, deadline)
        if call.params["state"] == "uncordoned":
            return cordoning.uncordon(call, api, nodes, policy, deadline)
        avoid, skips_blocked = call.params["avoid_nodes"] or (), call.params["skip_blocked"]
        request = DrainRequest(nodes, policy, call.params["backup_dir"], avoid, skips_blocked=skips_blocked)
        return Drainer(call, api, request).drain().as_result()


OPERATION = Operation(
    {
        **CONNECTION,
        **POLICY,
        **PERMANENT,
        **TAKE_OVER,
        "node": {**NODES, "required": True},
        "state": {"type": "str", "choices": ["drained", "cordoned", "uncordoned"], "default": "drained"},
        "timeout": {"type": "str"},
        "grace_period": {"type": "str"},
        "wait_for_jobs": {"type": "str"},
        "backup_dir": {"type": "str", "default": "~/.ansible/safeupgrade/pods"},
        "uncordon_on_failure": {"type": "bool", "default": True},
        "avoid_nodes": NODES,
        "skip_blocked": {"type": "bool", "default": False},
    },
    run,
)
