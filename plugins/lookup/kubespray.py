# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: kubespray
short_description: Find kubespray's files
version_added: 0.2.0
author:
  - The safeupgrade.k8s maintainers
description:
  - This is part of the collection's roles and playbooks. It may change in any release, so do not use it.
options:
  _terms:
    description: V(directory), or V(defaults_role) for the path of the role that holds its defaults.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Show the answer
  ansible.builtin.debug:
    msg: "{{ lookup('safeupgrade.k8s.kubespray', 'directory') }}"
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

from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray import defaults_role, find_kubespray


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[str]:
        named = self._templar.template(variables.get("kubespray_dir", "")) or os.environ.get("KUBESPRAY_DIR", "")
        directory = find_kubespray(str(named))
        answers = {"directory": directory, "defaults_role": defaults_role(directory)}
        return [str(answers[term]) for term in terms]
