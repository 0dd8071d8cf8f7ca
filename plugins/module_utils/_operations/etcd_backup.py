# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The parts of a backup of etcd, and of its restore, that run on a host of the control plane."""

from __future__ import annotations

from pathlib import Path

from .._backup import restore
from .._backup.control_plane import back_up, backups_in
from .._model.errors import UserError
from .._model.raw import Json
from .operation import Call, Operation, Params


def _member() -> restore.Member:
    member = restore.own_member()
    if member is None:
        raise UserError("This host has no member of etcd.")
    return member


def _save(params: Params) -> Json:
    directory = Path(params["directory"], params["name"])
    return {"changed": back_up(directory, params["roll"], params["versions"] or "", with_etcd=params["etcd"])}


def _inspect(params: Params) -> Json:
    backups = [backup._asdict() for backup in backups_in(Path(params["directory"])) if backup.size]
    return {"changed": False, "directory": params["directory"], "backups": backups, **restore.inspect()}


def _make_room(params: Params) -> Json:
    return {"path": str(restore.make_room(_member(), params["size"]))}


def _unpack(params: Params) -> Json:
    restore.unpack(_member(), params["flags"], params["bin_dir"] or "")
    return {}


def _stop(_: Params) -> Json:
    restore.stop(restore.own_member())
    return {}


def _replace_data(params: Params) -> Json:
    return {"kept": restore.replace_data(_member(), params["name"])}


def _start_etcd(_: Params) -> Json:
    restore.start_etcd(_member())
    return {}


def _start_servers(_: Params) -> Json:
    restore.start_servers()
    return {}


_FUNCTIONS = (_save, _inspect, _make_room, _unpack, _stop, _replace_data, _start_etcd, _start_servers)
_PARTS = {function.__name__.lstrip("_"): function for function in _FUNCTIONS}


def run(call: Call) -> Json:
    part = call.params["part"]
    if call.check_mode and part != "inspect":
        return {"changed": True}
    try:
        return {"changed": True, **_PARTS[part](call.params)}
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}.") from None


OPERATION = Operation(
    {
        "part": {"type": "str", "choices": list(_PARTS), "required": True},
        **{name: {"type": "str"} for name in ("directory", "name", "roll", "versions", "bin_dir")},
        "etcd": {"type": "bool", "default": True},
        "size": {"type": "int"},
        "flags": {"type": "list", "elements": "str"},
    },
    run,
)
