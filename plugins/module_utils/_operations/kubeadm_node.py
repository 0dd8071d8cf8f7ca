# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The parts of a kubeadm upgrade that run on a node before its drain."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from .._kubeadm import configuration
from .._kubeadm.installation import installation, unpack
from .._kubeadm.trial import try_programs
from .._model.errors import UserError
from .._model.raw import Json
from .._model.version import Version, parse_version
from .._plan.breakage import LEAST_FREE_BYTES
from .operation import Call, Operation, Params


def _installation(params: Params, version: Version, directory: Path) -> Json:
    existing = next(path for path in (directory, *directory.parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if free < LEAST_FREE_BYTES:
        raise UserError(f"{existing} has {free >> 20} MiB free, and an upgrade needs 1 GiB.")
    return installation(version, params["repository_file"] or "")


def _unpack(_: Params, version: Version, directory: Path) -> Json:
    unpack(directory, version)
    return {}


def _pull_images(_: Params, version: Version, directory: Path) -> Json:
    configuration.pull_images(directory, version)
    return {}


def _configuration(params: Params, _version: Version, directory: Path) -> Json:
    """Returns the node's configuration, both as it is on disk and as kubeadm would write it.

    The result holds whole manifests, so only the controller's step asks for it.
    """
    regenerated, error = {}, ""
    try:
        regenerated = configuration.regenerated_files(directory, params["patches"] or "", upgrades_etcd=params["etcd"])
    except UserError as cause:
        error = str(cause)
    return {
        "regenerated": regenerated,
        "on_disk": {path: configuration.text_of(Path(path)) for path in regenerated},
        "error": error,
        "has_started": (directory / "started").exists(),
        "kubelet_arguments": configuration.kubelet_arguments(),
        "kubeadms_arguments": configuration.text_of(configuration.KUBELET_FLAGS),
        "proxy": _proxy_configuration(directory) if (configuration.MANIFESTS / "kube-apiserver.yaml").exists() else "",
        "uses_cgroup_v1": configuration.uses_cgroup_v1(),
    }


def _proxy_configuration(directory: Path) -> str:
    try:
        return configuration.config_map(directory, "kube-proxy", "config.conf")
    except UserError:  # The network plugin may have taken its place.
        return ""


def _try_programs(params: Params, version: Version, directory: Path) -> Json:
    return {
        "complaints": try_programs(json.loads(params["settings"]), version, params["kubelets"], params["ctr"]),
        "preflight": configuration.preflight_refusal(directory / "kubeadm", params["preflights"] or ()),
    }


_READING = {"installation": _installation, "configuration": _configuration, "try_programs": _try_programs}
_CHANGING = {"unpack": _unpack, "pull_images": _pull_images}


def run(call: Call) -> Json:
    part, version = call.params["part"], parse_version(call.params["version"], "kube_version")
    if version is None or version.is_channel:
        raise UserError("kubeadm_upgrade needs kube_version, such as 1.34.3.")
    if part in _CHANGING and call.check_mode:
        return {"changed": True}
    result = {**_READING, **_CHANGING}[part](call.params, version, Path(call.params["directory"]))
    return {"changed": part in _CHANGING, **result}


OPERATION = Operation(
    {
        "part": {"type": "str", "choices": [*_READING, *_CHANGING], "required": True},
        "version": {"type": "str", "required": True},
        "directory": {"type": "str", "required": True},
        "repository_file": {"type": "str"},
        "patches": {"type": "str"},
        "etcd": {"type": "bool", "default": True},
        "settings": {"type": "str", "no_log": True},
        "kubelets": {"type": "list", "elements": "str"},
        "ctr": {"type": "str", "default": "ctr"},
        "preflights": {"type": "list", "elements": "raw"},
    },
    run,
)
