# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: report
short_description: Print the findings of several results together
version_added: 0.1.0
author:
  - The safeupgrade.k8s maintainers
description:
  - Prints text and findings as they are, where a callback would print JSON, and fails on the blockers.
  - It runs on the controller, and reads nothing.
extends_documentation_fragment:
  - safeupgrade.k8s.common.attributes
  - safeupgrade.k8s.common.info_module
  - safeupgrade.k8s.common.findings
options:
  results:
    description: Registered results of this collection's modules.
    type: list
    elements: dict
    default: []
  title:
    description: What the findings are about.
    type: str
    default: Findings
  text:
    description: Text to print first, such as a plan.
    type: str
  list_warnings:
    description: Whether to print the warnings as well as the blockers.
    type: bool
    default: true
  fail_on:
    description: The least severity that fails the task.
    type: str
    choices: [blocker, warning, never]
    default: blocker
"""

EXAMPLES = r"""
- name: Check the PDBs without failing
  safeupgrade.k8s.pdb_guard:
    node: w1
    fail_on: never
  register: budgets

- name: Check the room without failing
  safeupgrade.k8s.node_capacity_check:
    node: w1
    fail_on: never
  register: room

- name: Report both at once
  safeupgrade.k8s.report:
    results: ["{{ budgets }}", "{{ room }}"]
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
"""
