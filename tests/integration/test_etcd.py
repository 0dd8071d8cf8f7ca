"""etcd as a host service, on three real etcd processes. The lab's API server has an etcd of its own."""

import os
import signal
import subprocess

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._backup.control_plane import is_whole, save_snapshot
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.etcd import find_access
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.distributions import DISTRIBUTIONS
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from tests.lab import manifests as m
from tests.lab.certificates import Authority
from tests.lab.client import wait_for
from tests.lab.debian import KEYRING, debian_programs
from tests.lab.etcd_cluster import EtcdCluster
from tests.rolls import HOLD, NOTE, Rolls
from tests.support import codes, run_module

MEMBERS = ("cp1", "cp2", "cp3")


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


def test_a_snapshot_is_verified_and_can_be_restored(lab, etcd, tmp_path):
    access = find_access({"env_file": str(etcd.env_file("cp1"))})

    def etcdctl(*arguments):
        settings = dict(line.split("=") for line in etcd.env_file("cp1").read_text().split())
        return subprocess.check_output([lab.programs / "etcdctl", *arguments], env=settings, text=True)

    etcdctl("put", "key", "before")
    snapshot = tmp_path / "etcd.db"
    save_snapshot(access, snapshot)
    assert snapshot.stat().st_mode & 0o777 == 0o600
    etcdctl("snapshot", "restore", snapshot, f"--data-dir={tmp_path}/restored")  # it checks the checksum too
    assert b"before" in (tmp_path / "restored/member/snap/db").read_bytes()

    snapshot.write_bytes(snapshot.read_bytes()[:-100])
    assert not is_whole(snapshot)
    etcd.stop("cp1")
    with pytest.raises(UserError, match="No snapshot of etcd"):
        save_snapshot(access, tmp_path / "second.db")
    assert list(tmp_path.glob("second*")) == []
