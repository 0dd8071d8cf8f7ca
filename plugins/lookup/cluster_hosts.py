# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: cluster_hosts
short_description: Find the nodes and the first server in the inventory of a known project
version_added: 0.2.0
author:
  - The safeupgrade.k8s maintainers
description:
  - This is part of the collection's roles and playbooks. It may change in any release, so do not use it.
options:
  _terms:
    description:
      - V(nodes), V(control_plane), V(one) or V(kubespray_hosts) for a host pattern.
      - V(server) for the host that can talk to the API server, or V(kubespray_groups) for the groups that a host lacks.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Show the answer
  ansible.builtin.debug:
    msg: "{{ lookup('safeupgrade.k8s.cluster_hosts', 'nodes') }}"
"""

RETURN = r"""
_raw:
  description: The value for each term.
  type: list
  elements: raw
"""

import os
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ansible_collections.safeupgrade.k8s.plugins.plugin_utils import _inventories
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible import ending  # noqa: F401  (it hears all plays)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible.config import matching

_CHOSEN_CLUSTER = ("KUBECONFIG", "K8S_AUTH_KUBECONFIG", "K8S_AUTH_HOST")


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[Any]:
        return [getattr(self, f"_{term}")(variables) for term in terms]

    def _nodes(self, variables: Any) -> Any:
        if "safeupgrade_hosts" not in variables:
            return _inventories.node_pattern(variables["groups"], variables)
        pattern = self._templar.template(variables["safeupgrade_hosts"])
        if not pattern or not matching(pattern, variables["groups"]):
            raise AnsibleError(f"safeupgrade_hosts: no host of the inventory matches '{pattern}'.")
        return pattern

    def _control_plane(self, variables: Any) -> Any:
        """Returns all the nodes where the inventory does not tell which they are."""
        if "safeupgrade_hosts" not in variables and _inventories.is_kubespray(variables["groups"]):
            return "etcd:kube_control_plane"
        return self._nodes(variables)

    def _server(self, variables: Any) -> str:
        has_chosen = any(os.environ.get(name) for name in _CHOSEN_CLUSTER)
        return "" if has_chosen else _inventories.first_server(variables["groups"], variables)

    def _one(self, variables: Any) -> str:
        if _inventories.is_kubespray(variables["groups"]):
            return "kube_control_plane[0]"
        return self._server(variables) or "localhost"

    def _kubespray_hosts(self, variables: Any) -> str:
        return "all" if _inventories.is_kubespray(variables["groups"]) else "!all"

    def _kubespray_groups(self, variables: Any) -> list[dict[str, Any]]:
        lacking = _inventories.lacking_groups(variables["groups"])
        return [{"host": host, "groups": names} for host, names in lacking.items()]
