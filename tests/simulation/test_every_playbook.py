"""Every control, on every playbook that changes a node."""

import json

import pytest

from .test_controls import NOTIFY, hooks, monitoring, posts  # noqa: F401
from .world import DRIVERS

REMOVALS = ("remove_node", "kubespray_remove_node", "overlay removal")
pytestmark = pytest.mark.parametrize("playbook", [*DRIVERS, "roll_back", *REMOVALS])


@pytest.fixture
def take_w1(world, playbook):
    """Runs the playbook on w1, and says in `was_taken` whether that has been cordoned."""
    writes = []
    world.server.on_node_write = lambda _, after: writes.append(after["spec"].get("unschedulable"))
    named = {"safeupgrade_hosts": "w1"} if playbook in ("roll_back", "remove_node") else {"node": "w1"}

    def take_w1(**variables):
        run = world.run(playbook, hosts=["w1"], **named, **variables)
        run.was_taken = any(writes)
        return run

    return take_w1


def test_it_takes_the_node_with_no_control_set(take_w1, world, playbook):
    run = take_w1()
    assert (run.exit_code, run.was_taken) == (0, True), run.text
    assert ("w1" in world.server.objects["Node"]) == (playbook != "remove_node")


def test_it_changes_nothing_unless_it_is_to_apply(take_w1, world):
    assert not take_w1(safeupgrade_apply=False).was_taken
    assert (world.log, world.marks) == ([], [])


@pytest.mark.parametrize("setting", [{"safeupgrade_max_waves": 0}, {"safeupgrade_stop_after": "2020-01-01T00:00:00"}])
def test_it_pauses(take_w1, world, setting):
    run = take_w1(**setting)
    assert "Summary of the roll: PAUSED" in run.text
    assert (run.was_taken, world.log) == (False, [])


def test_it_asks_prometheus(take_w1, monitoring, playbook):  # noqa: F811
    rules, asked = monitoring.states, []
    monitoring.states = lambda: asked.append(1) or ({"ShopDown": "firing"} if len(asked) > 1 else rules())
    run = take_w1(safeupgrade_prometheus={"url": "http://p"})
    assert (run.exit_code, run.was_taken) == (2, False)
    assert "The alert ShopDown is firing" in run.text


def test_it_waits_for_the_gates(take_w1):
    gate = {"name": "mine", "api_version": "example.org/v1", "kind": "Thing", "require": "status.ready"}
    run = take_w1(safeupgrade_gates=[gate])
    assert (run.exit_code, run.was_taken) == (2, False)
    assert "The gate mine is for a Thing" in run.text


def test_it_silences_notifies_records_and_runs_its_hooks(take_w1, world, monitoring, posts):  # noqa: F811
    record, names = world.directory / "record.json", ("before_roll", "before_drain", "after_roll")
    run = take_w1(
        safeupgrade_alertmanager={"url": "http://a"}, safeupgrade_record=str(record), **NOTIFY, **hooks(world, *names)
    )
    assert run.exit_code == 0, run.text
    assert monitoring.active(lingering=True) == ["w1"]
    assert [post["event"] for post in posts] == ["started", "finished"]
    assert json.loads(record.read_text())["runs"][0]["nodes"][0]["left_at"]
    assert [entry for entry in world.log if entry.startswith(names)] == [f"{name}:w1" for name in names]


def test_it_stops_at_a_hook_that_fails(take_w1, world):
    world.tasks["before_drain"] = lambda *_: {"failed": True, "msg": ""}
    run = take_w1(**hooks(world, "before_drain", "on_failure"))
    assert (run.exit_code, run.was_taken) == (2, False)
    assert world.log[-1] == "on_failure:w1"
