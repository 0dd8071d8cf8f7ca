# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: roll_step
short_description: Take the next step of a roll
version_added: 0.2.0
author:
  - The safeupgrade.k8s maintainers
description:
  - This is part of the collection's roles and playbooks. It may change in any release, so do not use it.
  - It reads the roles' variables, and keeps the roll's state on the controller for as long as the run lasts.
extends_documentation_fragment:
  - safeupgrade.k8s.common.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: full
options:
  step:
    description: The step's name.
    type: str
    required: true
  driver:
    description: Which playbook the roll is for.
    type: str
  later_versions:
    description: How many versions of C(stepwise_upgrade) come after this one.
    type: int
  member:
    description: The host whose etcd member is asked.
    type: str
"""

EXAMPLES = r"""
- name: Fail if the roll has stopped
  safeupgrade.k8s.roll_step:
    step: confirm
"""

RETURN = r"""#"""
