# SPDX-License-Identifier: GPL-3.0-or-later
"""One step of the collection's playbooks and task files that is no step of a roll."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible.ending import RUN
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible.play import PlayAction
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._commands import (
    cluster,
    etcd,
    image_archives,
    kubeadm,
    kubeadm_command,
    kubespray,
    restore,
)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._play import Play

_STEPS: dict[str, Callable[[Play], Json]] = {
    "pause": cluster.pause,
    "status": cluster.status,
    "recover": cluster.recover,
    "check_versions": cluster.check_versions,
    "check_kubeadm_node": partial(kubeadm.check_kubeadm_node, store=RUN),
    "list_downloads": kubespray.list_downloads,
    "tell_prepared": kubespray.tell_prepared,
    "try_kubesprays_settings": partial(kubespray.try_kubesprays_settings, store=RUN),
    "choose_kubeadm_command": kubeadm_command.choose_kubeadm_command,
    "choose_image_archives": image_archives.choose_image_archives,
    "drain_for_runtime": cluster.drain_for_runtime,
    "back_up_etcd": partial(etcd.back_up_etcd, store=RUN),
    "admit_etcd_member": partial(etcd.admit_etcd_member, store=RUN),
    "plan_restore": restore.plan_restore,
}


class ActionModule(PlayAction):
    OPTIONS: ClassVar[Json] = {"step": {"type": "str", "choices": list(_STEPS), "required": True}}

    def step(self, play: Play, arguments: Json) -> Json:
        try:
            return _STEPS[arguments["step"]](play)
        except UserError as error:
            return {"failed": True, "msg": str(error)}
