# SPDX-License-Identifier: GPL-3.0-or-later
"""Connects one step of a roll to Ansible: the task's variables, its play, and its connection."""

from __future__ import annotations

import time
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from ansible.errors import AnsibleError, AnsibleUndefinedVariable

from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.api import HAS_CLIENT
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.operation import Operation
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.local_controller import LocalController
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import failure
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._action import ControllerAction, briefly, plain, show
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.step import PlayView, Step
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.steps import STEPS, run_step
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.variables import Variables
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.work import TaskFileReader
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._store import RunStore

if HAS_CLIENT:  # here it is imported once, in Ansible's main process, and not again by each task
    import_module("ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.client_transport")

OPTIONS: Json = {
    "step": {"type": "str", "choices": list(STEPS), "required": True},
    "all_lost": {"type": "bool"},
    "hook": {"type": "str"},
    "host": {"type": "str"},
    "state_directory": {"type": "str"},
    "is_roll": {"type": "bool"},
    "snapshot": {"type": "str"},
    "task": {"type": "str"},
}


def _first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0]


class ActionModule(ControllerAction):
    def work(self, arguments: Json, task_vars: Json, controller: LocalController) -> Json:
        def call(operation: Operation, options: Json) -> Json:
            given = {name: value for name, value in options.items() if value is not None}
            try:
                result = self.call(operation, given, task_vars, controller)
            except AnsibleError as error:  # the roll decides what follows, and not Ansible's rules for lost hosts
                host = self._task.delegate_to or task_vars["inventory_hostname"]
                return failure(f"{host} cannot be reached: {_first_line(error)}", set())
            result.pop("ansible_facts", None)
            return result

        def wait(seconds: float) -> None:
            time.sleep(seconds)
            controller.check()

        arguments = plain(self.validate_argument_spec(OPTIONS)[1])
        if arguments["state_directory"]:
            RunStore().join(arguments["state_directory"])
        play = PlayView(
            host=task_vars["inventory_hostname"],
            batch=task_vars["ansible_play_batch"],
            alive=task_vars["ansible_play_hosts"],
            everyone=task_vars["ansible_play_hosts_all"],
            groups=task_vars["groups"],
            inventory_variables=lambda host: self._variables(task_vars["hostvars"][host]),
            own_variables=lambda: plain(self._task.get_play().vars),
        )
        step = Step(
            variables=self._variables(task_vars),
            play=play,
            store=RunStore(),
            run=controller.run,
            is_check=bool(self._task.check_mode),
            call=call,
            reach_host=self._reach_host,
            inspect_work=TaskFileReader(self._loader, self._task.get_play(), self._task.get_variable_manager()).inspect,
            show=show,
            wait=wait,
        )
        return briefly(run_step(step, arguments))

    def _variables(self, source: Mapping[str, Any]) -> Variables:
        def look_up(name: str) -> Any:
            try:
                return plain(self._templar.template(source[name])) if name in source else None
            except AnsibleUndefinedVariable:
                if name.startswith(("safeupgrade_", "pre_upgrade_", "post_upgrade_", "preflight_")):
                    raise
                return None  # one of kubespray's, which may lean on a role that is not in this play

        return Variables(look_up)

    def _reach_host(self) -> str:
        failed = "a command cannot be run with become" if self._connection.become else "a command cannot be run"
        try:
            result = self._low_level_execute_command("true")
        except AnsibleError as error:
            return f"{failed}: {_first_line(error)}"
        if result["rc"]:
            return f"{failed}: {_first_line(result['stderr'] or result['stdout']) or result['rc']}"
        return ""
