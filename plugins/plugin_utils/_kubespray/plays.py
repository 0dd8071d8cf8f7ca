# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The parts that the derived playbooks share."""

from ...module_utils._model.raw import Json
from .stock import conditions_of

LINEAR = "ansible.builtin.linear"  # The roll needs the hosts of a batch to come to each step together.
FIND_DOWNLOADS = "upgrade/find_downloads"


def state(term: str, among: str = "") -> str:
    """Returns the expression that asks how the roll stands."""
    return f"lookup('safeupgrade.k8s.roll_state', '{term}'{f', among={among}' if among else ''})"


def template(expression: str) -> str:
    return "{{ " + expression + " }}"


def own_play(
    defaults_role: str, name: str, hosts: str, role: str, tasks_from: str = "main", **variables: object
) -> Json:
    task = {"name": f"safeupgrade.k8s.{role}", "tasks_from": tasks_from, "rolespec_validate": False}
    return {
        "name": name,
        "hosts": hosts,
        "gather_facts": False,
        "strategy": LINEAR,
        "environment": "{{ proxy_disable_env | default({}) }}",
        "roles": [{"role": defaults_role, "when": False}],  # for its variables alone
        "tasks": [{"name": name, "ansible.builtin.import_role": task, "vars": variables, "tags": ["always"]}],
    }


def last_play(defaults_role: str) -> Json:
    return own_play(defaults_role, "End the roll", template(state("first_host")), "finish")


def trial_play(defaults_role: str) -> Json:
    play = own_play(
        defaults_role, "Try the new programs", "kube_control_plane:kube_node", "safeupgrade", "try_settings"
    )
    play["tasks"][0]["tags"] = ["node", "kubelet", "control-plane", "master"]
    return {**play, "become": True, "any_errors_fatal": True}


def held_back(play: Json, term: str = "hosts") -> Json:
    """Has the roll choose among the play's hosts, of which it takes none after a pause."""
    hosts = ",".join(play["hosts"]) if isinstance(play.get("hosts"), list) else play.get("hosts")
    return {
        **play,
        "hosts": template(state(term, "__safeupgrade_stock_hosts")),
        "vars": {**(play.get("vars") or {}), "__safeupgrade_stock_hosts": hosts},
    }


def with_condition(entry: Json, condition: str) -> Json:
    return {**entry, "when": [condition, *conditions_of(entry)]}
