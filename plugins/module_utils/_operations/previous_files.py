# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Keeps the files that an upgrade replaces on a worker, and puts them back."""

from __future__ import annotations

from pathlib import Path

from .._backup import previous
from .._model.errors import UserError
from .._model.raw import Json
from .operation import Call, Operation


def run(call: Call) -> Json:
    params, directory = call.params, Path(call.params["directory"]) / "previous"
    try:
        if params["state"] == "saved":
            files = [params["program"], *(params["files"] or ())]
            services = [*(params["runtime_services"] or ()), params["service"]]
            work = previous.Work(params["version"] or "", params["roll"] or "", params["resumed"])
            return {"changed": call.check_mode or previous.save(directory, files, services, work)}
        manifest, restores = previous.restorable(directory), params["state"] == "restored"
        if restores and not call.check_mode:
            previous.restore(directory, manifest)
    except OSError as error:
        raise UserError(f"{error.filename or directory} cannot be copied: {error.strerror}.") from None
    services = [*manifest.get("runtime", ()), manifest["service"]]
    return {"changed": restores, "version": manifest["version"], "services": services}


OPERATION = Operation(
    {
        "state": {"type": "str", "choices": ["saved", "checked", "restored"], "required": True},
        "directory": {"type": "str", "required": True},
        **{name: {"type": "str"} for name in ("program", "service", "version", "roll")},
        **{name: {"type": "list", "elements": "str"} for name in ("files", "runtime_services")},
        "resumed": {"type": "bool", "default": False},
    },
    run,
)
