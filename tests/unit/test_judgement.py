"""What a roll holds against itself, from one look at the cluster to the next. w1 has had the work, and w2 has not."""

from dataclasses import asdict

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.baseline import NodeBaseline
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.cluster_health import assess
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.context import (
    ClusterContext,
    Expectations,
    NodeContext,
)
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.history import History
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.node_checks.upgrade import resources_offered
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.node_health import facts_of
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import Finished
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.finding import blockers
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import Policy
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import timestamp
from tests.lab import manifests as m

from .scenes import cluster_of, one_down, running, with_condition

START = 1_800_000_000


class Roll:
    def __init__(self, *items):
        self.history, self.baseline, self.blockers = History(), None, []
        self.look(0, *items)
        self.history.returned["w1"] = timestamp(START + 10)

    def look(self, seconds, *items, after=""):
        cluster = cluster_of(booted("w1"), booted("w2"), *items)
        cluster.now = START + seconds
        self.history.note(cluster, expects_failures=bool(after))
        context = ClusterContext(
            cluster, self.baseline, history=self.history, steady_for=60, follows_a_play=after == "a play"
        )
        findings, today = assess(context, Policy(), tolerate_existing=True)
        self.baseline = self.baseline or today
        self.blockers = blockers(findings)
        if not self.blockers:
            self.history.passed_at = timestamp(cluster.now)
        return sorted({finding.code for finding in self.blockers})

    @property
    def stops_at_once(self):
        return any(finding.is_final for finding in self.blockers)


def booted(name, boot_id="first"):
    node = with_condition(m.node(name), "Ready", True)
    node["status"]["nodeInfo"]["bootID"] = boot_id
    return node


def web(ready_at, restarts=0, on="w1", created=-9e6):
    *items, pod = running(m.deployment("web"), on)
    pod["metadata"]["creationTimestamp"] = timestamp(START + created)
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": timestamp(START + ready_at)}
    status = {"phase": "Running", "conditions": [ready], "containerStatuses": [{"restartCount": restarts}]}
    return [*items, pod | {"status": status}]


STEADY = web(-9e6, on="w2")


@pytest.mark.parametrize("restarts", [0, 1])
def test_one_failure_holds_the_roll_for_a_minute_and_three_stop_it(restarts):
    roll = Roll(STEADY)
    assert roll.look(30, web(25, created=20)) == []
    assert roll.look(55, web(50, restarts, created=20)) == ["failed_since"]
    assert roll.look(115, web(50, restarts, created=20)) == []
    for at in (400, 800):
        roll.look(at + 1, web(at, restarts, created=20))
    assert roll.look(1000, web(800, restarts, created=20)) == ["failed_since"]


def test_failures_that_are_not_the_rolls():
    assert Roll(STEADY).look(55, web(50, 1, on="w2")) == []
    assert Roll(STEADY).look(55, web(5, 1)) == []  # the node's own reboot
    assert Roll(web(-3600, 40, on="w2")).look(55, web(50, 1, created=20)) == []
    assert Roll(STEADY).look(55, web(50, 1), after="the control plane") == []


def test_a_node_that_was_not_ready_for_a_moment():
    node = booted("w1")
    node["status"]["conditions"][0]["lastTransitionTime"] = timestamp(START + 50)
    roll = Roll(STEADY)
    assert roll.look(55, node, STEADY) == ["failed_since"]
    assert roll.look(115, node, STEADY) == []


def on_trial(*items):
    roll = Roll(*items)
    roll.history.on_trial = ["w1"]
    return roll


def pair(here, elsewhere):
    """Gives two pods of one Deployment, with the status of these two."""
    items = running(m.deployment("web"), "w1", "w2")
    for pod, model in zip(items[2:], (here[-1], elsewhere[-1]), strict=True):
        pod["status"], pod["metadata"]["creationTimestamp"] = model["status"], model["metadata"]["creationTimestamp"]
    return items


@pytest.mark.parametrize("restarts", [0, 1])
def test_a_pod_that_fails_only_on_the_canary_fails_it_however_long_it_has_been_up_again(restarts):
    roll = on_trial(STEADY)
    assert roll.look(30, pair(web(25, created=20), STEADY)) == []
    assert roll.look(300, pair(web(50, restarts, created=20), STEADY)) == ["failed_since"]
    assert roll.stops_at_once
    assert roll.history.suspects == ["w1"]


def test_a_canary_of_an_earlier_run_is_still_on_trial():
    roll = Roll(STEADY)
    roll.history = History(on_trial=["w1"])
    assert roll.look(30, web(-100, created=-110)) == []
    assert roll.look(300, web(50, 1, created=-110)) == ["failed_since"]


@pytest.mark.parametrize(
    ("pod", "on_trial", "stops"),
    [
        (web(-86000, 1, created=-86300), ["w1"], True),
        (web(-86000, 1, created=-86300), [], False),
        (web(-86000, 0, created=-86300), ["w1"], False),
        (web(-86000, 1, created=-9e6), ["w1"], False),
        (web(-3600, 1, created=-86300), ["w1"], False),
    ],
    ids=["in the first minutes", "it has passed", "no crash", "the work restarted it", "hours later"],
)
def test_a_crash_between_two_runs_fails_the_canary_as_it_would_have_in_a_soak(pod, on_trial, stops):
    node = booted("w1")
    node["metadata"]["annotations"] = {Finished.KEY: Finished("roll", at=START - 86400).encode()}
    roll = Roll(STEADY)
    roll.history = History(on_trial=on_trial)
    roll.look(30, node, pod, after="a play")
    assert roll.stops_at_once == stops


def test_a_pod_that_fails_elsewhere_too_does_not_fail_the_canary():
    roll = on_trial(STEADY)
    roll.look(30, pair(web(25, created=20), STEADY))
    for seconds in (120, 130):
        assert roll.look(seconds, pair(web(50, 0, created=20), web(52))) == []


def test_a_pod_that_always_restarts_once_at_its_start_fails_the_canary_the_second_time():
    roll = on_trial(web(-9e6 + 20, 1, on="w2"))
    assert roll.look(100, web(30, 1, created=20)) == []
    assert roll.look(300, web(150, 2, created=20)) == ["failed_since"]


def test_a_pod_that_the_work_restarted_does_not_fail_the_canary():
    assert on_trial(web(-9e6)).look(100, web(30, 1)) == []


def test_a_slow_pod_of_a_rollout_does_not_fail_the_canary():
    def with_surge(status):
        deployment, replica_set, new, old = pair(web(25, created=20), STEADY)
        deployment["spec"]["replicas"] = 1
        return [deployment, replica_set, old, new | {"status": status}]

    roll = on_trial(STEADY)
    assert roll.look(30, with_surge({"phase": "Running"})) == []
    assert roll.look(120, with_surge(web(50)[-1]["status"])) == []


def test_one_reboot_of_a_node_that_has_had_the_work_stops_the_roll():
    roll = Roll(STEADY)
    assert roll.look(30, STEADY) == []
    assert roll.look(300, booted("w1", "second"), STEADY) == ["failed_since"]
    assert roll.stops_at_once
    assert roll.history.suspects == ["w1"]


def test_reboots_that_are_not_the_rolls():
    roll = Roll(STEADY)
    roll.look(30, STEADY)
    assert roll.look(40, booted("w2", "second"), STEADY) == []
    roll.look(50, booted("w1") | {"spec": {"unschedulable": True}}, STEADY)
    assert roll.look(60, booted("w1", "by another tool"), STEADY) == []
    roll.history.returned["w1"] = timestamp(START + 70)
    assert roll.look(80, booted("w1", "by a second turn of work"), STEADY) == []


def job(reason, on="w1", name="report", phase="Pending", created=20):
    """Gives one run of a CronJob, whose pod is waiting for this reason."""
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "report", "uid": "cron", "controller": True}
    workload, pod = running(m.job(name), on)
    workload["metadata"]["ownerReferences"] = [owner]
    pod["metadata"]["creationTimestamp"] = timestamp(START + created)
    code, _, message = reason.partition(": ")
    state = {"waiting": {"reason": code, "message": message}} if reason else {"terminated": {"exitCode": 1}}
    return [workload, pod | {"status": {"phase": phase, "containerStatuses": [{"state": state}]}}]


STARTS = {
    "the runtime fails": ([job("RunContainerError: cgroup")], True),
    "the runtime makes no container": ([job("CreateContainerError: snapshotter")], True),
    "the registry refuses the node": ([job("ErrImagePull: x509")], True),
    "no sandbox": ([job("ContainerCreating")], True),
    "a new pod": ([job("ContainerCreating", created=95)], False),
    "a slow pod beside one that has started": ([job("ContainerCreating"), web(25, created=20)], False),
    "its program fails": ([job("", phase="Failed")], False),
    "its program fails again": ([job("CrashLoopBackOff", phase="Running")], False),
    "its command does not exist": ([job('RunContainerError: exec: "repot": executable file not found')], False),
    "its image does not exist": ([job("ErrImagePull: report:2 not found")], False),
    "its Secret does not exist": ([job("CreateContainerConfigError: secret not found")], False),
    "on a node without the work": ([job("RunContainerError", on="w2")], False),
    "on both": ([job("RunContainerError"), job("RunContainerError", on="w2", name="report-2")], False),
}


@pytest.mark.parametrize(("items", "is_evidence"), STARTS.values(), ids=STARTS)
def test_a_jobs_pod_that_cannot_start_on_a_node_with_the_work_is_evidence(items, is_evidence):
    roll = Roll()
    assert roll.look(100, *items) == ["failed_since"] * is_evidence
    assert roll.history.suspects == ["w1"] * is_evidence


@pytest.mark.parametrize(("created", "stops"), [(20, True), (-100, False)])
def test_a_pod_that_has_ended_without_starting_stops_the_roll_at_once(created, stops):
    workload, pod = job("", phase="Failed", created=created)
    pod["status"]["containerStatuses"][0]["state"]["terminated"] = {"exitCode": 128, "reason": "StartError"}
    roll = Roll()
    assert roll.look(100, workload, pod) == ["failed_since"] * stops
    assert roll.stops_at_once == stops


def test_a_job_that_could_not_start_before_the_roll_is_no_evidence():
    assert Roll(job("ErrImagePull: denied", on="w2")).look(100, job("ErrImagePull: denied", name="report-2")) == []


def new_node(is_ready):
    return with_condition(booted("w3"), "Ready", is_ready)


def test_a_node_that_joins_is_not_the_rolls_doing_until_it_has_come_up():
    def agents(*nodes):
        return running(m.daemon_set("cni"), "w1", "w2", *nodes)

    roll = Roll(agents())
    assert roll.look(30, new_node(False), agents()) == []
    assert roll.look(40, new_node(True), agents()) == []
    assert roll.look(50, new_node(True), one_down(m.daemon_set("cni"), "w1", "w2", "w3")) == []
    assert roll.history.not_blamed == {}
    assert roll.look(60, new_node(True), agents("w3")) == []
    assert roll.look(70, new_node(False), agents("w3")) == ["node_not_ready"]
    assert roll.history.suspects == []


def test_a_node_that_joins_between_the_plan_and_the_first_look():
    roll = Roll()
    roll.history = History()
    assert roll.look(30, new_node(False)) == []
    assert roll.look(40, with_condition(booted("w2"), "Ready", False)) == ["node_not_ready"]


@pytest.mark.parametrize(("nodes", "suspects"), [(("w2", "w1"), ["w1"]), (("w1", "w2"), [])])
def test_a_degraded_workload_points_at_the_node_of_its_pod_that_is_down(nodes, suspects):
    roll = Roll(running(m.deployment("shop"), *nodes))
    assert roll.look(30, one_down(m.deployment("shop"), *nodes)) == ["workload_degraded"]
    assert roll.history.suspects == suspects
    assert not roll.stops_at_once
    roll.look(40, running(m.deployment("shop"), *nodes))
    assert roll.history.suspects == []


def deployed(node, reason, ready=2, replicas=2):
    """Someone has changed the image, and the new pod does not start."""
    deployment, *items, new = running(m.deployment("shop"), *["w2"] * ready, node)
    deployment["spec"]["replicas"], deployment["status"] = replicas, {"replicas": ready + 1, "updatedReplicas": 1}
    waiting = {"state": {"waiting": dict(zip(("reason", "message"), reason.split(": "), strict=True))}}
    return [deployment, *items, new | {"status": {"phase": "Pending", "containerStatuses": [waiting]}}]


@pytest.mark.parametrize(
    ("now", "after", "is_blamed"),
    [
        (deployed("w2", "ImagePullBackOff: denied"), "", False),
        (deployed("w2", "ImagePullBackOff: denied", ready=1), "", False),
        (deployed("w2", "ContainerCreating: .", replicas=3), "", False),
        (deployed("w1", "ErrImagePull: shop:2 not found"), "", False),
        (deployed("w1", "ImagePullBackOff: denied"), "", True),
        (deployed("w2", "ImagePullBackOff: denied", ready=0), "", True),
        (deployed("w2", "ImagePullBackOff: denied"), "a play", True),
    ],
)
def test_the_roll_is_blamed_only_for_what_can_be_its_doing(now, after, is_blamed):
    roll = Roll(running(m.deployment("shop"), "w2", "w2"))
    assert bool(roll.look(30, now, after=after)) == is_blamed
    assert bool(roll.history.not_blamed) != is_blamed


@pytest.mark.parametrize(
    ("now", "lost"),
    [
        ({"resources": {"nvidia.com/gpu": "4"}, "memory": "7900Mi"}, []),
        ({"resources": {"nvidia.com/gpu": "3"}}, ["offers 3 of nvidia.com/gpu, and offered 4 before"]),
        ({"memory": "4Gi"}, ["offers 4Gi of memory, and offered 8Gi", "offers 0 of nvidia.com/gpu, and offered 4"]),
    ],
)
def test_all_that_a_node_offered_is_compared(now, lost):
    earlier, cluster = cluster_of(m.node("w1", resources={"nvidia.com/gpu": "4"})), cluster_of(m.node("w1", **now))
    before = NodeBaseline(**asdict(facts_of(earlier, earlier.nodes["w1"])))
    found = [issue.finding for issue in resources_offered(NodeContext(cluster, cluster.nodes["w1"], before))]
    assert [item.code for item in found] == ["node_resources"] * len(lost)
    assert all(text in item.message for text, item in zip(lost, found, strict=True))
    taken_back = NodeContext(cluster, cluster.nodes["w1"], before, Expectations(restores_config=True))
    assert len(list(resources_offered(taken_back))) == sum("gpu" in text for text in lost)
