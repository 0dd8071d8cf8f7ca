"""What happens to a node that has had the work, and beside it, while a roll is at the next node."""

from contextlib import contextmanager

import pytest

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.lab.kubelets import node_condition
from tests.rolls import HOLD, NOTE, Rolls, only_on


@pytest.fixture
def rolls(lab, ansible):
    lab.nodes("w1", "w2", "w3")
    rolls = Rolls(ansible, ["w1", "w2", "w3"])
    rolls.work(NOTE, only_on("w2", HOLD))
    return rolls


@contextmanager
def during_the_work_on_w2(rolls, **variables):
    with rolls.start(safeupgrade_max_parallel=1, **variables) as process:
        try:
            wait_for(rolls.holding("w2").exists, "the work on w2")
            yield process
            rolls.holding("w2").unlink()
            process.wait(120)
        finally:
            process.kill()


def test_a_reboot_stops_the_roll_without_waiting_and_a_node_that_joins_is_not_blamed(lab, rolls):
    with during_the_work_on_w2(rolls, safeupgrade_health_timeout="1h") as process:
        joining = m.node("new")
        joining["status"]["conditions"] = [node_condition("Ready", False)]
        lab.api.create(joining)
        lab.kubelets.reboot("w1")
    assert process.returncode == 2, rolls.output
    assert rolls.worked == ["w1", "w2"]
    assert "Node w1 has rebooted since the work there" in rolls.output
    assert "[node_not_ready]" not in rolls.output


def test_a_job_that_cannot_start_there_stops_the_roll(lab, rolls):
    with during_the_work_on_w2(rolls, safeupgrade_health_timeout="3s") as process:
        lab.kubelets.failing_nodes["w1"] = "RunContainerError"
        lab.create(m.job("report", nodeSelector={m.HOSTNAME: "w1"}))
        wait_for(lambda: "RunContainerError" in str(lab.pods("report")), "the Job's pod to fail")
    assert process.returncode == 2, rolls.output
    assert rolls.worked == ["w1", "w2"]
    assert "cannot start on w1, which has had the work: RunContainerError" in rolls.output
