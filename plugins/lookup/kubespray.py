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
    description: V(upgrade_playbook), V(prepare_playbook), V(remove_playbook) or V(defaults_role), for its path.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Show the answer
  ansible.builtin.debug:
    msg: "{{ lookup('safeupgrade.k8s.kubespray', 'defaults_role') }}"
"""

RETURN = r"""
_raw:
  description: The value for each term.
  type: list
  elements: str
"""

from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible import ending  # noqa: F401  (it hears all plays)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible.log import LOG
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray import files

_ANSWERS = {
    "upgrade_playbook": files.upgrade_playbook,
    "prepare_playbook": files.prepare_playbook,
    "remove_playbook": files.remove_playbook,
    "defaults_role": files.defaults_role,
}


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[str]:
        named = self._templar.template(variables.get("kubespray_dir", "")) or ""
        try:
            kubespray = files.find_kubespray(str(named))
            if terms != ["defaults_role"]:
                LOG.add_checkout(kubespray)
            return [str(_ANSWERS[term](kubespray)) for term in terms]
        except UserError as error:
            raise AnsibleError(str(error)) from None
