"""Add-ons that change on every node, and static pods, under every driver. The work on cp is what changes them."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import timestamp
from tests.lab import manifests as m
from tests.unit.scenes import objects_of, running

TIMEOUT = 600
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
CRITICAL = {"priority": 2_000_000_000}
EVERYONE = ["cp", "w1", "w2", "w3"]


def down(reason):
    state = {"waiting": {"reason": reason}} if reason else {"running": {}}
    phase = "Running" if reason in ("", "CrashLoopBackOff") else "Pending"
    return {"phase": phase, "containerStatuses": [{"state": state}]}


def add(world, *items):
    objects = objects_of(*items)
    for item in objects:
        item["metadata"]["resourceVersion"] = "1"
        world.server.objects[item["kind"]][item["metadata"]["name"]] = item
    return objects


def during_the_work_on(world, node, change):
    def work(host, _variables):
        if host == node:
            change()

    world.tasks["work"] = work


def new_image(workload):
    workload["spec"]["template"]["spec"]["containers"][0]["image"] += "-new"


def stuck_deployment(world, reason, during="cp", **spec):
    """Its new template makes one more pod, on a node that the roll never takes, and that pod stays down."""
    *items, new = objects_of(running(m.deployment("app", **spec), "spare", "spare", "spare"))
    deployment = add(world, items)[0]
    deployment["spec"]["replicas"] = 2

    def change():
        new_image(deployment)
        deployment["status"] = {"replicas": 3, "updatedReplicas": 1}
        new["metadata"]["creationTimestamp"] = timestamp(world.now())
        add(world, new | {"status": down(reason)})

    during_the_work_on(world, during, change)


class DaemonSetRollout:
    """It replaces one pod after another, each of which takes so long to get Ready, or fails."""

    def __init__(self, world, seconds, failing=""):
        self._world, self._seconds, self._failing, self.began = world, seconds, failing, None
        self._set, *self._pods = add(world, running(m.daemon_set("cni", **CRITICAL), *EVERYONE, "spare"))
        self._report(len(self._pods))
        self.duration, answer = seconds * len(self._pods), world.server.open
        during_the_work_on(world, "cp", self.begin)
        world.server.open = lambda *request: self._advance() or answer(*request)

    def begin(self):
        new_image(self._set)
        self.began = self._world.now()

    def _report(self, updated):
        self._set["status"] = {"desiredNumberScheduled": len(self._pods), "updatedNumberScheduled": updated}

    def _advance(self):
        if self.began is None:
            return
        done = int((self._world.now() - self.began) // self._seconds)
        self._report(min(done + 1, len(self._pods)))
        for number, pod in enumerate(reversed(self._pods)):
            fails = number <= done and pod["spec"]["nodeName"] == self._failing
            pod["status"] = down("CrashLoopBackOff") if fails else down("") if number == done else READY


def roll(world, driver, **variables):
    return world.run(driver, safeupgrade_health_timeout=str(TIMEOUT), **variables)


FAILURES = {
    "DNS never gets Ready": ("", CRITICAL, "critical_pod"),
    "a controller crashes": ("CrashLoopBackOff", {}, "rollout_failed"),
    "its image is not there": ("ImagePullBackOff", {}, "rollout_failed"),
}


@pytest.mark.parametrize(("reason", "spec", "code"), FAILURES.values(), ids=FAILURES)
def test_a_template_that_the_control_plane_got_and_that_fails_stops_the_roll_there(world, driver, reason, spec, code):
    stuck_deployment(world, reason, **spec)
    run = roll(world, driver)
    assert run.exit_code == 2, run.text
    assert world.worked == ["cp"]
    assert f"[{code}]" in run.text

    again = roll(world, driver)
    assert again.exit_code == 2, again.text
    assert world.worked == ["cp"]


def test_a_rule_accepts_an_application_that_failed_at_that_moment(world, driver):
    stuck_deployment(world, "CrashLoopBackOff")
    run = roll(world, driver, safeupgrade_allow=[{"finding": "rollout_failed", "name": "app"}])
    assert run.exit_code == 0, run.text


@pytest.mark.parametrize("reason", ["", "ContainerCreating"])
def test_an_application_that_is_only_slow_stops_nothing_and_is_waited_for_once(world, reason):
    stuck_deployment(world, reason)
    began = world.now()
    run = roll(world, "rolling_upgrade")
    assert run.exit_code == 0, run.text
    assert TIMEOUT <= world.now() - began < 2 * TIMEOUT


def test_a_template_that_changes_during_the_work_on_a_worker_is_not_the_rolls_doing(world, driver):
    stuck_deployment(world, "CrashLoopBackOff", during="w2")
    run = roll(world, driver)
    assert run.exit_code == 0, run.text


def test_a_healthy_rollout_is_waited_for_as_long_as_it_makes_progress(world, driver):
    rollout, begun = DaemonSetRollout(world, TIMEOUT * 0.8), {}
    begin = world.tasks["work"]
    world.tasks["work"] = lambda host, variables: begun.update({host: world.now()}) or begin(host, variables)
    run = roll(world, driver)
    assert run.exit_code == 0, run.text
    assert min(begun[worker] for worker in world.workers) >= rollout.began + rollout.duration


def test_so_is_one_that_a_play_of_kubespray_starts(world):
    rollout = DaemonSetRollout(world, TIMEOUT * 0.8)
    world.tasks = {"kubernetes_apps": lambda *_: rollout.begin()}
    run = roll(world, "kubespray_upgrade")
    assert run.exit_code == 0, run.text
    assert world.now() >= rollout.began + rollout.duration


def test_progress_elsewhere_does_not_put_off_the_stop_for_a_failing_pod(world, driver):
    rollout = DaemonSetRollout(world, TIMEOUT * 0.8, failing="spare")
    run = roll(world, driver)
    assert run.exit_code == 2, run.text
    assert world.worked == ["cp"]
    assert world.now() - rollout.began < TIMEOUT * 1.5


def test_a_rollout_that_makes_no_progress_for_the_timeout_stops_the_roll(world, driver):
    DaemonSetRollout(world, TIMEOUT * 2)
    run = roll(world, driver)
    assert run.exit_code == 2, run.text
    assert world.worked == ["cp"]


def test_a_static_pod_that_crashes_keeps_its_node_out(world, driver):
    (pod,) = add(world, m.static_pod("kube-vip", "cp"))
    during_the_work_on(world, "cp", lambda: pod.update(status=down("CrashLoopBackOff")))
    for _ in ("the run", "a rerun"):
        run = world.run(driver)
        assert run.exit_code == 2, run.text
        assert world.cordoned == ["cp"]
        assert "The static pod kube-system/kube-vip on cp was Ready before the work" in run.text


def test_a_rule_accepts_a_static_pod_that_the_work_removes(world, driver):
    add(world, m.static_pod("nginx-proxy", "w1"))
    during_the_work_on(world, "w1", lambda: world.server.objects["Pod"].pop("nginx-proxy-w1", None))
    stopped = world.run(driver)
    assert "{finding: static_pod, namespace: kube-system, name: nginx-proxy}" in stopped.text
    rule = {"finding": "static_pod", "namespace": "kube-system", "name": "nginx-proxy"}
    run = world.run(driver, safeupgrade_allow=[rule])
    assert run.exit_code == 0, run.text
    assert world.cordoned == []


def test_a_static_pod_that_was_down_before_stops_nothing(world, driver):
    add(world, m.static_pod("kube-vip", "cp") | {"status": down("CrashLoopBackOff")})
    run = world.run(driver)
    assert run.exit_code == 0, run.text
