"""What belongs to a whole roll outlives each of its runs, and depends on no node."""

import json

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll.home import read_status, request_pause
from tests.lab import manifests as m
from tests.unit.scenes import objects_of

from .test_controls import EVERYONE, NOTIFY, code_of_a_pause, hooks, interrupt, monitoring, on, posts  # noqa: F401

PLAYBOOKS = ("rolling_upgrade", "kubespray_upgrade")
PROMETHEUS = {"safeupgrade_prometheus": {"url": "http://p", "timeout": "1m"}}


def during(world, host, action):
    """Does something else while the work on a host runs."""

    def act():
        acting = world.acting
        del world.tasks["work"]
        action()
        world.acting = acting

    world.tasks["work"] = on(host, act)


def start_times(world):
    times = {}
    world.tasks["work"] = lambda host, _: times.update({host: world.now()})
    return times


@pytest.mark.parametrize("machine", ["laptop", "awx"])
def test_a_second_start_is_refused_and_tells_nobody(world, driver, machine, posts):  # noqa: F811
    seconds = []

    def start_again(*_):
        acting = world.acting
        del world.tasks["after_node"]
        seconds.append(world.run(driver, machine=machine, **NOTIFY, **hooks(world, "on_failure")))
        world.acting = acting

    world.tasks["after_node"] = on("w1", start_again)
    first = world.run(driver, **NOTIFY, **hooks(world, "after_node"))
    assert seconds[0].exit_code == 2
    assert "Another run (process 0 on laptop) began this roll at " in seconds[0].errors[0]
    assert first.exit_code == 0, first.text
    assert world.worked == EVERYONE
    assert [post["event"] for post in posts] == ["started", "finished"]
    assert "on_failure:cp" not in world.log
    assert world.marks == []


def test_one_roll_can_run_on_separate_hosts_side_by_side(world):
    during(world, "w1", lambda: world.run("rolling_upgrade", hosts=["w3"]))
    assert world.run("rolling_upgrade", hosts=["w1", "w2"]).exit_code == 0
    assert world.worked == ["w1", "w3", "w2"]
    assert world.marks == []


@pytest.mark.parametrize(
    ("machine", "hours", "take_over", "code"),
    [("laptop", 0, False, 0), ("awx", 0, False, 2), ("awx", 0, True, 0), ("awx", 7, False, 0)],
)
def test_a_run_that_was_killed_between_waves_gives_way(world, machine, hours, take_over, code):
    killed = world.playbook("rolling_upgrade")
    for _ in killed.tasks():
        if world.worked == ["cp"] and not world.cordoned:
            break
    killed.is_alive = False
    assert world.ask(read_status, machine="laptop").state == "killed"
    world.wait(hours * 3600)
    assert world.run("rolling_upgrade", machine=machine, safeupgrade_take_over=take_over).exit_code == code


def test_the_first_node_by_name_may_leave(world, driver):
    [world.server.objects["Node"]["a"]] = objects_of("a")
    seen = []

    def leave():
        del world.server.objects["Node"]["a"]
        seen.extend((world.ask(read_status).state, len(world.ask(request_pause, "grace", "").runs)))

    during(world, "w1", leave)
    run = world.run(driver)
    assert seen == ["running", 1]
    assert "PAUSED. 2 of 4 nodes done." in run.text


@pytest.mark.parametrize("driver", PLAYBOOKS)
def test_a_pause_while_the_run_is_planning_comes_before_the_first_wave(world, driver):
    run = world.playbook(driver)
    tasks = run.tasks()
    while not run.store.read().rolls:
        next(tasks)
    assert run.roll.schedule.waves == []
    assert world.ask(request_pause, "grace", "").runs == [run.name]
    list(tasks)
    assert (run.exit_code, world.log) == (0, [])
    assert "PAUSED. 0 of 4 nodes done." in run.output[-1]


@pytest.mark.parametrize("cause", ["window", "pause"])
def test_a_wave_that_waits_for_a_blocker_gives_way(world, driver, cause):
    [bare] = objects_of(m.pod("bare", "w1"))
    began, wait = world.now(), world.wait

    def wait_for_the_blocker(seconds):
        wait(seconds)
        if cause == "pause":
            world.ask(request_pause, "grace", "")
        if world.now() > began + 400:
            world.server.objects["Pod"].pop("bare", None)

    world.tasks["work"] = on("cp", lambda: world.server.objects["Pod"].update(bare=bare))
    world.wait = wait_for_the_blocker
    window = "5m" if cause == "window" else None
    run = world.run(driver, safeupgrade_health_timeout="10m", safeupgrade_stop_after=window)
    assert run.exit_code == code_of_a_pause(driver), run.text
    assert f"PAUSED. 1 of 4 nodes done.\n  {'Nothing starts after' if window else 'grace asked'}" in run.text
    assert (world.worked, world.cordoned) == (["cp"], [])


def test_the_counts_are_of_all_the_runs(world, driver, posts):  # noqa: F811
    for number in (1, 2, 3, 4):
        run = world.run(driver, safeupgrade_max_waves=1, **NOTIFY)
        assert f"{number} of 4 nodes done." in run.output[-1], run.text
        assert f"{number} of 4 nodes done." in posts[-1]["text"]
        if number < 4:
            assert world.ask(read_status)[:3] == ("paused", number, 4)
    assert "and its 4 runs took" in run.output[-1]
    assert world.marks == []


def test_a_run_that_is_refused_before_its_first_wave_counts_the_earlier_ones_too(world, driver):
    record = world.directory / "record.json"
    world.run(driver, safeupgrade_max_waves=2)
    world.set_ready("cp", False)
    run = world.run(driver, safeupgrade_record=str(record))
    assert "STOPPED. 2 of 4 nodes done." in run.text
    # In a play of one's own the preflight only reads, so the status is still that of the pause.
    assert world.ask(read_status)[:3] == ("paused" if driver == "own play" else "stopped", 2, 4)
    assert [node["node"] for node in json.loads(record.read_text())["runs"][0]["nodes"]] == ["w2", "w3"]


def test_the_record_counts_a_node_whose_work_was_done_when_the_cluster_stopped_the_roll(world):
    record = {"safeupgrade_record": str(world.directory / "record.json"), "safeupgrade_record_formats": "md"}
    world.tasks["work"] = on("w2", lambda: world.set_ready("db-0", False))
    assert world.run("rolling_upgrade", **record).exit_code == 2
    world.set_ready("db-0", True)
    assert "SUCCEEDED. 4 of 4 nodes done." in world.run("rolling_upgrade", **record).text
    assert "4 of 4 nodes done in 2 runs" in (world.directory / "record.md").read_text()


def test_a_skipped_node_that_an_earlier_run_left_out_is_said_to_stay_cordoned(world, driver):
    world.tasks["work"] = on("w2", lambda: {"failed": True, "msg": ""})
    world.run(driver)
    world.tasks["before_drain"] = on("w2", lambda: {"facts": {"safeupgrade_skip_node": True}})
    run = world.run(driver, **hooks(world, "before_drain"))
    assert "w2: SKIPPED, a hook set safeupgrade_skip_node. It stays CORDONED" in run.text


def test_the_preflight_of_a_rerun_forecasts_no_finished_node(world):
    world.tasks["work"] = on("w2", lambda: {"failed": True, "msg": ""})
    world.run("own play")
    [world.server.objects["Pod"]["bare"]] = objects_of(m.pod("bare", "w1"))
    world.tasks.clear()
    run = world.run("own play")
    assert run.exit_code == 0, run.text


@pytest.mark.parametrize("effect", [lambda: {"failed": True, "msg": ""}, interrupt])
def test_a_hook_that_did_not_pass_after_a_node_is_run_by_the_next_run(world, driver, effect):
    world.tasks["after_node"] = on("w2", effect)
    assert world.run(driver, **hooks(world, "after_node")).exit_code == 2
    world.tasks.clear()
    run = world.run(driver, **hooks(world, "after_node"))
    assert "SUCCEEDED. 4 of 4 nodes done." in run.text
    assert [entry[11:] for entry in world.log if entry.startswith("after_node")] == ["cp", "w1", "w2", "w2", "w3"]
    assert world.worked == EVERYONE


def test_a_changed_task_file_keeps_the_nodes_that_have_the_version_and_gets_a_canary_of_its_own(world):
    times = {}

    def upgrade(host, _):
        times[host] = world.now()
        world.node(host)["status"]["nodeInfo"]["kubeletVersion"] = "v1.34.3"

    world.tasks["work"] = upgrade
    settings = {"kube_version": "1.34.3", "safeupgrade_canary_soak": "10m"}
    world.run("rolling_upgrade", safeupgrade_stop_after="1m", **settings)
    (world.directory / "work.yml").write_text("# changed")
    run = world.run("rolling_upgrade", safeupgrade_max_parallel=2, **settings)
    assert "SUCCEEDED. 4 of 4 nodes done." in run.text
    assert [round(times[host] - times["w1"], -1) for host in ("w2", "w3")] == [600, 1200]


def test_a_limit_does_not_get_past_a_canary_that_has_failed(world, driver):
    world.tasks["work"] = on("w1", lambda: {"failed": True, "msg": ""})
    world.run(driver)
    run = world.run(driver, hosts=["w2", "w3"])
    assert (run.exit_code, world.worked) == (2, ["cp", "w1"])
    assert "An earlier run stopped at the canary, w1, and this one leaves it out." in run.text


@pytest.mark.parametrize("driver", ["own play", "overlay"])
def test_a_play_does_not_take_a_node_before_a_canary_that_has_failed(world, driver):
    world.tasks["work"] = on("w2", lambda: {"failed": True, "msg": ""})
    world.run(driver, hosts=["cp", "w2"])
    world.tasks.clear()
    run = world.run(driver)
    assert "w1: SKIPPED, the play has it before the canary, w2. Run the play again" in run.text
    assert "SUCCEEDED. 4 of 4 nodes done." in world.run(driver).text
    assert (world.worked, world.marks) == (["cp", "w2", "w2", "w3", "w1"], [])


@pytest.mark.parametrize("driver", ["rolling_upgrade", "kubespray_upgrade", "own play"])
def test_a_run_with_a_limit_is_a_part_of_the_paused_roll(world, driver):
    world.run(driver, safeupgrade_max_waves=2)
    limited = world.run(driver, hosts=["w2"])
    assert "SUCCEEDED. 3 of 4 nodes done." in limited.text
    assert "w3: not done, and left out of this run" in limited.text
    assert "It has left out w3" in world.ask(read_status).text
    assert "SUCCEEDED. 4 of 4 nodes done." in world.run(driver).text
    assert (world.worked, world.marks) == (EVERYONE, [])


def test_kubesprays_add_ons_are_still_owed_after_a_limit_has_taken_the_last_workers(world):
    world.run("kubespray_upgrade", safeupgrade_max_waves=2)
    owed = "Kubespray has yet to upgrade its add-ons."
    for worker in ("w2", "w3"):
        assert owed in world.run("kubespray_upgrade", hosts=[worker]).text
    assert owed in world.ask(read_status).text
    last = world.run("kubespray_upgrade")
    assert ("SUCCEEDED. 4 of 4 nodes done." in last.text, owed in last.text) == (True, False), last.text
    assert (world.worked, world.marks) == (EVERYONE, [])


def test_the_canary_soaks_once_however_the_roll_is_cut_up(world, driver):
    times = start_times(world)
    for _ in EVERYONE:
        world.run(driver, safeupgrade_max_waves=1, safeupgrade_canary_soak="10m")
    assert round(times["w2"] - times["w1"], -1) == 600
    assert times["w3"] == times["w2"]


def test_a_canary_that_a_pause_left_untried_is_tried_by_the_next_run(world, driver, monitoring):  # noqa: F811
    during(world, "w1", lambda: world.ask(request_pause, "grace", ""))
    assert world.run(driver, **PROMETHEUS).exit_code == code_of_a_pause(driver)
    monitoring.firing.append("ShopDown")
    run = world.run(driver, **PROMETHEUS)
    if driver == "kubespray_upgrade":  # It stops before kubespray's first play.
        assert "The alert ShopDown is firing" in run.text
    else:
        assert "The suspect is the canary, w1. It is cordoned and drained again." in run.text
        assert world.cordoned == ["w1"]
    assert (run.exit_code, world.worked) == (2, ["cp", "w1"])


def test_a_limit_does_not_get_past_an_untried_canary(world):
    times = start_times(world)
    world.run("rolling_upgrade", safeupgrade_stop_after="1m", safeupgrade_canary_soak="10m")
    world.run("rolling_upgrade", hosts=["w3"], safeupgrade_canary_soak="10m")
    assert round(times["w3"] - times["w1"], -1) == 600


def test_a_soak_that_is_longer_than_any_window_passes_between_the_runs(world):
    for worked in (["cp", "w1"], ["cp", "w1"], EVERYONE):
        world.run("rolling_upgrade", safeupgrade_stop_after="4h", safeupgrade_canary_soak="36h")
        assert world.worked == worked
        world.wait(24 * 3600)


def test_a_resumed_roll_has_no_second_canary(world):
    world.run("rolling_upgrade", safeupgrade_max_waves=2)
    run = world.run("rolling_upgrade", safeupgrade_max_parallel=2)
    assert [wave.hosts for wave in run.roll.schedule.waves] == [["w2", "w3"]]


def test_no_pod_is_started_on_a_canary_while_an_alert_fires(world, driver, monitoring):  # noqa: F811
    world.tasks["work"] = on("w1", lambda: monitoring.firing.append("ShopDown"))
    run = world.run(driver, **PROMETHEUS)
    assert "The suspect is the canary, w1." in run.text
    assert "Seeing that pods run on the canary" not in run.text


@pytest.mark.parametrize(("then", "seconds", "worked"), [("firing", 0, 2), ("inactive", 600, 4), ("pending", 960, 4)])
def test_an_alert_that_is_pending_after_the_canary_is_waited_for(world, monitoring, then, seconds, worked):  # noqa: F811
    times = start_times(world)

    def states():
        state = "inactive" if "w1" not in times else "pending" if world.now() < times["w1"] + 600 else then
        return {} if state == "inactive" else {"ShopDown": state}

    monitoring.states = states
    run = world.run("rolling_upgrade", **PROMETHEUS)
    assert len(world.worked) == worked, run.text
    assert round(times.get("w2", times["w1"]) - times["w1"], -1) == seconds
    assert ("The suspect is the canary" in run.text) == (then == "firing")
    assert ("neither cleared nor fired" in run.output[-1]) == (then == "pending")


def test_a_webhook_that_fails_is_warned_of_at_once(world, monkeypatch):
    module = "ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.webhook"
    monkeypatch.setattr(f"{module}.post", lambda *_: "it answered 404")
    run = world.run("rolling_upgrade", **NOTIFY)
    assert run.text.index("was not told that the roll has started: it answered 404") < run.text.index("Wave 1 of 4")


@pytest.mark.parametrize("state", ["stopped", "paused"])
def test_the_work_is_refused_as_its_own_undo(world, state):
    world.tasks["work"] = on("w1", lambda: {"failed": True, "msg": ""} if state == "stopped" else None)
    world.run("rolling_upgrade", hosts=["w1", "w2"], safeupgrade_max_waves=1)
    back = world.run("roll_back", hosts=["w1"], safeupgrade_hosts="w1")
    assert (back.exit_code, world.worked) == (2, ["w1"])
    assert "which is the work of the upgrade, and would do it again" in back.text


def test_the_work_that_the_inventory_names_is_no_undo_after_the_roll_either(world):
    inventory = {"w1": {"safeupgrade_tasks": world.file("work")}}
    back = world.run("roll_back", inventory, hosts=["w1"], safeupgrade_hosts="w1", safeupgrade_tasks=None)
    assert (back.exit_code, world.worked) == (2, [])
    assert "which is the work of the upgrade" in back.text


def test_a_strategy_other_than_linear_is_refused(world):
    run = world.run("own play", strategy="free")
    assert (run.exit_code, world.log, world.marks) == (2, [], [])
    assert "The play has the strategy free, and a roll needs strategy: linear" in run.errors[0]


@pytest.mark.parametrize(("rules", "worked"), [([], []), ([{"finding": "pool_empty"}], EVERYONE)])
def test_a_pool_with_no_node_is_a_blocker_under_every_driver(world, driver, rules, worked):
    run = world.run(driver, safeupgrade_pools=[{"name": "gpu", "selector": "gpu=true"}], safeupgrade_allow=rules)
    assert world.worked == worked, run.text
    assert ("[pool_empty]" in run.output[-1]) == (not rules)


@pytest.mark.parametrize("has_hook", [False, True])
def test_patching_leaves_out_the_nodes_that_need_nothing(world, has_hook):
    world.tasks["prepare"] = lambda host, _: {"facts": {"__safeupgrade_needs_nothing": host != "w2"}}
    settings = {"safeupgrade_tasks": "patch_and_reboot", "patch_and_reboot_only_if_needed": True}
    run = world.run("rolling_upgrade", **settings, **hooks(world, *["before_roll"] * has_hook))
    assert "SUCCEEDED. 1 of 1 node done." in run.text
    assert "cp, w1, w3: not due, it has nothing to install and needs no reboot" in run.output[-1]
    assert f"Upgrade plan: {'4 nodes' if has_hook else '1 node'} in" in run.text


def test_a_killed_run_keeps_its_record(world, tmp_path):
    killed = world.playbook("rolling_upgrade", safeupgrade_record=str(tmp_path / "record.json"))
    for _ in killed.tasks():
        if world.cordoned == ["w1"]:
            break
    [entry] = json.loads((tmp_path / "record.json").read_text())["runs"]
    assert entry["outcome"] == "unfinished"
    assert [node["outcome"] for node in entry["nodes"]] == ["done", "working", "not_started", "not_started"]
