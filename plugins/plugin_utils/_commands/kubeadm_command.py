# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Decides which node runs kubeadm upgrade apply, both for the checks before the drain and for the upgrade itself."""

import re

from ...module_utils._model.raw import Json, dig
from .._play import Play
from .._variables import Variables


def leads_upgrade(variables: Variables, *, is_next: bool) -> bool:
    """Returns whether the node upgrades the cluster's configuration, which the others then follow.

    `is_next` says that no other node of the control plane will be upgraded before this one.
    """
    servers = variables.items("safeupgrade_control_plane_nodes")
    if variables.text("safeupgrade_node") not in servers:
        return False
    if len(servers) == 1:  # This also finishes an apply that was interrupted.
        return True
    configuration = str(dig(variables.value("__kubeadm_upgrade_config"), "stdout") or "")
    configured = re.search(r"""(?m)^kubernetesVersion: *["']?([^\s"']+)""", configuration)
    return is_next and configured is not None and configured[1] != variables.text("kubeadm_upgrade_version")


def choose_kubeadm_command(play: Play) -> Json:
    return {"command": "apply" if leads_upgrade(play.variables(play.host), is_next=True) else "node"}
