"""etcd as a host service, on three real etcd processes. The lab's API server has an etcd of its own."""

import os
import signal

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.distributions import DISTRIBUTIONS
from tests.lab import manifests as m
from tests.lab.certificates import Authority
from tests.lab.client import wait_for
from tests.lab.debian import KEYRING, debian_programs
from tests.lab.etcd_cluster import EtcdCluster
from tests.rolls import HOLD, NOTE, UPGRADE_NODE, Rolls
from tests.support import codes, run_module

MEMBERS = ("cp1", "cp2", "cp3")
KUBESPRAY_GROUPS = ("etcd", "kube_control_plane")


@pytest.fixture
def etcd(lab, tmp_path):
    lab.nodes(*map(m.control_plane_node, MEMBERS))
    (tmp_path / "etcd").mkdir()
    with EtcdCluster(lab.programs, tmp_path / "etcd", MEMBERS) as cluster:
        assert all(ask(cluster, name, timeout="60s")["healthy"] for name in MEMBERS)
        yield cluster


def ask(etcd, name, **params):
    return run_module("etcd_member_info", env_file=str(etcd.env_file(name)), **params)


@pytest.fixture
def rolls(ansible, etcd):
    rolls = Rolls(ansible, ())
    hosts = {name: {"safeupgrade_etcd": {"env_file": str(etcd.env_file(name))}} for name in MEMBERS}
    rolls.inventory = {"etcd": {"hosts": hosts, "vars": {"ansible_become": False}}}
    return rolls


def test_a_member_tells_of_itself_and_of_the_others(etcd, run, tmp_path):
    etcd.stop("cp3")
    report = ask(etcd, "cp1", timeout="60s")
    assert {item["name"]: item["healthy"] for item in report["members"]} == {
        "etcd-cp1": True,
        "etcd-cp2": True,
        "etcd-cp3": False,
    }
    down = ask(etcd, "cp3")
    assert (down["asked"], down["healthy"], "does not answer" in down["error"]) == (True, False, True)
    for reports in ({"cp1": report}, {"cp1": report, "cp3": down}):
        result = run("cluster_health_check", node="cp1", etcd_nodes=list(MEMBERS), etcd_reports=reports)
        assert codes(result, "blocker") == ["etcd_member_unhealthy", "etcd_quorum"]
        assert "etcd has 1 of 3 members and needs 2" in result["msg"]
    (tmp_path / "other.pem").write_bytes(Authority().certificate)
    distrusted = ask(etcd, "cp1", ca_cert=str(tmp_path / "other.pem"))
    assert (distrusted["asked"], "TLS" in distrusted["error"]) == (False, True)
    assert "do not load" in ask(etcd, "cp1", client_key=str(tmp_path / "absent"))["error"]
    etcd.stop("cp2")
    wait_for(lambda: not ask(etcd, "cp1")["healthy"], "the last member to lose its quorum")


@pytest.mark.skipif(not KEYRING.exists(), reason="it needs Debian 13's etcd")
def test_members_that_serve_http_on_another_port(tmp_path):
    with EtcdCluster(debian_programs("etcd-server", release="trixie"), tmp_path, MEMBERS, separates_http=True) as etcd:
        report = ask(etcd, "cp1", timeout="60s")
        assert (report["healthy"], [member["healthy"] for member in report["members"]]) == (True, [True] * 3)
        assert report["version"].startswith("3.5.")
        assert not ask(etcd, "cp1", endpoint=etcd.client_url("cp1"))["healthy"]
    assert {item.etcd_files.endpoint for item in DISTRIBUTIONS if item.build} == {"https://127.0.0.1:2382"}


def test_the_next_member_goes_only_when_the_last_has_rejoined(lab, etcd, rolls):
    rolls.work(NOTE, {**HOLD, "when": "inventory_hostname == 'cp1'"})
    with rolls.start() as process:
        try:
            wait_for(rolls.holding("cp1").exists, "the work on cp1")
            other = rolls.run("--limit", "cp2", safeupgrade_roll="another")
            assert "Without cp2, etcd has 1 of 3 members and needs 2" in other.output, other.output
            etcd.stop("cp1")
            rolls.holding("cp1").unlink()
            wait_for(lambda: "waiting for the etcd member to rejoin" in rolls.output, "the roll to wait")
            assert (rolls.worked, lab.cordoned()) == (["cp1"], ["cp1"])
            etcd.start("cp1")
            assert process.wait(120) == 0, rolls.output
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert (rolls.worked, lab.leftovers()) == (list(MEMBERS), [])
    assert "could not be asked" not in rolls.output


def test_a_member_that_is_down_fails_the_plan_and_one_that_a_run_failed_on_is_admitted(lab, etcd, rolls):
    rolls.work(NOTE, {"ansible.builtin.fail": {}, "when": "breaks | default(false)"})
    etcd.stop("cp2")
    planned = rolls.run(playbook="safeupgrade.k8s.plan")
    assert (planned.code, "The etcd member on cp2 is not healthy" in planned.output) == (2, True), planned.output
    rule = [{"finding": "etcd_member_unhealthy"}]
    assert rolls.run(safeupgrade_allow=rule, breaks=True).code != 0
    lab.kubelets.die("cp2")
    again = rolls.run(safeupgrade_health_timeout="1s")
    assert "cp2 is not back, and stays cordoned" in again.output, again.output
    assert (again.code, rolls.worked, lab.cordoned()) == (2, ["cp2", "cp2"], ["cp2"])


def test_kubespray_takes_the_members_one_at_a_time_and_pauses_between_them(lab, etcd, ansible):
    rolls = Rolls(ansible, MEMBERS, "kubespray_upgrade")
    hosts = {name: {"safeupgrade_etcd": {"env_file": str(etcd.env_file(name))}} for name in MEMBERS}
    rolls.inventory = {group: {"hosts": hosts, "vars": {"ansible_become": False}} for group in KUBESPRAY_GROUPS}
    rolls.work({"ansible.builtin.include_tasks": UPGRADE_NODE})
    rolls.tasks("lab_etcd", NOTE, HOLD)
    first, second, leader = sorted(MEMBERS, key=lambda name: ask(etcd, name)["leader"])
    with rolls.start() as process:
        try:
            wait_for(rolls.holding(first).exists, "the first member's turn", 120)
            etcd.stop(first)
            rolls.holding(first).unlink()
            wait_for(lambda: "waiting for the etcd member to rejoin" in rolls.output, "the roll to wait")
            assert rolls.worked == [first]
            etcd.start(first)
            wait_for(rolls.holding(second).exists, "the second member's turn", 120)
            assert rolls.run(playbook="safeupgrade.k8s.pause").code == 0
            rolls.holding(second).unlink()
            assert process.wait(120) == 0, rolls.output
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert (rolls.worked, "PAUSED" in rolls.output, lab.cordoned()) == ([first, second], True, []), rolls.output
    assert f"{second}: the work on etcd begins, with member 2 of 3" in rolls.output

    etcd.stop(leader)
    wait_for(lambda: ask(etcd, first)["healthy"] and ask(etcd, second)["healthy"], "a new leader")
    rolls.log.unlink()
    rolls.tasks("lab_etcd", NOTE)
    run = rolls.run("--tags=etcd", "--limit", first, safeupgrade_allow=[{"finding": "etcd_member_unhealthy"}])
    assert (run.code, rolls.worked) == (2, []), run.output
    assert f"Without {first}, etcd has 1 of 3 members and needs 2" in run.output
