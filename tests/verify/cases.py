"""One forecast, and what the real scheduler and Eviction API then did."""

import time
from collections import Counter
from typing import NamedTuple

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.failure import DrainError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.loop import Drain
from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.state import DrainState
from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.undo import end_handovers, released_pods
from ansible_collections.safeupgrade.k8s.plugins.module_utils._forecast.findings.budgets import verdicts_of
from ansible_collections.safeupgrade.k8s.plugins.module_utils._forecast.forecast import forecast
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.finding import blockers, is_safe
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import parse_policy
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.local_controller import LocalController
from tests.lab.observer import is_ready

_DRAIN_TIMEOUT = 40
_EVICT_JOBS = [{"finding": "job_interrupted"}]  # those of a scene never finish


class Outcome(NamedTuple):
    seed: int
    round: int
    kind: str
    detail: str = ""

    @property
    def is_fault(self):
        return self.kind in ("one pod: DISAGREES", "drain: CALLED SAFE AND FAILED")


def _name(pod):
    return pod["metadata"]["name"]


def _app(pod):
    return pod["metadata"]["labels"]["app"]


def _placements(pods):
    return {(pod["metadata"]["uid"], pod["spec"].get("nodeName"), is_ready(pod)) for pod in pods}


class _Case:
    safe, drain = False, None

    def __init__(self, batch, scene, number):
        self.batch, self.scene, self.number, self.lab = batch, scene, number, batch.lab
        self.look(batch.pods(scene))

    def look(self, pods):
        self.before = pods
        self.placed = [pod for pod in pods if pod["spec"].get("nodeName") and "ownerReferences" in pod["metadata"]]

    def remaining(self):
        return [pod for pod in self.batch.pods(self.scene) if pod["spec"].get("nodeName") in self.nodes]

    def is_stale(self):
        return _placements(self.before) != _placements(self.batch.pods(self.scene))

    def outcome(self, kind, detail=""):
        return Outcome(self.scene.seed, self.number, kind, detail)


class OnePod(_Case):
    """Is its eviction let through, and is its replacement placed?"""

    retried = False

    def choose(self):
        self.pod = self.scene.random.choice(self.placed)
        self.nodes = [self.pod["spec"]["nodeName"]]
        self.lab.api.patch(
            "Pod", _name(self.pod), {"metadata": {"labels": {"pick": str(self.number)}}}, self.scene.namespace
        )

    def predict(self, cluster):
        policy = parse_policy({"handover": "never", "pod_selector": f"pick={self.number}", "allow": _EVICT_JOBS})
        result = forecast(cluster, self.nodes, policy)
        [move] = result.moves
        allows_eviction = all(item.verdict == "passes" for item in verdicts_of(result.simulated, result.moves))
        self.expected = (allows_eviction, bool(move.target))
        self.messages = [finding.message for finding in result.findings]
        # The departure may let in a pod that was waiting for room or quota, which then races the replacement.
        self.is_race = any(f.code in ("tight_fit", "tight_quota") and f.severity == "warning" for f in result.findings)

    def begin(self):
        self.let_through = self.lab.api.evict(self.pod) == 201
        if not self.let_through:
            self.lab.api.delete("Pod", _name(self.pod), self.scene.namespace)

    def push(self):
        """Spares the five minutes that the scheduler takes to retry a pod that was refused for its pod affinity."""
        pods = [pod for pod in self.batch.pods(self.scene) if _app(pod) == _app(self.pod)]
        if self.retried or any(pod["metadata"]["uid"] == self.pod["metadata"]["uid"] for pod in pods):
            return
        self.retried = True
        for pod in pods:
            if "podAffinity" in pod["spec"].get("affinity", {}) and not pod["spec"].get("nodeName"):
                self.lab.api.delete("Pod", _name(pod), self.scene.namespace)

    def is_placed(self):
        """Its replacement, or a Pending sibling that took the place. A StatefulSet may go on to make further pods."""
        known = {pod["metadata"]["uid"]: pod["spec"].get("nodeName") for pod in self.before}
        is_set = self.pod["metadata"]["ownerReferences"][0]["kind"] == "StatefulSet"
        names = {_name(pod) for pod in self.before}
        return any(
            pod["spec"].get("nodeName") and not known.get(pod["metadata"]["uid"])
            for pod in self.batch.pods(self.scene)
            if _app(pod) == _app(self.pod) and (_name(pod) in names or not is_set)
        )

    def is_outstanding(self):
        return self.expected[1] and not self.is_race and not self.is_placed()

    def judge(self):
        seen = (self.let_through, self.is_placed())
        if seen == self.expected:
            return self.outcome(
                f"one pod: agrees ({'evicted' if seen[0] else 'refused'}, {'placed' if seen[1] else 'not placed'})"
            )
        if self.is_race and seen[0] == self.expected[0]:
            return self.outcome("one pod: a race with a waiting pod, as warned")
        return self.outcome(
            "one pod: DISAGREES", f"{_name(self.pod)}: forecast {self.expected}, saw {seen}. {self.messages}"
        )


class WholeNodes(_Case):
    """A drain that is called safe runs for real. Any other is tried as kubectl would, to find the false alarms."""

    def choose(self):
        used = sorted({pod["spec"]["nodeName"] for pod in self.placed})
        self.nodes = self.scene.random.sample(used, min(len(used), self.scene.random.choice((1, 1, 2))))

    def predict(self, cluster):
        self.cluster, self.versions = cluster, dict(self.batch.versions)
        self.policy = parse_policy({"force": True, "traffic_delay": "1", "allow": _EVICT_JOBS})
        result = forecast(cluster, self.nodes, self.policy)
        self.moves = result.moves
        self.findings = [finding for finding in result.findings if finding.severity != "info"]
        self.safe = is_safe(self.findings) and not any(finding.code == "budget_waits" for finding in self.findings)
        self.wanted = Counter(
            _app(pod) for pod in self.placed if is_ready(pod) and pod["spec"]["restartPolicy"] == "Always"
        )
        self.wanted -= Counter(
            m.pod.labels["app"]
            for m in result.moves
            if m.unschedulable and m.pod.ready and m.pinned_reason and not m.down_until_uncordon
        )

    def begin(self):
        if self.safe:
            self.drain = self.batch.drains.submit(self._carry_out)

    def _carry_out(self):
        """The drain's own loop. The lock and the marks are left out: they would make all scenes take turns."""
        drain_state = DrainState(self.cluster, self.nodes, self.policy.traffic_delay)
        drain_state.take(self.moves)
        loop = Drain(
            self.batch.api, self.cluster, self.versions, self.nodes, drain_state, self.policy, LocalController()
        )
        try:
            loop.run(time.monotonic() + _DRAIN_TIMEOUT, lambda: None, lambda: None, lambda: None)
        except DrainError as error:
            end_handovers(self.batch.api, released_pods(self.batch.api, self.nodes))
            return [finding.message for finding in error.findings]
        return []

    def push(self):
        for pod in () if self.safe else self.remaining():
            if not pod["metadata"].get("deletionTimestamp"):
                self.lab.api.evict(pod)

    def went_well(self):
        ready = Counter(_app(pod) for pod in self.batch.pods(self.scene) if is_ready(pod))
        return not self.remaining() and not self.wanted - ready

    def is_outstanding(self):
        return self.safe and (not self.drain.done() or not (self.drain.result() or self.went_well()))

    def judge(self):
        detail = f"{self.nodes}: {[finding.message for finding in self.findings]}"
        if self.safe:
            if self.drain.result() or not self.went_well():
                return self.outcome("drain: CALLED SAFE AND FAILED", f"{detail} {self.drain.result()}")
            return self.outcome("drain: called safe and went well")
        alarm = "refused" if blockers(self.findings) else "warned"
        if self.went_well():
            return self.outcome(f"drain: {alarm}, yet went well", detail)
        return self.outcome(f"drain: {alarm}, and did hang or strand")
