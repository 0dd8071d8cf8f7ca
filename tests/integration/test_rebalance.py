"""A roll leaves each workload as widely spread as it found it, or names it."""

import pytest

from tests.chaos.runs import Playbook
from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.rolls import HOLD, NOTE, Rolls, only_on

ZONES = ("a1", "b1", "c1")


def homes(lab, app):
    return sorted(pod["spec"]["nodeName"] for pod in lab.pods(app))


def one_on_each(lab, make, app, nodes, **options):
    lab.run(make(app, 1, **options), on=nodes[0])
    for count, node in enumerate(nodes[1:], 2):
        others = [name for name in lab.versions() if name != node]
        lab.cordon(*others)
        lab.api.patch(make(app)["kind"], app, {"spec": {"replicas": count}})
        lab.settle()
        lab.cordon(*others, value=None)


def rolls_of(ansible, hosts, driver="rolling_upgrade"):
    rolls = Rolls(ansible, hosts, driver)
    rolls.work(NOTE)
    return rolls


def test_each_zone_gets_its_pod_back_and_what_cannot_move_is_named(lab, ansible):
    lab.nodes(*(m.node(name, labels={m.ZONE: name[0]}) for name in ZONES))
    one_on_each(lab, m.deployment, "web", ZONES)
    one_on_each(lab, m.stateful_set, "store", ZONES)
    one_on_each(lab, m.stateful_set, "cache", ZONES, empty_dirs={"/var/lib/data": ""})
    lab.create(m.service("web"), m.budget("store", maxUnavailable=1))
    rolls, observer = rolls_of(ansible, ZONES), lab.observe()
    run = rolls.run(safeupgrade_delete_emptydir_data=True)
    assert run.code == 0, run.output
    assert homes(lab, "web") == homes(lab, "store") == list(ZONES)
    assert observer.lowest == {"web": 3, "store": 2, "cache": 2}
    summary = run.output.partition("Summary of the roll: SUCCEEDED")[2]
    assert "The rebalance moved 2 pods." in summary
    assert "[spread_lost] StatefulSet default/cache has 3 pods in 2 zones" in summary
    assert "would lose the data in its emptyDir" in summary
    assert lab.leftovers() == []


@pytest.fixture
def pair(lab):
    lab.nodes("w1", "w2")
    one_on_each(lab, m.deployment, "web", ("w1", "w2"))
    return lab


def test_without_the_rebalance_the_workload_is_still_named(pair, ansible):
    run = rolls_of(ansible, ("w1", "w2")).run(safeupgrade_rebalance=False)
    assert run.code == 0, run.output
    assert homes(pair, "web") == ["w1", "w1"]
    assert "[spread_lost] Deployment default/web has 2 pods on 1 node" in run.output


def test_a_rebalance_that_fails_is_undone_and_fails_no_upgrade(pair, ansible):
    rolls, observer = Rolls(ansible, ("w1", "w2")), pair.observe()
    rolls.work(only_on("w2", HOLD))
    with rolls.start(pre_upgrade_timeout="8s") as process:
        wait_for(rolls.holding("w2").exists, "the last work", 120)
        pair.kubelets.failing_nodes["w2"] = "RunContainerError"
        rolls.holding("w2").unlink()
    assert process.returncode == 0, rolls.output
    assert "The rebalance has failed" in rolls.output
    assert "[spread_lost] Deployment default/web" in rolls.output
    assert observer.lowest["web"] >= 1
    assert pair.leftovers() == []


@pytest.mark.parametrize(
    ("driver", "ending"),
    [("rolling_upgrade", "pause"), ("rolling_upgrade", "SIGKILL"), ("own play", "SIGTERM")],
)
def test_a_rerun_finishes_the_rebalance_and_repeats_no_work(pair, ansible, driver, ending):
    rolls = Rolls(ansible, ("w1", "w2"), driver)
    rolls.work(NOTE, only_on("w2", HOLD))
    with rolls.start() as process:
        wait_for(rolls.holding("w2").exists, "the last work", 120)
        pair.kubelets.failing_nodes["w2"] = "ContainerCreating"
        if ending == "pause":
            assert rolls.run(playbook="safeupgrade.k8s.pause").code == 0
        rolls.holding("w2").unlink()
        if ending != "pause":
            wait_for(lambda: pair.pods("web", on="w2"), "the hand-over", 120)
            Playbook(process, ansible.directory / "output").send(ending)
    expected = {
        "pause": "only the rebalance is left",
        "SIGTERM": "INTERRUPTED. 2 of 2 nodes done",
        "SIGKILL": "Rebalancing",
    }
    assert expected[ending] in rolls.output
    pair.kubelets.failing_nodes.clear()
    pair.kubelets.revive("w2")
    run = rolls.run()
    assert run.code == 0, run.output
    assert rolls.worked == ["w1", "w2"]
    wait_for(lambda: homes(pair, "web") == ["w1", "w2"])
    assert pair.leftovers() == []


def test_a_roll_that_is_finished_under_a_limit_leaves_nothing_behind(lab, ansible):
    lab.nodes("w1", "w2")
    rolls = rolls_of(ansible, ("w1", "w2"))
    assert rolls.run(safeupgrade_max_waves=1).code == 0
    run = rolls.run("--limit", "w2")
    assert "SUCCEEDED. 2 of 2" in run.output, run.output
    assert lab.leftovers() == []


def test_a_node_that_this_run_leaves_out_keeps_its_own_settings(pair, ansible):
    rolls = rolls_of(ansible, ("w1", "w2"))
    rolls.inventory["all"]["hosts"]["w1"] = {"drain_pod_selector": "app=other"}
    run = rolls.run("--limit", "w2")
    assert run.code == 0, run.output
    assert homes(pair, "web") == ["w1", "w1"]
    assert "[spread_lost] Deployment default/web" in run.output
