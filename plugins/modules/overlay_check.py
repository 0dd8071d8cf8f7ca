# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: overlay_check
short_description: Fail if kubespray's own drain roles would run
version_added: 0.1.0
author:
  - The safeupgrade.k8s maintainers
description:
  - Looks up C(upgrade/pre-upgrade) and C(upgrade/post-upgrade) as Ansible would for kubespray's playbook.
  - If the stock roles would win, it fails with the line to add. It runs on the controller.
extends_documentation_fragment:
  - safeupgrade.k8s.common.attributes
  - safeupgrade.k8s.common.info_module
options:
  kubespray_dir:
    description: The kubespray checkout.
    type: path
    required: true
"""

EXAMPLES = r"""
- name: Make sure that the overlay is in force
  safeupgrade.k8s.overlay_check:
    kubespray_dir: "{{ lookup('ansible.builtin.env', 'KUBESPRAY_DIR') }}"
"""

RETURN = r"""
safe:
  description: Whether the overlay is in effect.
  returned: always
  type: bool
findings:
  description: Why it is not, in the form that M(safeupgrade.k8s.pdb_guard) describes.
  returned: always
  type: list
  elements: dict
"""
