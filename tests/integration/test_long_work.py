"""What only needs time is given time."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.history import History
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import Policy
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.transfer import decode, encode
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import safe_drain
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.cluster_health_check import HealthRequest
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.drain_plan import DrainRequest
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll import take_out
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll.session import Envelope
from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.rolls import NOTE, Rolls
from tests.support import codes

HOSTS = ("w1", "w2", "w3")


def test_a_pod_gets_its_whole_grace_period_unless_a_timeout_is_set(lab, drain, monkeypatch):
    monkeypatch.setattr(safe_drain, "DEFAULT_TIMEOUT", "3s")
    lab.nodes("w1", "w2")
    lab.run(m.deployment("sockets", 2, terminationGracePeriodSeconds=3600, lab={"stop": 6}), on="w1")
    result = drain(timeout=None)
    assert not result["failed"], result["msg"]
    assert codes(result) == []
    drain(state="uncordoned")
    assert codes(drain(node="w2", timeout="3s"), "blocker") == ["pod_terminating"]


def test_the_end_of_the_window_ends_a_drain_that_only_waits_for_a_grace_period(lab, run):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("sockets", 2, terminationGracePeriodSeconds=3600, lab={"stop": 3000}), on="w1")
    attempts = take_out.Attempts(DrainRequest(["w1"], Policy(timeout=3, gives_time=True)))
    request = take_out.TakeOut(HealthRequest(Policy()), [attempts], starts_within=4)
    result = run(
        "roll_operation", request=encode(Envelope(f"{take_out.__name__}:take_out", (request,), "me", History(), "roll"))
    )
    taken = decode(result["answer"])[0]
    assert (taken.is_held_up, taken.in_service, lab.cordoned()) == (True, ["w1"], [])


@pytest.fixture
def rolls(lab, ansible):
    lab.nodes(*HOSTS)
    lab.run(m.job("training", own={"backoffLimit": 0}), m.deployment("web"), on="w2")
    rolls = Rolls(ansible, HOSTS)
    rolls.work(NOTE)
    return rolls


def test_a_node_waits_cordoned_for_its_job_while_the_roll_works_elsewhere(lab, rolls):
    [job] = lab.pods("training")
    with rolls.start() as process:
        wait_for(
            lambda: "w3" in rolls.worked and "w1" in rolls.worked and "waiting for up to 3h" in rolls.output,
            "the last wait",
            180,
        )
        assert lab.cordoned() == ["w2"]
        status = rolls.run(playbook="safeupgrade.k8s.status").output
        lab.kubelets.set_status(job, "Succeeded")
    assert process.returncode == 0, rolls.output
    assert "or up to 3h" in rolls.output
    assert "w2: cordoned since" in status
    assert "Job default/training on w2 has yet to finish" in status
    assert rolls.worked[-1] == "w2"
    assert lab.api.get("Job", "training")["status"]["succeeded"] == 1
    assert lab.leftovers() == []


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [({"safeupgrade_max_waves": 2}, "PAUSED. 2 of 3"), ({}, "STOPPED. 2 of 3")],
)
def test_a_pause_or_the_end_of_the_wait_lifts_that_cordon(lab, rolls, settings, verdict):
    run = rolls.run(pre_upgrade_timeout="8s", **settings)
    assert f"Summary of the roll: {verdict}" in run.output, run.output
    assert "w2 stays cordoned until the other waves are done" in run.output
    assert lab.cordoned() == []
    assert lab.ready("training") == 1
