# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Runs an operation, and turns what the user can fix into a result."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.errors import UnsupportedError

from .._model.controller import AnsibleController
from .._model.errors import UserError
from .._model.finding import BLOCKER, Finding
from .._model.raw import Json, dig
from .._model.text import masked, one_line
from .._operations.operation import CONNECTION, Call, Operation

_SECRET_FIELDS = re.compile(r"token|password|secret|key-data|^value$")


def with_environment(params: Mapping[str, Any]) -> Json:
    """Fills connection options from the K8S_AUTH_* variables that kubernetes.core reads."""
    filled = dict(params)
    for name, spec in CONNECTION.items():
        values = (os.environ.get(f"K8S_AUTH_{spelling.upper()}") for spelling in (name, *spec.get("aliases", ())))
        value = next(filter(None, values), None)
        if filled.get(name) in (None, ""):
            filled[name] = None
            if value and spec["type"] == "bool":
                filled[name] = value.lower() not in ("0", "false", "no", "off")
            elif value and spec["type"] != "dict":
                filled[name] = value.split(",") if spec["type"] == "list" else value
    headers = {
        name: os.environ.get(f"K8S_AUTH_PROXY_HEADERS_{name.upper()}")
        for name in CONNECTION["proxy_headers"]["options"]
    }
    filled["proxy_headers"] = filled["proxy_headers"] or {name: value for name, value in headers.items() if value}
    return filled


def secrets_in(params: Mapping[str, Any]) -> set[str]:
    found = {params.get("api_key"), params.get("password")}
    found |= {dig(params.get("proxy_headers"), name) for name in ("proxy_basic_auth", "basic_auth")}
    found |= {*re.findall(r"//[^/:]*:([^/]+)@", f"{params.get('proxy')} {params.get('host')}")}
    kubeconfig = params.get("kubeconfig")
    pending = [("token" if isinstance(kubeconfig, str) and _is_content(kubeconfig) else "", kubeconfig)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(name, item) for item in value]
        elif _SECRET_FIELDS.search(str(name)) and len(str(value)) > 7:
            found.add(value)
    return {str(secret) for secret in found if secret}


def _is_content(text: str) -> bool:
    return "\n" in text.strip() or text.lstrip().startswith("{")


def failure(message: str, secrets: set[str]) -> Json:
    message = masked(message, secrets)
    finding = Finding("error", BLOCKER, "", "", "", message)
    return {"failed": True, "changed": False, "safe": False, "findings": [finding.as_dict()], "msg": one_line(message)}


def perform(
    operation: Operation, params: Mapping[str, Any], check_mode: bool, diff_mode: bool, controller: AnsibleController
) -> Json:
    if "kubeconfig" in operation.options:
        params = with_environment(params)
    kubeconfig = params.get("kubeconfig")
    call = Call(params, check_mode, diff_mode, controller, {})
    try:
        if not isinstance(kubeconfig, (str, dict, type(None))) or (
            isinstance(kubeconfig, str) and _is_content(kubeconfig)
        ):
            raise UserError("kubeconfig: give a path, or the contents as a mapping (pass text through from_yaml).")
        result = operation.run(call)
    except UserError as error:
        result = failure(str(error), secrets_in(params))
    return {**result, "cluster": call.source} if call.source else result


def validated(operation: Operation, arguments: Json) -> Json:
    """Validates the arguments, and returns them with the defaults filled in."""
    checked = ArgumentSpecValidator(operation.options).validate(arguments)
    if checked.error_messages:
        error = checked.errors[0]
        raise UserError(f"Unsupported parameters: {error.msg}" if isinstance(error, UnsupportedError) else error.msg)
    params: Json = checked.validated_parameters
    return params
