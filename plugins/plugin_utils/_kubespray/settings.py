# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Renders kubespray's own templates for a host, to learn the settings that its programs will get."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Any

import yaml

from ...module_utils._kubeadm.trial import KUBELET, PROXY, SCHEDULER
from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json, dig
from .._ansible.scope import Scope, UndefinedError, trusted
from .._commands.trial import control_plane_flags, image_of
from .tree import role_variables

# It stands for what a task of kubespray's would have found by then. Whatever has it is left out of the trial.
_UNKNOWN = "safeupgrade-unknown"
_MOST_UNKNOWN = 30


def settings_of(kubespray: Path, variables: Json, version: str, *, is_server: bool) -> Json:
    """Returns the settings by program, as `try_programs` takes them."""
    node = _Role(kubespray / "roles/kubernetes/node", variables)
    lines = re.findall(r'^KUBE\w+="(.*)"$', node.text("kubelet.env.*").replace("\\\n", " "), re.MULTILINE)
    flags = [flag for line in lines for flag in shlex.split(line)]
    settings: Json = {KUBELET: {"flags": flags, "config": node.documents("kubelet-config.*")["KubeletConfiguration"]}}
    if is_server:
        role = _Role(kubespray / "roles/kubernetes/control-plane", variables)
        documents = role.documents(f"kubeadm-config.{role.scope.value('kubeadm_config_api_version', '*')}.*")
        cluster = documents["ClusterConfiguration"]
        for program, own in {**control_plane_flags(cluster), PROXY: []}.items():
            settings[program] = {"flags": own, "image": image_of(program, cluster, version)}
        settings[PROXY]["config"] = documents.get("KubeProxyConfiguration")
        settings[SCHEDULER]["config"] = role.documents("kubescheduler-config.*")["KubeSchedulerConfiguration"]
        (dig(settings[SCHEDULER], "config", "clientConnection") or {}).pop("kubeconfig", None)
    known: Json = _without_unknown(settings)
    return known


class _Role:
    def __init__(self, path: Path, variables: Json) -> None:
        self._templates = path / "templates"
        self.scope = Scope({**trusted(role_variables(path, "defaults")), **variables})

    def text(self, pattern: str) -> str:
        path = max(self._templates.glob(pattern), default=None)
        if path is None:
            raise UserError(f"kubespray has no template {pattern}")
        for _ in range(_MOST_UNKNOWN):
            try:
                scope = self.scope.with_variables({"__safeupgrade_template": str(path)})
                return str(scope.render(trusted("{{ lookup('ansible.builtin.template', __safeupgrade_template) }}")))
            except UndefinedError as error:
                names = re.findall(r"'(\w+)' is undefined", str(error))
                if not names:
                    break
                self.scope = self.scope.with_variables({names[-1]: _UNKNOWN})
            except UserError:  # Its text may quote a value.
                break
        raise UserError(f"kubespray's template {path.name} cannot be rendered before its role runs")

    def documents(self, pattern: str) -> dict[str, Json]:
        try:
            return {document["kind"]: document for document in yaml.safe_load_all(self.text(pattern)) if document}
        except yaml.YAMLError:
            raise UserError(f"kubespray's template {pattern} gives no valid YAML") from None


def _without_unknown(value: Any) -> Any:
    def is_known(item: object) -> bool:
        return not (isinstance(item, str) and _UNKNOWN in item)

    if isinstance(value, dict):
        return {key: _without_unknown(item) for key, item in value.items() if is_known(item)}
    return [_without_unknown(item) for item in value if is_known(item)] if isinstance(value, list) else value
