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
    description: V(nodes) for a host pattern, or V(server) for the host that can talk to the API server.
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
  elements: str
"""

import os
from typing import Any

from ansible.plugins.lookup import LookupBase

from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._inventories import first_server, node_pattern

_CHOSEN_CLUSTER = ("KUBECONFIG", "K8S_AUTH_KUBECONFIG", "K8S_AUTH_HOST")


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[str]:
        groups = variables["groups"]
        has_chosen = any(os.environ.get(name) for name in _CHOSEN_CLUSTER)
        answers = {
            "nodes": node_pattern(groups, variables),
            "server": "" if has_chosen else first_server(groups, variables),
        }
        return [answers[term] for term in terms]
