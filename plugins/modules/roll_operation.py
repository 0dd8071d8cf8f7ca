#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: roll_operation
short_description: Answer one request of a roll on the host that talks to the API server
version_added: 0.2.0
author:
  - The safeupgrade.k8s maintainers
description:
  - This is part of the collection's roles and playbooks. It may change in any release, so do not use it.
extends_documentation_fragment:
  - safeupgrade.k8s.common
  - safeupgrade.k8s.common.take_over
  - safeupgrade.k8s.common.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: full
options:
  request:
    description: What the roll asks, in a private form.
    type: str
    required: true
  snapshot:
    description: A file to read in place of the cluster.
    type: path
  backup_dir:
    description: Directory on the controller for the manifests of unmanaged pods.
    type: str
  report:
    description: File on the controller for the plan.
    type: str
"""

EXAMPLES = r"""
- name: Check the cluster, with a role that uses this module by itself
  ansible.builtin.include_role:
    name: safeupgrade.k8s.preflight
"""

RETURN = r"""#"""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll_operation import OPERATION
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.entry import run_module


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
