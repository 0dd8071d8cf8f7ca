"""A roll that is left alone: hosts that fail, vanish or end, kills, reruns, and a second run."""

import json
import os
import signal
import time

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.lab.proxy import LOSE_REPLY
from tests.rolls import HOLD, NOTE, Rolls, only_on
from tests.support import codes, finding

PING = {"ansible.builtin.raw": "true"}
RECORD, CORDON = "safeupgrade.k8s/roll", "safeupgrade.k8s/cordon"


def vanish(rolls, host):
    return only_on(host, {"ansible.builtin.set_fact": rolls.unreachable()})


def test_a_control_plane_host_that_vanishes_between_two_tasks_stops_the_roll(lab, each_ansible):
    lab.nodes(*map(m.control_plane_node, ("cp1", "cp2", "cp3")))
    rolls = Rolls(each_ansible, ("cp1", "cp2", "cp3"))
    rolls.work(NOTE, vanish(rolls, "cp1"), PING)
    run = rolls.run()
    assert run.code != 0
    assert (rolls.worked, lab.cordoned()) == (["cp1"], ["cp1"])
    assert "  cp1: STOPPED HERE\n" in run.output, run.output
    assert "  cp2: not started\n" in run.output


def test_one_nodes_failure_does_not_cut_its_siblings_off_and_a_rerun_resumes(lab, ansible):
    hosts = [f"w{number}" for number in range(1, 7)]
    lab.nodes(*hosts)
    rolls = Rolls(ansible, hosts)
    faults = [
        only_on("w2", {"name": "Break", "ansible.builtin.fail": {}}),
        vanish(rolls, "w3"),
        only_on("w4", {"ansible.builtin.meta": "end_host"}),
    ]
    rolls.work({"block": faults, "when": "breaks"}, PING, NOTE)
    stopped = rolls.run(breaks=True, safeupgrade_max_parallel=4)
    assert stopped.code != 0
    assert (rolls.worked, lab.cordoned()) == (["w1", "w5"], ["w2", "w3"]), stopped.output
    for line in (
        "  w2: STOPPED HERE\n    The task 'Break' failed on w2, which stays cordoned.\n",
        "  w3: STOPPED HERE\n    Its host failed or became unreachable.",
        "  w4: SKIPPED, its task file ended early",
        "  w5: upgraded",
        "  w6: not started",
    ):
        assert line in stopped.output
    assert json.loads(lab.node("w3")["metadata"]["annotations"][RECORD])["holder"] == ""
    resumed = rolls.run(breaks=False, safeupgrade_max_parallel=4)
    assert resumed.code == 0, resumed.output
    assert (sorted(rolls.worked[2:4]), sorted(rolls.worked), lab.leftovers()) == (["w2", "w3"], hosts, [])
    assert "w1, w5: not due, finished by an earlier run" in resumed.output


def test_a_node_belongs_to_its_run_until_that_is_killed(lab, oldest_ansible, run, drain):
    lab.nodes("w1", "w2")
    rolls = Rolls(oldest_ansible, ("w1", "w2"))
    rolls.work(NOTE, {**HOLD, "when": "holds | default(false)"})
    with rolls.start(holds=True) as first:
        try:
            wait_for(rolls.holding("w1").exists, "the work on w1")
            second = rolls.run()
            assert second.code != 0
            assert f"Another run (process {first.pid} on " in second.output, second.output
            assert codes(drain(state="uncordoned", take_over=True), "blocker") == ["node_busy"]
            assert not run("upgrade_state", state="recovered")["changed"]
            assert (rolls.worked, lab.cordoned()) == (["w1"], ["w1"])
        finally:
            os.killpg(first.pid, signal.SIGKILL)
            rolls.holding("w1").unlink(missing_ok=True)
    resumed = rolls.run()
    assert resumed.code == 0, resumed.output
    assert (rolls.worked, lab.leftovers()) == (["w1", "w1", "w2"], [])


def test_a_run_on_another_machine_is_taken_over_only_on_request(lab, drain, run):
    lab.nodes("w1", "w2")
    drain()
    record = {"version": 1, "holder": "awx-job-7/12/elsewhere/1.", "since": "2026-01-02T03:04:05Z"}
    cordon = json.loads(lab.node("w1")["metadata"]["annotations"][CORDON]) | {"manual": False}
    lab.api.patch("Node", "w1", {"metadata": {"annotations": {RECORD: json.dumps(record), CORDON: json.dumps(cordon)}}})
    refusal = finding(drain(), "node_busy")
    assert refusal["message"] == "Another run (process 12 on awx-job-7) has held w1 since 2026-01-02T03:04:05Z."
    assert "safeupgrade_take_over" in refusal["fix"]
    assert codes(drain(state="cordoned"), "blocker") == ["node_busy"]
    assert not run("upgrade_state", state="recovered")["changed"]
    assert run("upgrade_state", state="recovered", take_over=True)["changed"]
    assert (lab.cordoned(), lab.leftovers()) == ([], [])


def test_a_rerun_with_nothing_fixed_stops_again(lab, ansible):
    lab.nodes("w1", "w2", "w3")
    lab.run(m.stateful_set("db", 3, own={"podManagementPolicy": "Parallel"}, affinity=m.apart("db")))
    observer, rolls = lab.observe(), Rolls(ansible, ("w1", "w2", "w3"))
    rolls.work(NOTE)
    lab.kubelets.failing["db"] = "CrashLoopBackOff"
    assert rolls.run(safeupgrade_health_timeout="2s").code != 0
    again = rolls.run(safeupgrade_health_timeout="2s")
    assert again.code != 0
    assert "It is new since a roll took w1 out" in again.output, again.output
    assert (rolls.worked, observer.lowest["db"]) == (["w1"], 2)
    lab.kubelets.failing.clear()
    lab.kubelets.set_status(lab.pods("db", on="w1")[0], "Running")
    fixed = rolls.run()
    assert fixed.code == 0, fixed.output
    assert (rolls.worked, lab.leftovers()) == (["w1", "w2", "w3"], [])


def test_a_node_is_verified_after_its_hooks_and_no_rule_excuses_it(lab, ansible):
    lab.nodes("w1", "w2", "w3")
    rolls = Rolls(ansible, ("w1", "w2", "w3"))
    not_ready = json.dumps({"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    command = [str(lab.programs / "kubectl"), f"--kubeconfig={lab.kubeconfig}", f"--cache-dir={lab.directory}/cache"]
    command += ["patch", "node/w1", "--subresource=status", f"--patch={not_ready}"]
    hook = [only_on("w1", {"ansible.builtin.command": {"argv": command}}), only_on("w2", {"ansible.builtin.fail": {}})]
    roles = ["safeupgrade.k8s.pre_upgrade", "safeupgrade.k8s.post_upgrade"]
    play = {"hosts": "all", "gather_facts": False, "any_errors_fatal": True, "roles": roles}
    run = rolls.run(
        playbook=ansible.write("play.yml", [play]),
        post_upgrade_hooks=[str(ansible.write("hook.yml", hook))],
        safeupgrade_allow=[{"finding": "node_not_ready"}],
        safeupgrade_health_timeout="1s",
    )
    assert run.code != 0
    assert "w1 is not back, and stays cordoned" in run.output, run.output
    assert lab.cordoned() == ["w1", "w2"]


def test_the_roles_take_no_further_batch_after_a_host_is_lost(lab, each_ansible):
    lab.nodes("w1", "w2", "w3")
    rolls = Rolls(each_ansible, ("w1", "w2", "w3"))
    before, after = ({"import_role": {"name": f"safeupgrade.k8s.{name}_upgrade"}} for name in ("pre", "post"))
    tasks = [before, NOTE, vanish(rolls, "w1"), PING, after]
    play = {"hosts": "all", "serial": 1, "gather_facts": False, "any_errors_fatal": True, "tasks": tasks}
    run = rolls.run(playbook=each_ansible.write("play.yml", [play]))
    assert run.code != 0
    assert (rolls.worked, lab.cordoned()) == (["w1"], ["w1"]), run.output


def test_the_roles_can_drain_batch_after_batch_and_return_the_nodes_later(lab, ansible):
    lab.nodes("w1", "w2", "w3")
    rolls = Rolls(ansible, ("w1", "w2"))
    out = {"hosts": "all", "serial": 1, "gather_facts": False, "roles": ["safeupgrade.k8s.pre_upgrade"]}
    role = {"role": "safeupgrade.k8s.post_upgrade", "when": "inventory_hostname == 'w2'"}
    run = rolls.run(playbook=ansible.write("play.yml", [out, {"hosts": "all", "gather_facts": False, "roles": [role]}]))
    assert run.code == 0, run.output
    assert lab.cordoned() == ["w1"]


def test_nothing_is_drained_before_the_work_is_known_to_be_possible(lab, ansible):
    lab.nodes("w1", "w2")
    rolls = Rolls(ansible, ("w1", "w2"))
    ansible.write("more.yml", [{"ansible.builtin.comand": "true"}])
    rolls.work(NOTE, {"block": [{"ansible.builtin.include_tasks": "more.yml"}]})
    misspelt = rolls.run()
    assert "couldn't resolve module/action 'ansible.builtin.comand'" in misspelt.output, misspelt.output
    rolls.work(NOTE, {**PING, "become": True})
    rolls.inventory["all"]["hosts"]["w2"] = rolls.unreachable()
    refused = rolls.run()
    assert "w1: a command cannot be run with become" in refused.output, refused.output
    assert "Failed to connect to the host via ssh: No route to host" in refused.output
    assert (misspelt.code, refused.code, rolls.worked) == (2, 2, [])
    assert [event for event in lab.events("Node") if event["reason"] == "DrainStarted"] == []
    rolls.work(NOTE)  # all delegated, so the hosts need not answer
    assert rolls.run("--limit", "w2").code == 0
    assert rolls.worked == ["w2"]


def test_the_playbook_can_be_imported_twice_and_matches_long_names_to_short_ones(lab, oldest_ansible):
    lab.nodes("w5", "w6")
    rolls = Rolls(oldest_ansible, ("w5.example.org", "w6.example.org"))
    plays = []
    for node in ("w5", "w6"):
        task = {**NOTE, "ansible.builtin.shell": f"echo {node}-tasks-on-{{{{ safeupgrade_node }}}} >> {{{{ log }}}}"}
        variables = {
            "safeupgrade_hosts": f"{node}.*",
            "safeupgrade_tasks": str(oldest_ansible.write(f"{node}.yml", [task])),
        }
        plays.append({"import_playbook": "safeupgrade.k8s.rolling_upgrade", "vars": variables})
    run = rolls.run(playbook=oldest_ansible.write("play.yml", plays))
    assert run.code == 0, run.output
    assert (rolls.worked, run.output.count("Summary of the roll")) == (["w5-tasks-on-w5", "w6-tasks-on-w6"], 2)
    assert lab.leftovers() == []


def test_a_node_that_was_drained_by_hand_stays_cordoned(lab, ansible, drain):
    lab.nodes("w1", "w2", "w3")
    drain()
    rolls = Rolls(ansible, ("w1", "w2"))
    rolls.work(NOTE)
    run = rolls.run()
    assert "w1: not due, taken out with safe_drain" in run.output, run.output
    assert (run.code, rolls.worked, lab.cordoned()) == (0, ["w2"], ["w1"])
    roles = ["safeupgrade.k8s.pre_upgrade", "safeupgrade.k8s.post_upgrade"]
    assert (
        rolls.run(playbook=ansible.write("play.yml", [{"hosts": "w1", "gather_facts": False, "roles": roles}])).code
        == 0
    )
    assert lab.cordoned() == ["w1"]


def test_an_outage_across_the_start_of_a_task_is_ridden_out(lab, ansible, proxy):
    lab.nodes("w1", "w2")
    rolls = Rolls(ansible, ("w1",))
    rolls.work(NOTE, {"safeupgrade.k8s.pdb_guard": {"node": "w1", "kubeconfig": proxy.kubeconfig}})
    unanswered = []

    def is_away(_):
        """For twice as long as a first contact waits."""
        if not rolls.worked or (unanswered and time.monotonic() > unanswered[0] + 4):
            return None
        unanswered.append(time.monotonic())
        return LOSE_REPLY

    proxy.before = is_away
    run = rolls.run(safeupgrade_kubeconfig=proxy.kubeconfig)
    assert run.code == 0, run.output
    assert len(unanswered) > 3


def test_a_plan_takes_the_rule_that_it_prints_and_patching_ignores_the_inventorys_version(lab, ansible):
    lab.nodes(m.control_plane_node("cp", version="v1.34.3"), m.node("w1", version="v1.34.3"))
    rolls = Rolls(ansible, ("cp", "w1"))
    rolls.inventory["all"]["hosts"]["w1"] = {"safeupgrade_allow": [{"finding": "version_skipped", "name": "version"}]}
    allowed = rolls.run(playbook="safeupgrade.k8s.plan", kube_version="1.36.0")
    assert (allowed.code, "rule_unused" in allowed.output) == (0, False), allowed.output
    patch = rolls.run(playbook="safeupgrade.k8s.plan", kube_version="1.34.3", safeupgrade_tasks="patch_and_reboot")
    assert "Upgrade plan: 2 nodes in 2 waves" in patch.output, patch.output
