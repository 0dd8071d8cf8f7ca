# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The work on a node: where its task file is, what it needs, and the digest that its finished marks carry."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from ...module_utils._model.annotations import short_digest
from ...module_utils._model.errors import UserError
from .._inventories import VERSION_VARIABLES
from .._play import Play
from .._variables import COLLECTION, Variables, version_to_install

RESTORABLE = ("kubeadm_upgrade", "k3s_upgrade", "rke2_upgrade")
_PATCH = "patch_and_reboot"
SHIPPED = (*RESTORABLE, "microk8s_upgrade", _PATCH)


@dataclass(frozen=True)
class Work:
    version: str = ""
    digest: str = ""
    task_file: str = ""
    preparation: str = ""  # a shipped file's tasks for before the first drain
    inspection: str = ""  # and those that find out whether a node needs the work at all
    can_be_undone: bool = False  # by roll_back, with no file of the user's
    inputs: dict[str, str] = field(default_factory=dict)  # by node, a digest of what kubespray reads for it


def work_of_task_file(play: Play, variables: Variables) -> Work:
    name, version = variables.text("safeupgrade_tasks"), version_to_install(variables)
    own = os.path.realpath(os.path.expanduser(name))
    if os.path.isfile(own):
        text = play.read_task_file(own).text
        mentioned = tuple(variable for variable in VERSION_VARIABLES if variable in text)
        return Work(version or distributions_version(variables, mentioned), short_digest(text), own)
    if name not in SHIPPED:
        raise UserError(
            f"To apply, safeupgrade_tasks must name a task file, or one of {', '.join(SHIPPED)}. "
            f"But it is '{name}', and there is no file {own}."
        )
    tasks = COLLECTION / "playbooks/tasks"
    task_file, preparation = f"{tasks}/{name}.yml", f"{tasks}/{name.removesuffix('_upgrade')}/prepare.yml"
    if name == _PATCH:  # A version in the inventory says nothing of which nodes need patches.
        inspection = preparation if variables.flag("patch_and_reboot_only_if_needed") else ""
        return Work("" if version == variables.text("kube_version") else version, "", task_file, inspection=inspection)
    if version := version or distributions_version(variables):
        return Work(version, "", task_file, preparation, can_be_undone=name in RESTORABLE)
    raise UserError(f"{name} needs kube_version, or the distribution's own variable for the version that you want.")


def work_of_play(variables: Variables, source: str = "") -> Work:
    """Returns the work that a play does. Another version, or other tags, make it other work."""
    tags = [sorted(variables.items(name)) for name in ("ansible_run_tags", "ansible_skip_tags")]
    return Work(version_to_install(variables), short_digest(f"{source} {version_to_install(variables)} {tags}"))


def distributions_version(variables: Variables, names: tuple[str, ...] = VERSION_VARIABLES) -> str:
    return next(filter(None, map(variables.text, names)), "")
