"""Pools, the status and the way back, under every driver that has them."""

import json

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll.home import read_status, request_pause

from .test_controls import FAILS, monitoring, on  # noqa: F401

PLAYBOOKS = ("rolling_upgrade", "kubespray_upgrade")
PROMETHEUS = {"safeupgrade_prometheus": {"url": "http://prometheus"}}


def status(world):
    return world.ask(read_status)._asdict()


@pytest.mark.parametrize("driver", PLAYBOOKS)
@pytest.mark.parametrize("members", [{"selector": "kubernetes.io/hostname in (w2, w3)"}, {"group": "gpu"}])
def test_a_pool_has_its_own_turn_canary_and_soak(world, driver, members):
    world.groups["gpu"], times = ["w2", "w3"], {}
    world.tasks["work"] = lambda host, _: times.update({host: world.now()})
    pools = [{"name": "gpu", **members, "soak": "10m"}]
    run = world.run(driver, safeupgrade_pools=pools, safeupgrade_max_parallel="100%")
    assert (run.exit_code, world.worked) == (0, ["cp", "w2", "w3", "w1"]), run.text
    assert times["w3"] - times["w2"] >= 600
    assert [wave.hosts for wave in run.roll.schedule.waves if wave.is_canary] == [["w2"], ["w1"]]


@pytest.mark.parametrize(("width", "worked"), [(1, []), (2, ["w1", "w2", "w3"])])
def test_a_batch_that_is_too_wide_for_its_pool_is_refused(world, width, worked):
    pools = [{"name": "gpu", "selector": "kubernetes.io/hostname in (w1, w2)", "max_parallel": width}]
    run = world.run("overlay", hosts=["w1", "w2", "w3"], serial=3, safeupgrade_pools=pools)
    assert (world.worked, "than the pool gpu allows" in run.text) == (worked, not worked), run.text


def test_an_unknown_group_is_refused(world, driver):
    run = world.run(driver, safeupgrade_pools=[{"name": "gpu", "group": "kube_nodes"}])
    assert (run.exit_code, world.worked, "Did you mean 'kube_node'" in run.text) == (2, [], True), run.text


def test_the_status_follows_the_roll_from_another_machine(world, driver):
    seen = {}

    def look(host, _):
        seen[host] = status(world)
        world.wait(100)
        return FAILS if host == "w3" else None

    world.tasks["work"] = look
    assert status(world)["text"] == "No roll is running, and none is waiting to be resumed."
    world.run(driver, safeupgrade_operator="ada")
    for expected in (
        "is running: 2 of 4 nodes done",
        "ada started it",
        "should end at",
        "w2: drained, and being worked on",
    ):
        assert expected in seen["w2"]["text"]
    stopped = status(world)["text"]
    assert ("has stopped: 3 of 4 nodes done" in stopped, "failed with the return code 28 on w3" in stopped) == (
        True,
        True,
    ), stopped
    assert "no space left" not in json.dumps([world.server.objects["Node"], world.server.leases])
    world.tasks.clear()
    assert (world.run(driver).exit_code, status(world)["state"], world.marks) == (0, "none", [])


def test_a_pause_has_its_author_and_its_reason(world, driver):
    world.tasks["work"] = on("w1", lambda: world.ask(request_pause, "grace", "The database is slow") and None)
    expected = "grace asked for a pause at 2027-01-15T08:00:00Z: The database is slow."
    assert expected in world.run(driver).text
    assert (status(world)["state"], expected in status(world)["text"]) == ("paused", True)


@pytest.mark.parametrize("driver", PLAYBOOKS)
def test_the_harm_of_a_canary_does_not_refuse_its_way_back(world, driver, monitoring):  # noqa: F811
    def harm():
        monitoring.firing.append("ErrorsHigh")

    world.tasks["work"] = on("w1", harm)
    run = world.run(driver, **PROMETHEUS)
    assert (run.exit_code, world.cordoned) == (2, ["w1"]), run.text
    assert "safeupgrade.k8s.roll_back -e safeupgrade_hosts=w1 -e safeupgrade_apply=true" in run.text
    world.set_ready("db-0", False)
    back = world.run(
        "roll_back",
        hosts=["w1"],
        safeupgrade_hosts="w1",
        safeupgrade_tasks=world.file("undo"),
        kube_version="1.34.3",
        **PROMETHEUS,
    )
    assert (back.exit_code, world.log[-1], world.cordoned, "w1: taken back" in back.text) == (0, "undo:w1", [], True), (
        back.text
    )


@pytest.mark.parametrize(("hosts", "cause"), [("cp", "Restore the backup"), (None, "Name the workers")])
def test_the_way_back_is_only_for_named_workers(world, hosts, cause):
    run = world.run("roll_back", hosts=[hosts or "w1"], safeupgrade_hosts=hosts)
    assert (run.exit_code, world.worked, cause in run.text) == (2, [], True), run.text
