"""A stand-in for ansible-playbook. It reads the collection's own playbooks and roles, and runs their real steps.

It follows Ansible's linear strategy and playbook executor in all that those files use. A task from anywhere else, such
as the work or a hook, is handed to the test by the name of its file.
"""

import json
import pickle
import re
from collections import ChainMap
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import yaml
from jinja2 import ChainableUndefined, Undefined
from jinja2.nativetypes import NativeEnvironment

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.ownership import ALIVE, ENDED, OWN, UNKNOWN
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.local_controller import LocalController
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import perform, validated
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.removal import derived_removal
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.upgrade import derived_plays
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._play import Assignment, Events, TaskFailure, TaskFile
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.state import Run
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.verbs import perform_step
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.views import View
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._variables import Variables
from tests.support import ROOT, SHAPED

OMIT = "__omit__"
_JINJA = NativeEnvironment(undefined=ChainableUndefined)
_JINJA.filters["bool"] = bool
_JINJA.tests["search"] = lambda text, pattern: bool(re.search(pattern, text))
_JINJA.tests["skipped"] = lambda result: result.get("skipped", False)
_expression = cache(lambda text: _JINJA.compile_expression(text, undefined_to_none=False)._template)
_FINISH = {"name": "End the roll", "roles": ["safeupgrade.k8s.finish"]}


class Interrupted(BaseException):
    pass


@cache
def _load(path):
    return yaml.safe_load(Path(path).read_text())


_ROLE_VARIABLES = {
    name: value for path in ROOT.glob("roles/*/[dv]*/main.yml") for name, value in _load(path).items()
} | {"omit": OMIT, "ansible_run_tags": ["all"]}


@cache
def _plays_of(driver):
    if driver in ("roll_back", "remove_node"):
        [importer] = _load(ROOT / f"playbooks/{driver}.yml")
        return [{**play, "vars": importer["vars"]} for play in _plays_of("rolling_upgrade")]
    stock = SHAPED / "playbooks/upgrade_cluster.yml"
    if driver == "kubespray_upgrade":
        # The guards of etcd's members need real ones, which tests/integration/test_etcd.py has.
        derived = derived_plays(stock, "kubespray_defaults")
        plays = [{**play, "post_tasks": []} for play in derived if play["name"] not in ("Back up etcd", "Install etcd")]
    elif driver == "kubespray_remove_node":
        plays = derived_removal(SHAPED / "playbooks/remove_node.yml", "kubespray_defaults")
    elif driver == "overlay removal":
        plays = _load(SHAPED / "playbooks/remove_node.yml")
    else:
        files = {"rolling_upgrade": ROOT / "playbooks/rolling_upgrade.yml", "own play": ROOT / "tests/own_play.yml"}
        plays = _load(files.get(driver, stock))
    [waves] = _load(ROOT / "playbooks/internal/waves.yml")
    plays = [waves if play.get("ansible.builtin.import_playbook") == "internal/waves.yml" else play for play in plays]
    return [play for play in plays if "hosts" in play]  # the other imports only form groups, or upgrade etcd


class MemoryStore:
    def __init__(self):
        self.write(Run())

    def read(self):
        return self._value

    def write(self, value):
        self._value = pickle.loads(pickle.dumps(value))

    @contextmanager
    def edit(self):
        value = pickle.loads(pickle.dumps(self._value))
        yield value  # a killed task writes nothing more
        self.write(value)


class _Scope(ChainMap):
    """Variables that are templated as they are read."""

    def __getitem__(self, name):
        return self.template(super().__getitem__(name))

    def template(self, value):
        if isinstance(value, dict):
            return {key: self.template(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.template, value))
        if not isinstance(value, str) or not value.startswith("{{"):
            return value
        return self.evaluate(value.strip()[2:-2])

    def evaluate(self, text):
        if isinstance(text, bool):
            return text
        template = _expression(text)
        context = template.new_context(self, shared=True)
        list(template.root_render_func(context))
        return context.vars["result"]


class _Play:
    """What plugin_utils/_play.py asks for."""

    is_check, playbook, why_no_roll, log_file = False, "site.yml", "", ""

    def __init__(self, playbook, play, host, batch, scope_of):
        self._playbook, self._scope_of, world = playbook, scope_of, playbook.world
        self.run, self.id, self.host, self.batch, self.hosts = playbook.name, play["id"], host, batch, play["all"]
        self.groups, self.events = world.groups, playbook.events
        self.strategy = play.get("strategy") or playbook.variables.get("strategy", "linear")
        self.now, self.wait, self.hosts_in = world.now, world.wait, playbook.match

    def variables(self, host):
        scope = self._scope_of(host)
        return Variables(scope.get, self._playbook.variables)

    def show(self, text, verdict=""):
        self._playbook.output.append(text)

    def assignments(self):
        return [Assignment(name, value, "", is_extra=True) for name, value in self._playbook.variables.items()]

    def is_from_inventory(self, name):
        return name not in self._playbook.variables

    def note_drain(self, drain):
        pass

    def digest(self):
        return self.id

    def selects(self, tags):
        return True

    def tags_leave_no_work(self):
        return False

    def read_task_file(self, path):
        return TaskFile(path + Path(path).read_text(), needs_host=True, needs_become=False, is_selected=True)

    def call(self, operation, options):
        given = validated(operation, {key: value for key, value in options.items() if value is not None})
        return json.loads(json.dumps(perform(operation, given, False, False, self._playbook.controller)))

    def reach_host(self):
        return "no route" if self.host in self._playbook.world.unreachable else ""


class _Controller(LocalController):
    def __init__(self, playbook):
        super().__init__()
        self._playbook = playbook

    def run_states(self, runs):
        return [self._playbook.state_of(self._playbook.world.runs[name]) for name in runs]


class Playbook:
    """`tasks()` yields between tasks, which is where a test can kill the run."""

    def __init__(self, world, driver, hosts, variables, machine="laptop"):
        self.world, self.driver, self.hosts, self.variables, self.machine = world, driver, hosts, variables, machine
        self.name = f"{machine}/{len(world.runs)}/space/token"
        world.runs[self.name] = self
        self.store, self.events, self.output = MemoryStore(), Events(), []
        self.is_alive, self.exit_code, self.errors = True, None, []
        self.host_variables = {host: {} for host in hosts}
        self._magic = {"ansible_parent_role_names": ["upgrade/pre-upgrade"] * (driver == "overlay")}
        self._facts = {host: {} for host in hosts}
        self._gone, self._ended, self._has_ended_play = set(), set(), False  # for good, and for this play

    def state_of(self, other):
        if other is self:
            return OWN
        if other.machine != self.machine:
            return UNKNOWN
        return ALIVE if other.is_alive else ENDED

    @property
    def controller(self):
        return _Controller(self)

    @property
    def roll(self):
        return self.store.read().rolls[-1]

    def match(self, pattern):
        terms = re.split("[:,]", pattern if isinstance(pattern, str) else ",".join(pattern))
        named = {}
        for term in terms:
            name, is_first, _ = term.lstrip("!").partition("[0]")
            named[term] = self.world.groups.get(name, [name])[: 1 if is_first else None]
        excluded = {host for term in terms if term.startswith("!") for host in named[term]}
        included = (host for term in terms for host in named[term] if host in self.hosts and host not in excluded)
        return list(dict.fromkeys(included))

    def tasks(self):
        try:
            for number, play in enumerate(_plays_of(self.driver)):
                if not (yield from self._play({**play, "id": str(number)})):
                    break
        except Interrupted:
            self.events.interruption = "SIGTERM"
        has_failed = bool(self._gone or self.events.interruption)
        self.events.is_ending, self._gone = True, set()
        for roll in self.store.read().open_rolls:
            yield from self._play({**_FINISH, "id": roll.play, "hosts": roll.host})
        self.exit_code = 2 if has_failed or self._gone else 0

    def _scope(self, host, *more):
        def lookup(plugin, term, **options):
            if plugin.endswith("cluster_hosts"):
                return {"nodes": "all", "server": ""}[term]
            return getattr(View(self.store.read(), host, self.events.lost, self.match), term)(**options)

        magic = {"inventory_hostname": host, "groups": self.world.groups, "lookup": lookup, **self._magic}
        own = (self._facts.get(host, {}), *more, self.host_variables.get(host, {}))
        return _Scope(self.variables, magic, *own, _ROLE_VARIABLES)

    def _play(self, play):
        """Returns whether the playbook goes on."""
        scope = self._scope("", play.get("vars", {}))
        rest = play["all"] = self.match(scope.template(play["hosts"]))
        sizes = scope.template(play.get("serial", 0))
        sizes = list(sizes) if isinstance(sizes, list) else [sizes]
        roles = [role if isinstance(role, dict) else {"role": role} for role in play.get("roles", ())]
        roles = [{"ansible.builtin.import_role": {"name": role["role"]}} for role in roles]
        tasks = [*roles, *play.get("tasks", ()), *play.get("post_tasks", ())]
        inherited = {"vars": play.get("vars", {}), "when": [], "any_errors_fatal": play.get("any_errors_fatal", False)}
        self._has_ended_play = False
        while rest and not self._has_ended_play:
            size = sizes.pop(0) if len(sizes) > 1 else sizes[0]
            size = max(1, len(play["all"]) // 5) if size == "20%" else size or len(rest)
            play["batch"], rest, gone_before, self._ended = rest[:size], rest[size:], len(self._gone), set()
            yield from self._run(play, tasks, play["batch"], inherited, None)
            if len(self._gone) - gone_before == len(play["batch"]):
                return False
        return True

    def _run(self, play, tasks, hosts, inherited, rescued):
        """`rescued` collects the hosts that fail inside a block that has a rescue."""
        for task in tasks:
            hosts = [host for host in hosts if host not in self._gone | self._ended | (rescued or set())]
            when = [*inherited["when"], *([task["when"]] if "when" in task else [])]
            own = {**inherited, **task, "vars": {**inherited["vars"], **task.get("vars", {})}, "when": when}
            own = {key: own[key] for key in ("vars", "when", "any_errors_fatal")}
            action = next((key for key in task if "." in key or key == "block"), "").removeprefix("ansible.builtin.")
            if not hosts:
                return
            if action == "block":
                failed = set() if "rescue" in task else rescued
                yield from self._run(play, task["block"], hosts, own, failed)
                yield from self._run(
                    play, task.get("rescue", ()), [host for host in hosts if host in (failed or ())], own, rescued
                )
            elif action.startswith("import_"):
                yield from self._run(play, _imported(task[f"ansible.builtin.{action}"]), hosts, own, rescued)
            else:
                yield
                yield from self._task(play, task, action, hosts, own, rescued)

    def _task(self, play, task, action, hosts, own, rescued):
        arguments, included, failed = task.get(action, task.get(f"ansible.builtin.{action}")), {}, []
        runs_once = task.get("run_once", False)
        if isinstance(runs_once, str):
            assert "register" not in task, "Ansible would give one host's result to all"
            runs_once = self._scope(hosts[0], own["vars"]).template(runs_once)
        for host in hosts[:1] if runs_once else hosts:
            self.world.acting, scope = self, self._scope(host, own["vars"])
            result = {"skipped": True}
            if all(map(scope.evaluate, own["when"])):
                name = task.get("loop_control", {}).get("loop_var", "item")
                for item in scope.template(task.get("loop", [None])):
                    variables = {**own["vars"], name: item}
                    result = self._act(play, action, arguments, host, variables, included)
            for target in play["batch"] if runs_once else [host]:
                self._facts[target][task.get("register")] = result
            if result.get("failed") or result.get("unreachable"):
                failed.append(host)
                self._fail(play, task, action, host, own, result, rescued)
        is_fatal = runs_once or self._scope("").template(own["any_errors_fatal"])
        if failed and is_fatal and rescued is None:
            self._gone.update(play["batch"])
        apply = arguments.get("apply", {}) if isinstance(arguments, dict) else {}
        for file, includers in included.items():
            yield from self._run(play, _imported(file), includers, {**own, "when": [], **apply}, rescued)

    def _fail(self, play, task, action, host, own, result, rescued):
        is_unreachable, hook = bool(result.get("unreachable")), own["vars"].get("__safeupgrade_hook", "")
        failure = TaskFailure(
            task["name"], result.get("rc"), "", hook, play["id"], is_unreachable, action != "test.task"
        )
        self.events.failures[host] = failure
        self.errors.append(result["msg"])
        if rescued is None or is_unreachable:
            self._gone.add(host)
            self.events.lost.add(host)
        else:
            rescued.add(host)

    def _act(self, play, action, arguments, host, variables, included):
        scope = self._scope(host, variables)
        arguments = {} if action == "debug" else scope.template(arguments)
        if isinstance(arguments, dict):
            arguments = {key: value for key, value in arguments.items() if value != OMIT}
            assert not any(isinstance(value, Undefined) for value in arguments.values()), arguments
        if action == "safeupgrade.k8s.roll_step":
            view = _Play(self, play, host, play["batch"], lambda other: self._scope(other, variables))
            return perform_step(view, self.store, arguments)
        if action == "include_tasks":
            included.setdefault(arguments["file"] if isinstance(arguments, dict) else arguments, []).append(host)
        elif action == "set_fact":
            self._facts[host].update(arguments)
        elif action == "meta" and arguments != "flush_handlers":
            self._has_ended_play |= arguments == "end_play"
            self._ended.update(play["batch"] if arguments == "end_play" else [host])
        elif action == "fail":
            return {"failed": True, "msg": arguments["msg"]}
        elif action == "test.task":
            return self._foreign_task(play, arguments, host, scope)
        else:
            assert action in ("set_stats", "pause", "meta", "debug"), action
        return {}

    def _foreign_task(self, play, name, host, scope):
        result = self.world.task(self, name, host, scope) or {}
        self._facts[host].update(result.get("facts", {}))
        if result.get("ends"):
            self._ended.add(host)
        if not result.get("failed") and not result.get("unreachable"):
            self.events.tasks_run += 1
            self.events.plays[play["name"]], self.events.has_selected_work = self.events.tasks_run, True
        return result


def _imported(target):
    """The tasks of a role or of a file."""
    if isinstance(target, dict):
        name, file = target["name"], f"tasks/{target.get('tasks_from', 'main')}.yml"
        if name.startswith("safeupgrade.k8s."):
            return _load(ROOT / "roles" / name.rpartition(".")[2] / file)
        if name.startswith(("upgrade/", "remove_node/")):
            return _load(ROOT / "playbooks/kubespray/roles" / name / file)
        target = {"kubespray_defaults": None, "lab_work": "/work"}.get(name, f"/{name}")
    if target is None:
        return []
    if not target.startswith("/"):
        return _load(ROOT / "roles/safeupgrade/tasks" / target)
    return [{"name": Path(target).stem, "test.task": Path(target).stem}]
