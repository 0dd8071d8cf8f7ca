"""A small cluster that goes wrong at random, and that checks the roll's invariants against what really happens."""

from collections import Counter
from random import Random

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.failure import DrainError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import Cordon, RollRecord
from tests.lab import manifests as m
from tests.unit.scenes import objects_of, running

from .api_server import ApiServer
from .playbook import Playbook

FAULTS = ("fails", "vanishes", "ends", "leaves it NotReady", "breaks a workload")


class Killed(BaseException):
    pass


class Scenario:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.seen = Counter()  # what has happened, so that the test can tell that it all does
        self.members = ["cp1", "cp2", "cp3"] if random.random() < 0.4 else []
        self.workers = [f"w{number}" for number in range(1, random.randint(3, 5))]
        self.hosts = self.members + self.workers
        self.groups = {"all": self.hosts, "etcd": self.members}
        nodes = [*map(m.control_plane_node, self.members), *self.workers, "spare"]
        self.server = ApiServer(objects_of(*nodes, running(m.stateful_set("db"), "spare", "spare")))
        self.server.on_node_write = self._check_write
        self.runs, self.acting = {}, None
        self.owners = {}  # by node, the run that has it out
        self.worked, self.unreachable = set(), set()
        self.has_faults, self.is_damaged = True, False
        self.drained_by_hand = random.choice(self.workers) if random.random() < 0.15 else None
        if self.drained_by_hand:
            node = self._node(self.drained_by_hand)
            node["metadata"]["annotations"] = {Cordon.KEY: Cordon(True, "drained", manual=True).encode()}
            node["spec"]["unschedulable"] = True
        if random.random() < 0.1:
            self.unreachable.add(random.choice(self.hosts))

    def _node(self, name):
        return self.server.objects["Node"][name]

    def _is_ready(self, name):
        return self._node(name)["status"]["conditions"][0]["status"] == "True"

    def _is_cordoned(self, name):
        return bool(self._node(name)["spec"].get("unschedulable"))

    def _set_ready(self, item, ready):
        item["status"]["conditions"][0]["status"] = str(ready)

    def _happens(self, chance):
        return self.has_faults and self.random.random() < chance

    # What the collection sees of the scenario.

    def open(self, *request):
        if not self.acting.is_alive:
            raise Killed
        return self.server.open(*request)

    def drain(self, *_):
        if self._happens(0.03):
            self.seen["a drain fails"] += 1
            raise DrainError("the timeout ran out", [])
        if self._happens(0.03):
            self._kill(self.acting, "killed in a drain")
            raise Killed

    def work(self, run, host):
        assert self._is_cordoned(host), "work on a node that is in service"
        assert self.owners[host] is run, "work on another run's node"
        assert host != self.drained_by_hand, "work on a node that someone drained by hand"
        outcome = self.random.choice(FAULTS) if self._happens(0.22) else "succeeds"
        self.seen[outcome] += 1
        if outcome == "vanishes":
            self.unreachable.add(host)
        elif outcome == "breaks a workload":
            self.is_damaged = True
            self._set_ready(self.server.objects["Pod"]["db-0"], False)
        if outcome in ("succeeds", "breaks a workload", "leaves it NotReady"):
            self._set_ready(self._node(host), outcome != "leaves it NotReady")
            self.worked.add(host)
        return outcome

    # The invariants.

    def _check_write(self, before, after):
        name, run = after["metadata"]["name"], self.acting
        was, now = (Cordon.read(node["metadata"].get("annotations", {})) for node in (before, after))
        held_before, held = (RollRecord.read(node["metadata"].get("annotations", {})) for node in (before, after))
        # A run also writes to nodes that it does not take, as when it clears its finished marks.
        if now and now.phase == "draining" and (was != now or held != held_before):
            self._check_cordon(run, name, is_fresh=was is None)
        elif was and not now:
            assert name != self.drained_by_hand, "uncordoned a node that someone drained by hand"
            assert self.owners.pop(name) is run, "returned another run's node"
            if name in run.outcomes:  # and not an undo
                assert self._is_ready(name), "returned a node that is NotReady"
                assert run.outcomes[name] not in ("fails", "vanishes"), "returned a node whose work was cut short"

    def _is_at_work(self, run, name):
        return run.is_alive and run.roll.hosts[name].phase != "failed"

    def _check_cordon(self, run, name, *, is_fresh):
        owner = self.owners.get(name)
        assert owner in (None, run) or not self._is_at_work(owner, name), "took a node from a live run"
        self.seen["resumed"] += owner not in (None, run)
        self.owners[name] = run
        assert not run.unreachable_at_start & set(run.roll.hosts_in("prepared", "draining")), "a host never answered"
        for earlier, outcome in run.outcomes.items():
            assert self.owners.get(earlier) is not run, "went on before an earlier node was back"
            assert outcome in ("succeeds", "ends") or not self.is_damaged, "went on after a failure"
        assert not (is_fresh and self.is_damaged), "took a further node with a workload still broken"
        if name in self.members:
            for other in set(self.members) - {name}:
                holder = self.owners.get(other)
                assert self._is_ready(other), "took a second member with one down"
                assert not (holder and self._is_at_work(holder, other)), "had two members out"

    def _check_end(self, run):
        self.seen[f"exit {run.exit_code}"] += 1
        for host, outcome in run.outcomes.items():
            if outcome == "succeeds" and run.exit_code != 4:
                assert self.owners.get(host) is not run, "cut a healthy node off"
        if run.exit_code in (0, 2):
            assert "Summary of the roll" in run.output[-1].splitlines()
        if run.exit_code == 0:
            assert run not in self.owners.values()
            for host in run.hosts:
                is_excused = f"{host}: SKIPPED" in run.output[-1] or host == self.drained_by_hand
                # A node that another run holds the finished mark of was worked on by that run.
                assert host in self.worked or is_excused or (host in self.members and host in self.ended), host

    @property
    def ended(self):
        return {host for run in self.runs.values() for host, outcome in run.outcomes.items() if outcome == "ends"}

    # The operator.

    def _kill(self, run, how):
        run.is_alive = False
        self.seen[how] += 1

    def _start(self, hosts, **variables):
        name = f"host/{len(self.runs)}/space/token"
        machine = self.random.choice(("laptop", "laptop", "awx"))
        variables |= {
            "safeupgrade_max_parallel": self.random.choice("123"),
            "safeupgrade_skip_blocked": self._happens(0.3),
        }
        run = self.runs[name] = Playbook(self, name, machine, hosts, variables)
        run.unreachable_at_start = set()
        return run

    def _run(self, *runs):
        self.seen["rolls"] += len(runs)
        tasks = {run: run.tasks() for run in runs}
        if len(runs) == 1:
            runs[0].unreachable_at_start = set(self.unreachable)
        while tasks:
            run = self.random.choice(list(tasks))
            try:
                next(tasks[run])
                if self._happens(0.012):
                    self._kill(run, "killed between tasks")
            except StopIteration:
                self._check_end(run)
                run.is_alive = False
            except Killed:
                self.server.now += 60  # its heartbeat expires
            if not run.is_alive:
                del tasks[run]

    def _repair(self):
        self.unreachable.clear()
        self.is_damaged = False
        self._set_ready(self.server.objects["Pod"]["db-0"], True)

    def play(self):
        for _ in range(self.random.randint(1, 3)):
            if self.random.random() < 0.3:
                self.seen["a second run"] += 1
                some = self.random.sample(self.hosts, self.random.randint(1, len(self.hosts)))
                self._run(self._start(self.hosts), self._start(some))
            else:
                was_damaged = self.is_damaged
                run = self._start(self.hosts, safeupgrade_take_over=self.random.random() < 0.5)
                self._run(run)
                self.seen["a rerun with nothing fixed"] += was_damaged
                assert not (was_damaged and run.exit_code == 0), "succeeded with nothing fixed"
            if self.random.random() < 0.5:
                self._repair()
        self._finish()

    def _finish(self):
        """Whatever has happened, one run with the causes fixed completes the roll, and leaves nothing behind."""
        self._repair()
        self.has_faults = False
        for name in self.members:  # of two members that were left out, neither may go while the other is down
            self._set_ready(self._node(name), True)
        last = self._start(self.hosts, safeupgrade_take_over=True)
        self._run(last)
        assert last.exit_code == 0, last.roll.refusal
        for name in set(self.hosts) - {self.drained_by_hand}:
            assert not self._is_cordoned(name)
            assert not self._node(name)["metadata"].get("annotations")
