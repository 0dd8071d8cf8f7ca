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
    description: What is asked for, such as V(due_hosts), V(serial) or the name of a hook.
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

from pathlib import Path
from typing import Any

from ansible.plugins.lookup import LookupBase

from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._action import show_lines_at_once
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.hooks import HOOKS
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.last_play import end_at_exit, roll_under_way
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.machine import Phase
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.planned import Planned
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._store import RunStore

_NOBODY = ["!all"]
_WORK_WITH_HANDLERS = str(Path(__file__).parents[2] / "playbooks/tasks/work_with_handlers.yml")


def _value(term: str) -> Any:
    if term == "version_count":  # stepwise_upgrade.yml has more rolls than most lists have versions
        return RunStore().read("version_count") or 0
    roll = roll_under_way()
    if roll is None:
        return {"serial": [1], "task_file": "", "work": "", "needs_become": False}.get(term, _NOBODY)
    planned = Planned(**RunStore().read("planned"))
    if term in HOOKS:
        return planned.hooks[term]
    if term == "due_hosts":
        end_at_exit()  # a play's hosts are looked up in ansible-playbook's own process
        show_lines_at_once()
    due = [] if roll.refusal else list(roll.hosts)
    prepared = [host for host in due if roll.hosts[host].phase == Phase.PREPARED]
    values = {
        "due_hosts": due or _NOBODY,
        "host_before_roll": prepared[:1] if prepared and planned.hooks["before_roll"] else _NOBODY,
        "hosts_to_prepare": prepared if prepared and planned.hooks["prepare"] else _NOBODY,
        "all_hosts": planned.hosts,
        "serial": [len(wave) for wave in roll.waves or ()] or [1],
        "task_file": planned.task_file,
        # Ansible prints a heading for each host that flushes its handlers.
        "work": _WORK_WITH_HANDLERS if planned.may_notify else planned.task_file,
        "needs_become": planned.needs_become,
    }
    return values[term]


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[Any]:
        return [_value(term) for term in terms]
