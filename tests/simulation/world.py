"""A small cluster in memory, with a clock of its own, for runs of the stand-in for Ansible."""

from contextlib import nullcontext
from types import SimpleNamespace

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain import run
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.history import History
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube import reader
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.api import Api
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import dig
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.transfer import decode, encode
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import operation, waiting
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll import take_out
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll.session import Envelope
from tests.lab import manifests as m
from tests.support import run_module
from tests.unit.scenes import objects_of, running

from .api_server import ApiServer
from .playbook import Playbook

DRIVERS = ("rolling_upgrade", "kubespray_upgrade", "own play", "overlay")


class World:
    def __init__(self, directory, members, workers):
        self.directory, self.members, self.workers, self.hosts = directory, members, workers, members + workers
        self.groups = {"all": self.hosts, "etcd": members, "kube_control_plane": members, "kube_node": workers}
        nodes = [*map(m.control_plane_node, members), *workers, "spare"]
        self.server = ApiServer(objects_of(*nodes, running(m.stateful_set("db"), "spare", "spare")))
        self.runs, self.acting, self.unreachable = {}, None, set()
        self.log, self.tasks = [], {}  # the tasks that have run, and by name what each does

    def take_place_of_the_cluster(self, monkeypatch):
        transport = SimpleNamespace(open=self.open, context="simulation", server="https://api", uses_proxy=True)
        monkeypatch.setattr(operation, "connect", lambda *_, **__: nullcontext(Api(transport, 1)))
        monkeypatch.setattr(run, "Drain", lambda *_: SimpleNamespace(run=lambda *_: self.drain()))
        clock = SimpleNamespace(monotonic=self.now, sleep=lambda seconds: self.wait(seconds))
        monkeypatch.setattr(waiting, "time", clock)
        monkeypatch.setattr(take_out, "time", clock)
        monkeypatch.setattr(take_out, "pause", lambda _, seconds: self.wait(seconds))
        monkeypatch.setattr(Api, "now", lambda _: self.now())
        # Without threads, a seed always gives the same roll.
        monkeypatch.setattr(reader, "ThreadPoolExecutor", lambda _: nullcontext(SimpleNamespace(map=map)))

    def open(self, *request):
        return self.server.open(*request)

    def drain(self):
        pass

    def now(self):
        return self.server.now

    def wait(self, seconds):
        self.server.now += seconds

    def task(self, playbook, name, host, variables):
        self.log.append(f"{name}:{host}")
        return self.tasks[name](host, variables) if name in self.tasks else {}

    def file(self, name):
        """A task file, which is handed to `task` under this name."""
        path = self.directory / f"{name}.yml"
        path.touch()
        return str(path)

    def playbook(self, driver, hosts=None, machine="laptop", **variables):
        shared = {"safeupgrade_health_timeout": "0", "safeupgrade_delegate": "localhost", "post_upgrade_stable_for": 0}
        shared |= {"lab_work": self.file("work"), "safeupgrade_canary_soak": 0}
        if driver in ("rolling_upgrade", "roll_back", "remove_node"):
            shared |= {"safeupgrade_apply": True, "safeupgrade_tasks": self.file("work")}
        given = {name: value for name, value in (shared | variables).items() if value is not None}
        return Playbook(self, driver, hosts or self.hosts, given, machine)

    def run(self, driver, host_variables=None, **variables):
        playbook = self.playbook(driver, **variables)
        playbook.host_variables.update(host_variables or {})
        list(playbook.tasks())
        playbook.is_alive = False
        playbook.text = "\n".join(playbook.output)
        return playbook

    def ask(self, function, *arguments, machine="phone"):
        """Calls a function of the roll as a playbook on that machine would, such as status."""
        acting, self.acting = self.acting, self.playbook("rolling_upgrade", machine=machine)
        envelope = encode(
            Envelope(f"{function.__module__}:{function.__name__}", arguments, self.acting.name, History())
        )
        result = run_module("roll_operation", request=envelope, controller=self.acting.controller)
        self.acting = acting
        return decode(result["answer"])[0]

    def add(self, *items):
        for item in objects_of(*items):
            self.server.objects[item["kind"]][item["metadata"]["name"]] = item

    def node(self, name):
        return self.server.objects["Node"][name]

    def is_ready(self, name):
        return self.node(name)["status"]["conditions"][0]["status"] == "True"

    def set_ready(self, name, ready):
        item = self.server.objects["Node"].get(name) or self.server.objects["Pod"][name]
        item["status"]["conditions"][0]["status"] = str(ready)

    @property
    def cordoned(self):
        return [name for name in self.hosts if dig(self.server.objects["Node"], name, "spec", "unschedulable")]

    @property
    def marks(self):
        marked = (*self.server.objects["Node"].values(), *self.server.leases.values())
        annotations = (item["metadata"].get("annotations") or {} for item in marked)
        return sorted({key.partition("/")[2] for own in annotations for key in own})

    @property
    def worked(self):
        return [entry.partition(":")[2] for entry in self.log if entry.startswith("work:")]
