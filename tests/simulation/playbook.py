"""One run of rolling_upgrade: the real steps and operations, under a stand-in for Ansible's handling of hosts."""

import json
from dataclasses import replace

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.ownership import ALIVE, ENDED, OWN, UNKNOWN
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.local_controller import LocalController
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import perform, validated
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.machine import Roll
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.step import PlayView, Step
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.steps import run_step
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.variables import Variables


class MemoryStore:
    def __init__(self):
        self._entries = {}

    def read(self, kind, name=""):
        return json.loads(self._entries.get((kind, name), "null"))

    def write(self, kind, name, value):
        self._entries[kind, name] = json.dumps(value)

    def take(self, kind, name=""):
        return json.loads(self._entries.pop((kind, name), "null"))


class _Controller(LocalController):
    def __init__(self, playbook):
        super().__init__()
        self._playbook = playbook

    def run_states(self, runs):
        return [self._playbook.state_of(self._playbook.scenario.runs[name]) for name in runs]


class Playbook:
    """`tasks()` yields between tasks, which is where another run may get its turn."""

    def __init__(self, scenario, name, machine, hosts, variables):
        self.scenario, self.name, self.machine, self.hosts = scenario, name, machine, hosts
        self.variables = {"safeupgrade_apply": True, "safeupgrade_tasks": __file__, **variables}
        self.variables["safeupgrade_health_timeout"] = "0"
        self.store, self.output = MemoryStore(), []
        self.is_alive, self.exit_code = True, None
        self.unreachable = set()
        self.outcomes = {}  # by host, how its work went

    def state_of(self, other):
        if other is self:
            return OWN
        if other.machine != self.machine:
            return UNKNOWN
        return ALIVE if other.is_alive else ENDED

    @property
    def roll(self):
        return Roll.from_dict(self.store.read("roll"))

    def _step(self, name, host, batch, everyone, **arguments):
        def call(operation, options):
            given = {key: value for key, value in options.items() if value is not None}
            return json.loads(
                json.dumps(perform(operation, validated(operation, given), False, False, _Controller(self)))
            )

        self.scenario.acting = self
        alive = [other for other in everyone if other not in self.unreachable]
        step = Step(
            variables=Variables({**self.variables, "safeupgrade_node": host}.get),
            play=PlayView(host, batch, alive, everyone, self.scenario.groups, lambda _: Variables({}.get)),
            store=self.store,
            run=self.name,
            is_check=False,
            call=call,
            reach_host=lambda: "no route" if host in self.scenario.unreachable else "",
            inspect_work=lambda work: replace(work, digest="digest", needs_host=True),
            show=self.output.append,
        )
        return run_step(step, {"step": name, **arguments})

    def tasks(self):
        hosts = self.hosts
        for host in hosts:
            self._step("settings_for_plan", host, hosts, hosts)
        self._step("survey", hosts[0], hosts, hosts)
        assert not self._step("plan", hosts[0], hosts, hosts, is_roll=True).get("failed")
        yield
        waves = [] if self.roll.refusal else self.roll.waves
        due = [host for wave in waves for host in wave]
        for host in due:
            self._step("check_host", host, due, due)
        if due:
            self._step("admit_hosts", due[0], due, due)
        for wave in [] if self.roll.refusal else waves:
            goes_on = yield from self._wave(wave, due)
            if self.unreachable.issuperset(wave):  # Ansible ends the whole playbook
                self.exit_code = 4
                return
            if not goes_on:
                break
        left = [host for host in hosts if host not in self.unreachable]
        self.exit_code = 2 if self._step("end", left[0], left, hosts)["failure"] else 0

    def _wave(self, wave, due):
        if self._step("begin_batch", wave[0], wave, due)["has_stopped"]:
            return False
        yield
        batch = self._step("take_out", wave[0], wave, due)["working_hosts"]
        for host in list(batch):
            yield
            outcome = self.outcomes[host] = self.scenario.work(self, host)
            if outcome == "fails":
                self._step("note_failure", host, batch, due, task="Work")
            elif outcome in ("vanishes", "ends"):
                batch.remove(host)
            if outcome == "vanishes":
                self.unreachable.add(host)
        yield
        for host in batch:
            self._step("settings_for_bring_back", host, batch, due)
        for host in batch:
            self._step("bring_back", host, batch, due)
        yield
        return True
