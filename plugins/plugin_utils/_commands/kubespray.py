# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What kubespray_prepare adds to kubespray's own tasks on a host: it notes the downloads, and tries the settings."""

from __future__ import annotations

import json

from ...module_utils._kubeadm.trial import API_SERVER, CONTROLLER_MANAGER, KUBELET, PROXY, SCHEDULER, UNTRIED
from ...module_utils._model.annotations import short_digest
from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json, dig
from ...module_utils._model.text import counted, listed
from ...module_utils._operations import kubeadm_node
from .._ansible.scope import Scope
from .._kubespray.components import enabled_downloads, is_true
from .._kubespray.files import find_kubespray
from .._kubespray.settings import settings_of
from .._play import Play, Store
from .._roll.state import Run
from .trial import tell_of_host, trial_findings

_CHOOSE_IMAGES = ("kube_version", "kube_image_repo", "container_manager", "download_container")
_PLACES = {
    KUBELET: "kubelet_custom_flags, kubelet_config_extra_args, kubelet_feature_gates or kube_feature_gates",
    API_SERVER: "kube_kubeadm_apiserver_extra_args, kube_feature_gates or a variable that starts with kube_apiserver",
    CONTROLLER_MANAGER: "kube_kubeadm_controller_extra_args, kube_controller_feature_gates or kube_feature_gates",
    SCHEDULER: "kube_kubeadm_scheduler_extra_args, kube_feature_gates or a variable that starts with kube_scheduler",
    PROXY: "kube_feature_gates or a variable that starts with kube_proxy",
}


def list_downloads(play: Play) -> Json:
    """Returns the files that the host downloads, and the name of one more that stands for all these downloads."""
    scope = Scope(play.unrendered(play.host))
    try:
        groups, enabled = set(scope.render(scope.raw["group_names"])), enabled_downloads(scope).values()
        own = [scope.render(item) for item in enabled if groups.intersection(scope.render(item.get("groups", [])))]
    except (KeyError, UserError):
        return {"files": []}
    # Images that came from the controller could not be pulled again if the kubelet had removed them since.
    if any(is_true(scope.value(name)) for name in ("skip_downloads", "download_run_once", "download_always_pull")):
        return {"files": []}
    digest = short_digest(json.dumps([own, *map(scope.value, _CHOOSE_IMAGES)], sort_keys=True, default=str))
    marker = f"{scope.value('local_release_dir')}/.safeupgrade-downloaded-{digest}"
    return {"files": [marker, *(str(item["dest"]) for item in own if item.get("dest"))]}


def tell_prepared(play: Play) -> Json:
    if missing := [host for host in play.hosts if host not in play.batch]:
        play.show(f"The preparation has failed on {listed(missing)}. The other hosts are prepared.")
    elif not play.is_check:
        hosts = counted(len(play.hosts), "host")
        play.show(f"Prepared {hosts}, and restarted nothing. To upgrade, run safeupgrade.k8s.kubespray_upgrade.")
    return {}


def try_kubesprays_settings(play: Play, store: Store[Run]) -> Json:
    variables, scope = play.variables(play.host), Scope(play.unrendered(play.host))
    kubespray, node = find_kubespray(variables.text("kubespray_dir")), variables.text("safeupgrade_node")
    version, programs = f"v{variables.text('kube_version').removeprefix('v')}", variables.text("bin_dir")
    is_server = play.host in play.groups.get("kube_control_plane", ())
    try:
        settings = settings_of(kubespray, scope.raw, version, is_server=is_server)
    except UserError as error:
        complaints = [["the new programs", UNTRIED, str(error)]]
    else:
        kubelets = [str(scope.render(dig(scope.raw, "downloads", "kubelet", "dest"))), f"{programs}/kubelet"]
        options = {
            "settings": json.dumps(settings),
            "kubelets": kubelets,
            "ctr": f"{programs}/ctr",
            "directory": programs,
        }
        result = play.call(kubeadm_node.OPERATION, {"part": "try_programs", "version": version, **options})
        if result.get("failed"):
            raise UserError(result["msg"])
        complaints = result["complaints"]
    return tell_of_host(play, store, node, trial_findings(node, complaints, _PLACES))
