#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: node_capacity_check
short_description: Forecast where the pods of some nodes would go
version_added: 0.1.0
author:
  - The safeupgrade.k8s maintainers
description:
  - Places each replacement pod by the default scheduler's hard filters, as its controller would create it today.
  - Explains a pod that fits nowhere in the scheduler's terms, and says what would fix it.
extends_documentation_fragment:
  - safeupgrade.k8s.common
  - safeupgrade.k8s.common.allow
  - safeupgrade.k8s.common.read_only
  - safeupgrade.k8s.common.policy
  - safeupgrade.k8s.common.permanent
  - safeupgrade.k8s.common.attributes
  - safeupgrade.k8s.common.info_module
  - safeupgrade.k8s.common.findings
options:
  node:
    description: The nodes, judged as one removal.
    type: list
    elements: str
    required: true
  headroom:
    description: Warns if the remaining nodes would have less than this percentage of CPU, memory or pod slots free.
    type: str
"""

EXAMPLES = r"""
- name: Fail if a pod would be stranded, or the rest would be nearly full
  safeupgrade.k8s.node_capacity_check:
    node: [w1, w2]
    headroom: 15%
    fail_on: warning
"""

RETURN = r"""
safe:
  description: Whether it is safe to go on. See the notes.
  returned: always
  type: bool
findings:
  description: What was found, with the blockers first. See the notes.
  returned: always
  type: list
  elements: dict
placements:
  description:
    - For each pod that is replaced, its C(namespace), C(name), C(from), C(node) and C(reasons).
    - C(node) is one node that fits, and null where none does. The scheduler may choose another.
  returned: when the cluster was read
  type: list
  elements: dict
free_percent:
  description: What the remaining nodes would have free, by C(cpu), C(memory) and C(pods).
  returned: when the cluster was read
  type: dict
"""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.node_capacity_check import OPERATION
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.entry import run_module


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
