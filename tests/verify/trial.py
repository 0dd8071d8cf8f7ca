"""Many scenes on one control plane, each put through several cases."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.api import connect
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.kinds import FOR_FORECAST, path_of
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.cluster import Cluster
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.version import version_in
from tests.lab.client import Informer
from tests.lab.cluster import Lab
from tests.lab.observer import is_ready

from .cases import OnePod, WholeNodes
from .generator import Scene

_QUIET = 2.5  # longer than the scheduler's backoff for a pod that it has just refused
_SCENES_A_BATCH, _ROUNDS = 43, 8
_DRAINS_AT_ONCE = 4  # each has a dozen threads, and they all share one interpreter
_PATIENCE = 15
_LONGEST_WAIT = 90  # once the drains have ended


class Batch:
    """Scenes that run side by side, each for several rounds."""

    def __init__(self, lab, seeds, keep=None):
        """`keep` is a directory for each case's snapshot."""
        self._keep = keep
        self.lab, self.scenes = lab, [Scene(seed, slot) for slot, seed in enumerate(seeds)]
        self.versions, self._version = {}, lab.api.request("GET", "/version")["gitVersion"]
        self._pods = {scene.namespace: {} for scene in self.scenes}
        self._changed = dict.fromkeys(self._pods, 0.0)

    def pods(self, scene):
        pods = self._pods[scene.namespace].copy().values()
        return sorted(pods, key=lambda pod: (pod["metadata"]["labels"]["app"], pod["spec"].get("nodeName", "")))

    def _observe(self, change, pod):
        pods = self._pods.get(pod["metadata"]["namespace"], {})
        known = pods.pop(pod["metadata"]["uid"], None)
        if change != "DELETED":
            pods[pod["metadata"]["uid"]] = pod
        if not known or change == "DELETED" or (known["spec"], is_ready(known)) != (pod["spec"], is_ready(pod)):
            self._changed[pod["metadata"]["namespace"]] = time.monotonic()

    def _await_calm(self, cases=()):
        """Whether it came. That nothing more will happen can only be seen by waiting."""
        began = last_drain = time.monotonic()
        while time.monotonic() - last_drain < _LONGEST_WAIT:
            running = any(case.drain and not case.drain.done() for case in cases)
            list(self.pool.map(lambda case: case.push(), cases))
            quiet = time.monotonic() - max(began, *self._changed.values())
            if running:
                last_drain = time.monotonic()
            elif quiet > (_PATIENCE if any(case.is_outstanding() for case in cases) else _QUIET):
                return True
            time.sleep(2 if running else 0.5)
        return False

    def _retire_restless(self):
        """The scheduler can preempt one pod after another for ever, and such a scene has no state to forecast from."""
        for scene in [scene for scene in self.scenes if time.monotonic() - self._changed[scene.namespace] < _QUIET]:
            print(f"  seed {scene.seed}: never settles, and is left out of the remaining rounds")
            self.scenes.remove(scene)
            for workload in scene.workloads:
                self.lab.api.delete(workload["kind"], workload["metadata"]["name"], scene.namespace)

    def run(self, rounds):
        lab = self.lab
        lab.reset()
        informer = Informer(lab.api, "Pod", self._observe)
        with (
            ThreadPoolExecutor(4) as self.pool,
            ThreadPoolExecutor(_DRAINS_AT_ONCE) as self.drains,
            connect({"kubeconfig": lab.kubeconfig}) as self.api,
        ):
            try:
                self._set_up()
                return [outcome for number in range(rounds) for outcome in self._round(number)]
            finally:
                informer.stop()

    def _set_up(self):
        lab = self.lab
        lab.nodes(*(node for scene in self.scenes for node in scene.nodes))
        list(self.pool.map(lambda scene: lab.create(*scene.first, *scene.workloads), self.scenes))
        self._await_calm()
        for scene in self.scenes:
            scene.complicate(lab, self.pods(scene))

    def _read(self, scenes):
        """One read serves all, and each scene gets the objects of its own namespace and nodes."""
        objects = {scene.namespace: [] for scene in scenes}
        for kind in FOR_FORECAST:
            if kind in ("VirtualMachineInstance", "Rollout"):  # The lab has neither KubeVirt nor Argo.
                continue
            listing = self.api.get(path_of(kind))
            self.versions[kind] = listing["metadata"]["resourceVersion"]
            for raw in listing["items"]:
                scene = raw["metadata"].get("namespace") or raw["metadata"]["name"].partition("-")[0]
                if scene in objects:
                    objects[scene].append({**raw, "kind": kind})
        return list(objects.values())

    def _save(self, case, outcome, objects):
        """A snapshot that the read-only modules take, with what became of the pods."""
        ending = {"outcome": outcome.kind, "nodes": case.nodes, "podsAfter": self.pods(case.scene)}
        snapshot = {"items": objects, "kind": "List", "server": self._version, **ending}
        (self._keep / f"{outcome.seed}-{outcome.round}.json").write_text(json.dumps(snapshot))

    def _predict(self, cases):
        """Returns the objects that each forecast was made from."""
        snapshots = dict(zip(cases, self._read([case.scene for case in cases]), strict=True)) if cases else {}
        for case, objects in snapshots.items():
            cluster = Cluster()
            cluster.server_version = version_in(self._version)
            for raw in objects:
                cluster.put(raw["kind"], raw)
            case.look([raw for raw in objects if raw["kind"] == "Pod"])  # a Pending one may have got in meanwhile
            case.predict(cluster)
        return snapshots

    def _round(self, number):
        lab = self.lab
        if not self._await_calm():
            self._retire_restless()
        kind = (OnePod, WholeNodes)[number % 2]
        cases = [kind(self, scene, number) for scene in self.scenes]
        cases = [case for case in cases if case.placed]
        for case in cases:
            case.choose()
        snapshots = self._predict(cases)
        lab.cordon(*(name for case in cases for name in case.nodes))
        # The cordons wake Pending pods. A drain must cope with that, but one eviction is a question about one instant.
        if kind is OnePod:
            self._await_calm()
        snapshots |= self._predict([case for case in cases if case.is_stale()])
        for case in cases:
            case.begin()
        self._await_calm(cases)
        outcomes = [case.judge() for case in cases]
        if self._keep:
            for case, outcome in zip(cases, outcomes, strict=True):
                self._save(case, outcome, snapshots[case])
        for name in (name for case in cases for name in case.nodes):
            lab.api.patch("Node", name, {"metadata": {"annotations": None}, "spec": {"unschedulable": None}})
        return outcomes


def try_version(version, seed, cases, keep):
    outcomes = []
    with Lab(version, renewal=20) as lab:
        while len(outcomes) < cases:
            found = Batch(lab, range(seed, seed + _SCENES_A_BATCH), keep).run(_ROUNDS)
            outcomes, seed = outcomes + found, seed + _SCENES_A_BATCH
            for outcome in (outcome for outcome in found if outcome.detail):
                print(f"  seed {outcome.seed}, round {outcome.round}: {outcome.kind}: {outcome.detail[:1200]}")
            print(f"Kubernetes {version}: {len(outcomes)} cases", flush=True)
    return outcomes
