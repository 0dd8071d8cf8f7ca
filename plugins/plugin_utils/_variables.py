# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""One host's variables. The roles' argument specs name them all, and hold their defaults."""

from __future__ import annotations

import getpass
import os
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ansible.module_utils.common.yaml import yaml_load
from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._model.duration import parse_duration
from ..module_utils._model.errors import UserError
from ..module_utils._model.raw import Json
from ._inventories import KUBESPRAY_NODES

COLLECTION = Path(__file__).parents[2]
PREFIX = "safeupgrade_"
SPECS: dict[str, Json] = {
    name: spec
    for path in COLLECTION.glob("roles/*/meta/argument_specs.yml")
    for name, spec in yaml_load(path.read_bytes())["argument_specs"]["main"]["options"].items()
}
# What the roles give to hooks and task files.
FACTS = (
    *("node_role", "wave", "wave_count", "wave_nodes", "control_plane_nodes", "wanted_version", "kubectl_argv"),
    *("outcome", "cause", "summary", "plan"),
)
_NEAR_MISS = 0.75
_ROLE_TAGS = {"preflight", "pre-upgrade", "post-upgrade"}
_KUBELET_TAGS = {"node", "kubelet"}
_CONTROL_PLANE_TAGS = {"control-plane", "master"}


class Variables:
    def __init__(self, look_up: Callable[[str], Any], names: Collection[str] = ()) -> None:
        """`look_up` gives a variable's value, or None where it is not defined."""
        self._look_up, self.names = look_up, names
        self.read: Json = {}  # the values that have been asked for

    def value(self, name: str, default: Any = None) -> Any:
        if name not in self.read:
            self.read[name] = self._look_up(name)
        found, spec = self.read[name], SPECS.get(name, {})
        if found is None:
            return spec.get("default", default)
        if found not in spec.get("choices", [found]):
            raise UserError(f"{name}: {found!r} is not one of {', '.join(spec['choices'])}.")
        return found

    def is_set(self, name: str) -> bool:
        return self.value(name) not in (None, "", SPECS.get(name, {}).get("default"))

    def text(self, name: str, default: str = "") -> str:
        return str(self.value(name, default)).strip()

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.value(name, default)
        try:
            return value != "" and bool(boolean(value))
        except TypeError:
            raise UserError(f"{name}: {value!r} is neither true nor false.") from None

    def number(self, name: str, default: float = 0) -> float:
        try:
            return float(self.value(name, default))
        except (TypeError, ValueError):
            raise UserError(f"{name}: {self.value(name)!r} is not a number.") from None

    def duration(self, name: str, default: str = "") -> float:
        return parse_duration(self.text(name, default) or 0, name)

    def mapping(self, name: str) -> Json:
        value = self.value(name) or {}
        if not isinstance(value, dict):
            raise UserError(f"{name} must be a mapping.")
        return value

    def items(self, name: str) -> list[Any]:
        """Returns a list. One value stands for a list of one."""
        value = self.value(name) or []
        return value if isinstance(value, list) else [value]


def refuse_misspelt(names: Iterable[str]) -> None:
    """Raises for a name that is nearly one of our variables.

    A name that only extends a real one, such as safeupgrade_prometheus_url, is taken for the user's own.
    """
    known = [*(name.removeprefix(PREFIX) for name in SPECS if name.startswith(PREFIX)), *FACTS]
    for name in sorted(names):
        prefix, _, rest = name.replace("safe_upgrade_", PREFIX, 1).partition("_")
        is_near = name.startswith("s") and get_close_matches(f"{prefix}_", [PREFIX], cutoff=0.9)
        if not is_near or (name.startswith(PREFIX) and rest in known):
            continue
        nearest = get_close_matches(rest, known, n=1, cutoff=_NEAR_MISS)
        if nearest and not rest.startswith(f"{nearest[0]}_"):
            raise UserError(f"{name} is not a variable of this collection. Did you mean {PREFIX}{nearest[0]}?")


def operator_of(variables: Variables) -> str:
    try:
        account = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        account = f"user {os.getuid()}"
    return variables.text("safeupgrade_operator") or variables.text("awx_user_name") or account


def version_to_install(variables: Variables) -> str:
    """Returns the wanted version, unless this run of kubespray's playbook leaves out the tasks that install it."""
    if isinstance(variables.value("safeupgrade_kube_version"), list):
        raise UserError(
            "kube_version takes one version. For a list, see the playbook safeupgrade.k8s.stepwise_upgrade."
        )
    groups = variables.items("group_names")
    if set(KUBESPRAY_NODES).intersection(groups) and isinstance(variables.value("kube_version"), float):
        raise UserError("kube_version is written as a number. Kubespray needs a full version, such as 1.34.3.")
    tags, skipped_tags = set(variables.items("ansible_run_tags")), set(variables.items("ansible_skip_tags"))
    is_narrowed = bool(tags & _ROLE_TAGS or variables.items("__safeupgrade_drain_tags")) and "all" not in tags
    needed = [_KUBELET_TAGS, _CONTROL_PLANE_TAGS] if "kube_control_plane" in groups else [_KUBELET_TAGS]
    is_left_out = any(some & skipped_tags or (is_narrowed and not some & tags) for some in needed)
    if is_left_out and set(KUBESPRAY_NODES).intersection(groups):
        return ""
    return variables.text("safeupgrade_kube_version")
