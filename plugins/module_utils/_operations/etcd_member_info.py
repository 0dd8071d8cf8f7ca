# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the etcd member on a host says of itself and of the others."""

from __future__ import annotations

import time

from .._kube.etcd import EtcdClient, find_access
from .._model.duration import parse_duration
from .._model.errors import UserError
from .._model.observations import EtcdReport
from .._model.raw import Json
from .operation import Call, Operation

_PAUSE = 0.5


def _ask(call: Call, timeout: float) -> EtcdReport:
    access = find_access(call.params)
    if access is None:
        return EtcdReport(error="no etcd was found on the host")
    client, deadline = EtcdClient(access), time.monotonic() + timeout
    report = client.report()
    if report.asked and not report.healthy and timeout:
        call.controller.say(f"waiting for the etcd member to rejoin: {report.error}")
    while report.asked and not report.healthy and time.monotonic() < deadline:
        time.sleep(_PAUSE)
        call.controller.check()
        report = client.report()
    return report


def run(call: Call) -> Json:
    timeout = parse_duration(call.params["timeout"], "timeout")
    try:
        report = _ask(call, timeout)
    except UserError as error:
        report = EtcdReport(error=str(error))
    return {"changed": False, **report.as_dict()}


OPERATION = Operation(
    {
        "env_file": {"type": "path", "default": "/etc/etcd.env"},
        "endpoint": {"type": "str"},
        "ca_cert": {"type": "path"},
        "client_cert": {"type": "path"},
        "client_key": {"type": "path", "no_log": False},
        "timeout": {"type": "str", "default": "0"},
    },
    run,
)
