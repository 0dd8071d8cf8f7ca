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
  all_lost:
    description: Whether Ansible has ended the run because it lost every host of a wave.
    type: bool
  state_directory:
    description: Where the run that started this one keeps its state.
    type: str
  hook:
    description: The hook whose task failed.
    type: str
  host:
    description: The host whose etcd member is asked.
    type: str
  is_roll:
    description: Whether the plan may be applied.
    type: bool
  snapshot:
    description: A file to survey in place of the cluster.
    type: str
  task:
    description: The name of the task that failed.
    type: str
"""

EXAMPLES = r"""
- name: Collect each host's settings
  safeupgrade.k8s.roll_step:
    step: settings_for_plan
"""

RETURN = r"""#"""
