"""What a drain of w1 sends next, and what it waits for, given what has happened since its forecast."""

import copy

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.failure import timeout_findings
from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.pod_requests import BUDGET, Refusal
from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.results import without_spared_jobs
from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.state import DrainState
from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.steps import Decision
from ansible_collections.safeupgrade.k8s.plugins.module_utils._forecast.forecast import forecast
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import Released
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import parse_policy
from tests.lab import manifests as m

from .scenes import cluster_of, identified, not_ready, objects_of, running


class Drain:
    def __init__(self, *items, **options):
        self.objects = {(item["kind"], item["metadata"]["name"]): item for item in objects_of("w1", "w2", *items)}
        self.cluster, self.policy = cluster_of(*self.objects.values()), parse_policy(options)
        self.state = DrainState(self.cluster, ["w1"])
        self.state.take(forecast(self.cluster, ["w1"], self.policy).moves)

    def decide(self):
        step = Decision(self.cluster, self.state, self.policy, now=1000, elapsed=1).step()
        requests = [
            f"{item.action}{' by delete' * item.bypass} {item.pod_drain.move.pod.name}" for item in step.requests
        ]
        return requests, [wait.code or wait.text for wait in step.waits]

    def put(self, item):
        self.objects[item["kind"], item["metadata"]["name"]] = item
        self.cluster.put(item["kind"], identified(copy.deepcopy(item)))


def evicted(drain, name="web-0", **meta):
    drain.state.pod_drains[f"Pod-{name}"].outcome = "evicted"
    pod = drain.objects["Pod", name]
    drain.put(pod | {"metadata": pod["metadata"] | {"deletionTimestamp": "1970-01-01T00:17:00Z", **meta}})


def gone(drain):
    evicted(drain)
    drain.state.pod_drains["Pod-web-0"].gone_at = 999
    drain.cluster.drop("Pod", "Pod-web-0")


def replacement():
    """Of the first pod, as the ReplicaSet makes it."""
    pod = running(m.deployment("web"), "w2")[-1]
    pod["metadata"]["name"] = "web-new"
    return identified(pod)


def replacement_starting(drain):
    drain.put(not_ready(replacement()))


def replacement_ready(drain):
    drain.put(replacement())


def refused(drain):
    pod_drain = drain.state.pod_drains["Pod-web-0"]
    pod_drain.refusal, pod_drain.retry_at = Refusal(BUDGET, "the budget is closed", 5), 5


def released(drain):
    mark = Released("abc", "web", "Deployment-web", generation=0, ready=1)
    pod = drain.objects["Pod", "web-0"]
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "Deployment-web"}
    meta = {"labels": {"app": "web"}, "annotations": {mark.KEY: mark.encode()}, "ownerReferences": [owner]}
    drain.put(pod | {"metadata": pod["metadata"] | meta})


def scaled_to_zero(drain):
    deployment = drain.objects["Deployment", "web"]
    deployment["metadata"]["generation"] = 2
    deployment["spec"]["replicas"] = 0
    drain.put(deployment)


def web(*nodes):
    return running(m.deployment("web"), *nodes)


ONE_OF_TWO, LONE = web("w1", "w2"), web("w1")
CASES = {
    "a pod with a sibling elsewhere is evicted": (ONE_OF_TWO, [], (["remove web-0"], [])),
    "a lone pod is handed over": (LONE, [], (["release web-0"], [])),
    "two pods of three go one at a time": (
        web("w1", "w1", "w2"),
        [],
        (["remove web-0"], ["another of its workload's pods to be Ready"]),
    ),
    "evictions under one budget go one at a time": (
        [*web("w1", "w1", "w2", "w2"), m.budget("web", minAvailable=1)],
        [],
        (["remove web-0"], ["PDB web to allow another eviction"]),
    ),
    "a refusal is not repeated at once": (ONE_OF_TWO, [refused], ([], ["budget_blocks"])),
    "a Terminating pod is waited for": (ONE_OF_TWO, [evicted, replacement_ready], ([], ["pod_terminating"])),
    "so is its replacement": (ONE_OF_TWO, [gone, replacement_starting], ([], ["workload_not_recovered"])),
    "the drain ends once that is Ready": (ONE_OF_TWO, [gone, replacement_ready], ([], [])),
    "a released pod stays until its replacement is Ready": (
        LONE,
        [released, replacement_starting],
        ([], ["handover_failed"]),
    ),
    "and then goes": (LONE, [released, replacement_ready], (["remove web-0"], [])),
    "a scale to zero gives it back": (LONE, [released, scaled_to_zero], (["adopt web-0"], [])),
    "a critical pod goes after the others": (
        [*ONE_OF_TWO, *running(m.deployment("dns", priority=2_000_000_000), "w1", "w2")],
        [],
        (["remove web-0"], ["the pods that go before it"]),
    ),
    "a DaemonSet's pod stays": (running(m.daemon_set("cni"), "w1"), [], ([], [])),
}


@pytest.mark.parametrize(("items", "events", "expected"), CASES.values(), ids=CASES)
def test_the_next_step(items, events, expected):
    drain = Drain(copy.deepcopy(items))
    for event in events:
        event(drain)
    assert drain.decide() == expected


@pytest.mark.parametrize(
    ("most", "reported", "overdue", "is_released"),
    [("3", "3", False, False), ("3", "2", False, False), ("4", "2", False, True), ("3", "2", True, True)],
    ids=["counted", "not yet counted", "room for both", "an old pod past its grace period"],
)
def test_a_new_pod_takes_quota_before_the_quota_reports_it(most, reported, overdue, is_released):
    quota = m.quota(pods=most) | {"status": {"used": {"pods": reported}}}
    drain = Drain(web("w1"), running(m.deployment("zed"), "w1"), quota)
    released(drain)
    replacement_starting(drain)
    if overdue:
        evicted(drain, deletionTimestamp="1970-01-01T00:10:00Z")
    assert drain.decide()[0] == (["release zed-0"] if is_released else [])


def spread_out(*nodes):
    return [
        *running(m.deployment("web", topologySpreadConstraints=m.spread("web", maxSkew=9)), *nodes),
        m.service("web"),
    ]


def withdrawn_first(drain):
    mark = Released("abc", "web", "Deployment-web", generation=0, ready=1, withdrawn={"app": "web"})
    pod = drain.objects["Pod", "web-0"]
    drain.put(pod | {"metadata": pod["metadata"] | {"labels": {}, "annotations": {mark.KEY: mark.encode()}}})
    drain.state.pod_drains["Pod-web-0"].withdrawn_at = 999


def delay_passed(drain):
    drain.state.pod_drains["Pod-web-0"].withdrawn_at = 990


def sibling_fails(drain):
    drain.put(not_ready(drain.objects["Pod", "web-1"]))


def reply_lost(drain):
    drain.state.pod_drains["Pod-web-0"].in_doubt = "withdraw"


def patch_refused(drain):
    drain.state.workload_drains["Deployment-web"].patch_refusal = "denied"


ONE_AT_A_TIME = m.budget("web", maxUnavailable=1) | {"status": {"disruptionsAllowed": 1}}
GUARDED = [*spread_out("w1", "w1", "w2", "w2"), ONE_AT_A_TIME]
WITHDRAWALS = {
    "it is withdrawn": (spread_out("w1", "w2"), [], ["withdraw web-0"]),
    "it waits out the delay": (spread_out("w1", "w2"), [withdrawn_first], []),
    "it is evicted, with no replacement yet": (
        spread_out("w1", "w2"),
        [withdrawn_first, delay_passed],
        ["remove web-0"],
    ),
    "it returns if no other pod serves": (spread_out("w1", "w2"), [withdrawn_first, sibling_fails], ["put back web-0"]),
    "it is evicted at once if admission refuses": (spread_out("w1", "w2"), [patch_refused], ["remove web-0"]),
    "one pod of a PDB is asked for at a time": (GUARDED, [], ["withdraw web-0"]),
    "a lost reply is settled before the next": (GUARDED, [reply_lost], ["withdraw web-0"]),
    "a PDB whose status lags is not spent twice": (GUARDED, [withdrawn_first], []),
    "the next goes once the PDB has refilled": (GUARDED, [withdrawn_first, replacement_ready], ["withdraw web-1"]),
}


@pytest.mark.parametrize(("items", "events", "requests"), WITHDRAWALS.values(), ids=WITHDRAWALS)
def test_a_pod_that_is_withdrawn_first(items, events, requests):
    drain = Drain(copy.deepcopy(items))
    for event in events:
        event(drain)
    assert drain.decide()[0] == requests


LATER, EARLIER, HELD = "1970-01-01T00:30:00Z", "1970-01-01T00:10:00Z", ["lab.invalid/hold"]


@pytest.mark.parametrize(
    ("due", "finalizers", "cause", "advice"),
    [
        (LATER, [], f"within its grace period, which ends at {LATER}", "terminationGracePeriodSeconds"),
        (LATER, HELD, "within its grace period", "terminationGracePeriodSeconds"),
        (EARLIER, HELD, "the finalizer lab.invalid/hold", "finalizer's controller"),
        (EARLIER, [], "the kubelet on w1 has not confirmed", "the kubelet"),
    ],
)
def test_a_pod_that_outlasts_the_timeout_gets_its_true_cause(due, finalizers, cause, advice):
    drain = Drain(web("w1", "w2"))
    not_ready(drain.objects["Pod", "web-0"])
    evicted(drain, deletionTimestamp=due, finalizers=finalizers)
    replacement_ready(drain)
    waits = Decision(drain.cluster, drain.state, drain.policy, now=1000, elapsed=600).step().waits
    [finding] = timeout_findings(drain.cluster, waits, drain.policy, ["w1"], "")
    assert cause in finding.message
    assert advice in finding.remedy


@pytest.mark.parametrize("wait_for_jobs", ["0", "30s"])
@pytest.mark.parametrize(
    ("outcome", "had_finished", "is_named"), [("evicted", False, True), ("evicted", True, False), ("", False, False)]
)
def test_a_job_is_named_if_it_was_evicted_before_it_finished(wait_for_jobs, outcome, had_finished, is_named):
    drain = Drain(running(m.job("batch"), "w1"), wait_for_jobs=wait_for_jobs)
    pod_drain = drain.state.pod_drains["Pod-batch-0"]
    pod_drain.outcome, pod_drain.had_finished = outcome, had_finished
    findings = without_spared_jobs(forecast(drain.cluster, ["w1"], drain.policy).findings, drain.state)
    named = [(finding.code, finding.namespace, finding.name, finding.node) for finding in findings]
    assert named == [("job_interrupted", "default", "batch-0", "w1")] * is_named
    assert all("uses up a retry" in finding.message for finding in findings)


def test_disable_eviction_deletes():
    assert Drain(web("w1", "w2"), disable_eviction=True).decide() == (["remove by delete web-0"], [])


def test_a_job_is_given_its_time():
    job = running(m.job("batch"), "w1")
    assert Drain(job, wait_for_jobs="60s", allow=[{"finding": "job_interrupted"}]).decide() == ([], ["drain_timeout"])
