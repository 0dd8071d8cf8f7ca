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
  description: False if there is a blocker, or a fit so close that the forecast cannot vouch for it.
  returned: always
  type: bool
findings:
  description:
    - Each has C(code), C(severity), C(kind), C(namespace), C(name), C(message) and C(fix).
    - Also C(workload), C(node), C(allowed), and C(rule), the narrowest allow rule that accepts it.
  returned: always
  type: list
  elements: dict
"""
