"""The canary's trial with real pods, and what a roll tells of all its runs."""

import json

from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.history import History
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import Policy, Settings
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.transfer import encode
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.cluster_health_check import HealthRequest
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.drain_plan import DrainRequest
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll import canary
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.roll.session import Envelope
from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.rolls import HOLD, NOTE, Rolls, only_on

from .test_kured import Kured

PAUSE_IMAGE = {"status": {"images": [{"names": ["registry.k8s.io/pause:3.10"], "sizeBytes": 1}]}}


def uids(lab, node):
    return {pod["metadata"]["uid"] for pod in lab.pods(on=node)}


def test_a_canary_where_no_pod_starts_is_found_before_the_pause_and_again_by_the_rerun(lab, ansible):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web"), on="w1")
    rolls, observer = Rolls(ansible, ("w1", "w2")), lab.observe()
    rolls.work(NOTE)
    rolls.variables |= {"safeupgrade_max_waves": 1, "pre_upgrade_timeout": "4s"}
    lab.kubelets.failing_nodes["w1"] = "RunContainerError"
    for _ in range(2):
        run = rolls.run()
        assert run.code == 2, run.output
        assert "The suspect is the canary, w1. It is cordoned and drained again." in run.output
        assert lab.cordoned() == ["w1"]
    assert rolls.worked == ["w1", "w1"]
    assert observer.lowest["web"] == 1


def test_a_node_whose_hook_has_not_agreed_gives_no_pod_and_a_short_lived_one_is_tried(lab, ansible):
    lab.nodes("w1", "w2")
    lab.api.patch("Node", "w1/status", PAUSE_IMAGE)
    lab.run(m.deployment("web", 2), on="w2")
    rolls, before = Rolls(ansible, ("w1", "w2"), "own play"), uids(lab, "w2")
    rolls.work(NOTE)
    rolls.tasks("safeupgrade_before_drain", only_on("w2", {"set_fact": {"safeupgrade_skip_node": True}}))
    started = set(lab.kubelets.started_at)
    run = rolls.run()
    assert run.code == 0, run.output
    assert "w2: SKIPPED, a hook set safeupgrade_skip_node" in run.output
    assert uids(lab, "w2") == before
    assert len(set(lab.kubelets.started_at) - started) == 1
    assert lab.api.list("Pod", fieldSelector="spec.nodeName=w1") == []


def test_the_pod_of_a_killed_trial_is_deleted_and_proves_nothing(lab, run):
    lab.nodes("w1", "w2")
    lab.namespace("kube-system")
    lab.run(m.deployment("web"), on="w2")
    spec = {"nodeName": "w1", "containers": [m.container()], "terminationGracePeriodSeconds": 0}
    lab.create(m.make("Pod", "left", "kube-system", labels={"safeupgrade.k8s/canary": "true"}) | {"spec": spec})
    donors = DrainRequest(["w2"], Policy(by_node={"w2": Settings()}, timeout=30))
    call = (f"{canary.__name__}:try_canary", (["w1"], HealthRequest(Policy()), donors))
    assert "answer" in run("roll_operation", request=encode(Envelope(*call, "me", History())))
    assert (lab.api.list("Pod", "kube-system"), len(lab.pods("web", on="w1"))) == ([], 1)


def test_the_trial_lifts_no_cordon_of_another_run(lab, run, drain, monkeypatch):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web"), on="w2")
    record, choose = json.dumps({"version": 1, "holder": "awx/7/elsewhere/1.", "since": "noon"}), canary.trial_for

    def choose_and_lose_the_node(*arguments):
        drain(node="w2", state="cordoned")
        lab.api.patch("Node", "w2", {"metadata": {"annotations": {"safeupgrade.k8s/roll": record}}})
        return choose(*arguments)

    monkeypatch.setattr(canary, "trial_for", choose_and_lose_the_node)
    donors = DrainRequest(["w2"], Policy(by_node={"w2": Settings()}, timeout=30))
    call = (f"{canary.__name__}:try_canary", (["w1"], HealthRequest(Policy()), donors))
    assert "answer" in run("roll_operation", request=encode(Envelope(*call, "me", History())))
    assert lab.cordoned() == ["w2"]
    assert lab.node("w2")["metadata"]["annotations"]["safeupgrade.k8s/roll"] == record


def test_the_last_summary_tells_the_harm_of_an_earlier_run_and_kured_is_held_meanwhile(lab, ansible):
    lab.nodes("w1", "w2")
    lab.run(m.stateful_set("db", lab={"start": "1"}), m.job("report"), on="w1")
    kured = Kured(lab, 1)
    lab.settle()
    rolls = Rolls(ansible, ("w1", "w2"), "own play")
    rolls.work(only_on("w2", HOLD))
    paused = rolls.run(safeupgrade_max_waves=1)
    assert "PAUSED. 1 of 2 nodes done." in paused.output, paused.output
    assert kured.can_acquire()
    harm = [line for line in paused.output.splitlines() if line.startswith(("Down: ", "Lost: "))]
    assert harm[0].startswith("Down: StatefulSet default/db had no Ready pod for ")
    assert harm[1].endswith("lost its run, which its Job has to repeat.")
    with rolls.start() as process:
        wait_for(rolls.holding("w2").exists, "the work on w2", timeout=120)
        assert not kured.can_acquire()
        rolls.holding("w2").unlink()
        assert process.wait(120) == 0, rolls.output
    assert "SUCCEEDED. 2 of 2 nodes done." in rolls.output
    assert set(harm) <= set(rolls.output.splitlines())
    assert kured.can_acquire()
    assert lab.leftovers() == []


def test_a_start_past_the_drain_says_that_the_node_was_not_drained(lab, ansible):
    lab.nodes("w1")
    before, after = ({"import_role": {"name": f"safeupgrade.k8s.{name}_upgrade"}} for name in ("pre", "post"))
    play = {"hosts": "all", "gather_facts": False, "tasks": [before, {"name": "Work", **NOTE}, after]}
    run = Rolls(ansible, ("w1",)).run("--start-at-task=Work", playbook=ansible.write("play.yml", [play]))
    assert "w1: verified, but it was NOT DRAINED" in run.output, run.output


def test_a_node_that_safe_drain_has_parked_is_no_leftover(lab, run, drain):
    lab.nodes("w1", "w2")
    drain()
    result = run("upgrade_state", state="recovered")
    assert result["leftovers"] == []
    assert "Taken out with safe_drain" in result["text"]
    assert lab.cordoned() == ["w1"]
