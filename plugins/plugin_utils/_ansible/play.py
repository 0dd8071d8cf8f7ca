# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Gives the engine one task's view of its play: the hosts, their variables, and the task's connection."""

from __future__ import annotations

import json
import time
from collections.abc import Collection, Mapping
from functools import cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.template import Templar
from ansible.utils.display import Display

from ...module_utils._kube.api import HAS_CLIENT
from ...module_utils._model.annotations import short_digest
from ...module_utils._model.raw import Json
from ...module_utils._model.text import timed
from ...module_utils._operations.drain import DrainResult
from ...module_utils._operations.operation import Operation
from ...module_utils._runtime.local_controller import LocalController
from ...module_utils._runtime.perform import failure
from .._play import Assignment, Play, TaskFile
from .._variables import SPECS, Variables
from .action import ControllerAction, briefly, plain, show
from .assignments import assignments
from .config import names_an_inventory, playbook_name
from .ending import RUN
from .internals import internals_problem
from .interruption import note_interruption
from .listener import LISTENER, is_ours
from .log import LOG
from .rendered import RenderedValues

if HAS_CLIENT:  # here it is imported once, in Ansible's main process, and not again by each task
    import_module("ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.client_transport")

_UNREAD_INVENTORY = (
    "Ansible could not read the inventory that -i names, and its warnings say why. If that is a directory, name the "
    "file itself: kubespray's ansible.cfg skips .ini files."
)


def _first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0]


class PlayAction(ControllerAction):
    """The action plugin of a step of our own roles and playbooks."""

    OPTIONS: ClassVar[Json]

    def work(self, arguments: Json, task_vars: Json, controller: LocalController) -> Json:
        # Ansible only warns of this, and the run would go to the cluster of the default kubeconfig.
        if names_an_inventory() and not self._task.get_variable_manager()._inventory._inventory.processed_sources:
            return {"failed": True, "msg": _UNREAD_INVENTORY, "is_foreseen": True}
        arguments = plain(self.validate_argument_spec(self.OPTIONS)[1])
        result = {"changed": False, **self.step(_Play(self, task_vars, controller), arguments)}
        return {**briefly(result), "is_foreseen": True} if result.get("failed") else result

    def _say(self, text: str) -> None:
        super()._say(timed(text, time.time(), RUN.read().cluster_name))

    def step(self, play: Play, arguments: Json) -> Json:
        raise NotImplementedError


class _Play:
    def __init__(self, action: PlayAction, task_vars: Json, controller: LocalController) -> None:
        self._action, self._task_vars, self._controller = action, task_vars, controller
        self._task, self._play = action._task, action._task.get_play()
        self.id = self._play._uuid if LISTENER.queue_manager else self._play.get_name()
        self._play = LISTENER.plays.get(self.id, self._play)
        self._inventory = self._task.get_variable_manager()._inventory
        self._templar_of = lru_cache(maxsize=512)(self._new_templar)
        self._rendered = RenderedValues()
        self.run, self.is_check = controller.run, bool(self._task.check_mode)
        self.host, self.events = str(task_vars["inventory_hostname"]), LISTENER.events
        self.batch, self.hosts = plain(task_vars["ansible_play_batch"]), plain(task_vars["ansible_play_hosts_all"])
        self.groups, self.playbook = task_vars["groups"], playbook_name()
        self.strategy, self.why_no_roll = str(self._play.strategy), internals_problem()
        self.show, self.now, self.log_file = show, time.time, LOG.path

    def _new_templar(self, host: str) -> tuple[Any, Json]:
        if host == self.host:
            return self._action._templar, self._task_vars
        source = self._variables_in(self._play, host)
        if not LISTENER.queue_manager:
            source = {**self._included_variables, **source}
        return Templar(loader=self._action._loader, variables=source), source

    def _variables_in(self, play: Any, host: str) -> Any:
        return self._task.get_variable_manager().get_vars(
            play=play, host=self._inventory.get_host(host), task=self._task, _hosts=self.batch, _hosts_all=self.hosts
        )

    @cached_property
    def _included_variables(self) -> Json:
        """Returns what this task has from roles that were included while the play ran."""
        written = self._variables_in(self._task.get_play(), self.host)
        return {name: value for name, value in self._task_vars.items() if name not in written}

    def variables(self, host: str) -> Variables:
        templar, source = self._templar_of(host)

        def look_up(name: str) -> Any:
            try:
                return self._rendered.value(name, source, templar.template) if name in source else None
            except AnsibleUndefinedVariable:
                if name in SPECS:
                    raise
                return None  # one of kubespray's, which may lean on a role that is not in this play

        return Variables(look_up, source.keys())

    def unrendered(self, host: str) -> Mapping[str, Any]:
        return self._templar_of(host)[1]

    def assignments(self) -> list[Assignment]:
        sources, extra = self._task_vars["ansible_inventory_sources"], self._task.get_variable_manager().extra_vars
        return list(assignments(self._inventory, self._action._loader, sources, extra))

    def is_from_inventory(self, name: str) -> bool:
        return name not in self._task.get_variable_manager().extra_vars and name not in self._play.vars

    def hosts_in(self, pattern: str) -> list[str]:
        return [host.name for host in self._inventory.get_hosts(pattern, ignore_restrictions=True)]

    def digest(self) -> str:
        return short_digest(json.dumps([self._task.get_play().get_ds(), self._play.vars], default=lambda _: ""))

    def selects(self, tags: Collection[str]) -> bool:
        own = {*tags, *self._play.tags} or {"untagged"}
        words = own | ({"tagged"} if own != {"untagged"} else set()) | {"all"}
        is_chosen = "always" in own or bool(self._play.only_tags & (own if "never" in own else words))
        return is_chosen and not self._play.skip_tags & (words - {"all"} if "always" in own else words)

    def tags_leave_no_work(self) -> bool:
        if "all" in self._play.only_tags and not self._play.skip_tags:
            return False
        tasks = [task for block in self._play.compile() for task in block.get_tasks()]
        tasks = [task for task in tasks if not task.implicit and "always" not in task.tags]
        work = [self.selects(task.tags) for task in tasks if not is_ours(task)]
        return bool(work) and not any(work) and all(self.selects(task.tags) for task in tasks if is_ours(task))

    def read_task_file(self, path: str) -> TaskFile:
        try:
            from .task_files import TaskFileReader
        except ImportError:  # Only a plan comes this far, and it can do with the file's own text.
            text = "\n".join(Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines())
            return TaskFile(text, needs_host=True, needs_become=False, is_selected=True)
        return TaskFileReader(self._action._loader, self._play).read(path, self.selects)

    def call(self, operation: Operation, options: Json) -> Json:
        given = {name: value for name, value in options.items() if value is not None}
        try:
            result = self._action.call(operation, given, self._task_vars, self._controller)
        except AnsibleError as error:  # the roll decides what follows, and not Ansible's rules for lost hosts
            return failure(f"{self._task.delegate_to or self.host} cannot be reached: {_first_line(error)}", set())
        result.pop("ansible_facts", None)
        return result

    def reach_host(self) -> str:
        failed = "a command cannot be run with become" if self._action._connection.become else "a command cannot be run"
        try:
            result = self._action._low_level_execute_command("true")
        except AnsibleError as error:
            return f"{failed}: {_first_line(error)}"
        if result["rc"]:
            return f"{failed}: {_first_line(result['stderr'] or result['stdout']) or result['rc']}"
        return ""

    def note_drain(self, drain: DrainResult) -> None:
        if self._controller.signal is not None and drain.has_failed:
            note_interruption(drain.as_result())

    def log(self, text: str) -> None:
        Display().display(text, log_only=True)

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)
        self._controller.check()
