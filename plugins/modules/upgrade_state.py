#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_state
short_description: List or undo what interrupted runs left in the cluster
version_added: 0.1.0
author:
  - The safeupgrade.k8s maintainers
description:
  - Finds our cordons, hand-overs, soft taints, relaxed PDBs, the records and finished marks of rolls, and the lock.
  - What another run holds is listed and left alone, unless that run is known to have ended.
extends_documentation_fragment:
  - safeupgrade.k8s.common
  - safeupgrade.k8s.common.take_over
  - safeupgrade.k8s.common.attributes
  - safeupgrade.k8s.common.findings
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  state:
    description:
      - V(listed) only reads. V(recovered) undoes.
      - V(finished) marks nodes as done in O(roll), and V(cleared) removes those marks.
    type: str
    choices: [listed, recovered, finished, cleared]
    default: listed
  node:
    description: The nodes concerned. By default, all.
    type: list
    elements: str
  roll:
    description: The name of the roll, for O(state=finished).
    type: str
"""

EXAMPLES = r"""
- name: Undo all that interrupted runs left
  safeupgrade.k8s.upgrade_state:
    state: recovered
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
leftovers:
  description: Each has C(what), C(kind), C(namespace), C(name), C(detail), C(live) and C(undone).
  returned: success
  type: list
  elements: dict
text:
  description: The list for a terminal.
  returned: with O(state=listed) or O(state=recovered)
  type: str
"""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.upgrade_state import OPERATION
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.entry import run_module


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
