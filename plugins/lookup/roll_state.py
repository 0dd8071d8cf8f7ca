# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: roll_state
short_description: Tell the rolling_upgrade playbook whom its plays are for
version_added: 0.2.0
author:
  - The safeupgrade.k8s maintainers
description:
  - This is part of the playbook C(safeupgrade.k8s.rolling_upgrade). It may change in any release, so do not use it.
options:
  _terms:
    description: One of V(due_hosts), V(serial), V(all_hosts), V(task_file) and V(needs_become).
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Show the hosts that the roll will take
  ansible.builtin.debug:
    msg: "{{ lookup('safeupgrade.k8s.roll_state', 'due_hosts') }}"
"""

RETURN = r"""
_raw:
  description: The value for each term. Where no roll is under way, the hosts are a pattern that matches none.
  type: list
  elements: raw
"""

import atexit
from functools import cache
from typing import Any

from ansible.plugins.lookup import LookupBase

from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._action import show
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.machine import Roll
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.summary import summary
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._store import RunStore

_NOBODY = ["!all"]


def _roll_under_way() -> Roll | None:
    stored = RunStore().read("roll")
    return Roll.from_dict(stored) if stored and stored["waves"] is not None and not stored["has_ended"] else None


@cache
def _sum_up_at_exit() -> None:
    """Ansible runs no further play after Ctrl-C, or once every host of a batch is unreachable."""

    def sum_up() -> None:
        if roll := _roll_under_way():
            show(summary(roll))

    atexit.register(sum_up)


def _value(term: str) -> Any:
    roll, planned = _roll_under_way(), RunStore().read("planned")
    if roll is None:
        return {"serial": [1], "task_file": "", "needs_become": False}.get(term, _NOBODY)
    if term == "due_hosts":
        _sum_up_at_exit()  # a play's hosts are looked up in ansible-playbook's own process
        return _NOBODY if roll.refusal else list(roll.hosts) or _NOBODY
    values = {
        "serial": [len(wave) for wave in roll.waves or ()] or [1],
        "all_hosts": planned["hosts"],
        "task_file": planned["work"]["path"],
        "needs_become": planned["work"]["needs_become"],
    }
    return values[term]


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[Any]:
        return [_value(term) for term in terms]
