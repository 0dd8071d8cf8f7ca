# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The module upgrade_plan."""

from __future__ import annotations

from dataclasses import replace

from .._model.duration import parse_duration
from .._model.errors import UserError
from .._model.policy import parse_policy
from .._model.raw import Json
from .._model.version import parse_version
from .._plan.plan import Goal, Resumption
from .._plan.pools import parse_pools
from .cluster_health_check import health_request
from .operation import (
    CONNECTION,
    ETCD,
    GATES,
    NODES,
    PERMANENT,
    POLICY,
    READ_ONLY,
    TAKE_OVER,
    Call,
    Operation,
    node_names,
)
from .plan import make_plan
from .plan_request import PlanRequest, WaveRules


def _request(call: Call) -> PlanRequest:
    params, policy = call.params, parse_policy(call.params)
    if params["permanent"] and not params["node"]:
        raise UserError("permanent: name the nodes that will not return, with node.")
    if not all(isinstance(batch, list) and batch for batch in params["batches"] or ()):
        raise UserError("batches: give a list of node names for each batch.")
    within = parse_duration(params["resume_within"], "resume_within") if params["resume_within"] else None
    return PlanRequest(
        policy,
        replace(health_request(call, policy), timeout=policy.timeout or 0, accepts_harm=params["rolls_back"]),
        nodes=node_names(params) if params["node"] else [],
        goal=Goal(
            version=parse_version(params["kube_version"], "kube_version", may_be_minor=True),
            settings=params["kubelet_config"] or {},
            resumption=Resumption(params["roll"] or "", params["roll_digest"] or "", within=within),
            skips_matching=params["skip_matching"],
            is_least=params["skip_newer"],
        ),
        waves=WaveRules(
            widths=params["max_parallel"].split(","),
            pools=parse_pools(params["pools"], "pools", "nodes"),
            by_zone=params["by_zone"],
            canary_soak=parse_duration(params["canary_soak"], "canary_soak"),
            wave_soak=parse_duration(params["wave_soak"], "wave_soak"),
        ),
        batches=(params["batches"] or []) if params["each_alone"] else None,
        etcd_version=params["etcd_version"] or "",
        add_ons=params["add_ons"] or (),
        networks={role: params[f"{role}_cidr"] or () for role in ("pod", "service")},
        reserved_networks=params["reserved_networks"] or (),
        skips_blocked=params["skip_blocked"],
        asks_admission=params["ask_admission"],
        inventory_names=params["inventory_names"] or {},
        lists_moves=params["list_moves"],
        report=params["report"] or "",
        apply_command=params["apply_command"],
    )


def run(call: Call) -> Json:
    result = make_plan(call, _request(call)).as_result(call.params["fail_on"])
    return {**result, "diff": {"prepared": result["text"]}} if call.diff_mode else result


OPERATION = Operation(
    {
        **CONNECTION,
        **READ_ONLY,
        **POLICY,
        **PERMANENT,
        **ETCD,
        **GATES,
        "add_ons": {"type": "list", "elements": "raw"},
        **TAKE_OVER,
        "node": NODES,
        "expected_nodes": NODES,
        "resume_within": {"type": "str"},
        "skip_matching": {"type": "bool", "default": True},
        "kube_version": {"type": "str"},
        "etcd_version": {"type": "str"},
        "kubelet_config": {"type": "dict"},
        "max_parallel": {"type": "str", "default": "20%"},
        "pools": {"type": "list", "elements": "raw"},
        "by_zone": {"type": "bool", "default": True},
        "canary_soak": {"type": "str", "default": "60s"},
        "wave_soak": {"type": "str", "default": "0"},
        "rolls_back": {"type": "bool", "default": False},
        "skip_blocked": {"type": "bool", "default": False},
        "ask_admission": {"type": "bool", "default": False},
        "list_moves": {"type": "bool", "default": False},
        "timeout": {"type": "str", "default": "360s"},
        "skip_newer": {"type": "bool", "default": False},
        "batches": {"type": "list", "elements": "raw"},
        "each_alone": {"type": "bool", "default": False},
        **{name: {"type": "list", "elements": "str"} for name in ("pod_cidr", "service_cidr", "reserved_networks")},
        "inventory_names": {"type": "dict"},
        **{name: {"type": "str"} for name in ("report", "roll", "roll_digest", "apply_command")},
    },
    run,
)
