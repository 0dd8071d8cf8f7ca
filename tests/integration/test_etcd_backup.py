"""A backup of real members of etcd, and their restore from it. tests/e2e and tests/real_kubespray have the playbook."""

import shutil
import subprocess
import tarfile
from types import SimpleNamespace

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._backup import control_plane, restore
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from tests.lab.debian import KEYRING, debian_programs
from tests.lab.etcd_cluster import EtcdCluster
from tests.support import run_module

pytestmark = pytest.mark.skipif(not KEYRING.exists(), reason="it needs Debian 13's etcd")
NAME = "20260105T200000Z"


@pytest.fixture
def programs():
    return debian_programs("etcd-server", release="trixie")


@pytest.fixture
def etcd(programs, tmp_path, monkeypatch):
    with EtcdCluster(programs, tmp_path, ["cp1"]) as cluster:
        assert is_healthy(cluster)
        with cluster.env_file("cp1").open("a") as settings:
            settings.write(f"ETCD_TRUSTED_CA_FILE={tmp_path}/ca.pem\n")
        monkeypatch.setattr(control_plane, "ENVIRONMENT_FILE", cluster.env_file("cp1"))
        for name in ("KUBERNETES", "MANIFESTS", "KUBELET_CONFIG", "KUBELET_FLAGS"):
            monkeypatch.setattr(control_plane, name, tmp_path / "absent")
        yield cluster


def is_healthy(etcd):
    return run_module("etcd_member_info", env_file=str(etcd.env_file("cp1")), timeout="60s")["healthy"]


def save(tmp_path, name=NAME, roll="first"):
    return run_module("etcd_backup", part="save", directory=str(tmp_path / "backups"), name=name, roll=roll)


def test_a_backup_is_private_has_the_certificates_and_is_pruned(etcd, tmp_path):
    assert [save(tmp_path)["changed"] for _ in range(2)] == [True, False]
    backup = tmp_path / "backups" / NAME
    assert {path.stat().st_mode & 0o777 for path in backup.iterdir()} == {0o600}
    assert backup.stat().st_mode & 0o777 == 0o700
    with tarfile.open(backup / "kubernetes.tar.gz") as archive:
        assert {name.rpartition("/")[2] for name in archive.getnames()} >= {"cp1.env", "ca.pem", "key.pem"}
    for day in "6789":
        save(tmp_path, NAME.replace("5T", f"{day}T"))
    kept = control_plane.backups_in(tmp_path / "backups")
    assert ([backup.name[7] for backup in kept], kept[0].members) == (list("5789"), ["etcd-cp1"])


def test_a_backup_that_fails_names_the_cause_and_leaves_nothing(etcd, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 30))
    assert "has 1024 MiB free, and a snapshot of etcd needs" in save(tmp_path)["msg"]
    etcd.stop("cp1")
    assert "No snapshot of etcd could be saved: it does not answer" in save(tmp_path)["msg"]
    assert list((tmp_path / "backups").iterdir()) == []


def test_a_member_gets_the_snapshots_data_and_keeps_its_own(lab, etcd, programs, tmp_path):
    def etcdctl(*arguments):
        settings = dict(line.split("=") for line in etcd.env_file("cp1").read_text().split())
        return subprocess.check_output([lab.programs / "etcdctl", *arguments], env=settings, text=True)

    etcdctl("put", "key", "before")
    save(tmp_path)
    etcdctl("put", "key", "after")
    snapshot, peer_url = tmp_path / "backups" / NAME / "etcd.db", etcd.peer_url("cp1")
    member = restore.Member("etcd-cp1", peer_url, str(tmp_path / "cp1"), "", "")
    flags = [f"--initial-cluster=etcd-cp1={peer_url}"]

    restore.make_room(member, 1).write_bytes(snapshot.read_bytes()[:-1])
    with pytest.raises(UserError, match="does not match its checksum"):
        restore.unpack(member, flags, str(programs))
    shutil.copy(snapshot, restore.make_room(member, 1))
    restore.unpack(member, flags, str(programs))
    etcd.stop("cp1")
    kept = restore.replace_data(member, "now")
    etcd.start("cp1")
    assert is_healthy(etcd)
    assert etcdctl("get", "key", "--print-value-only") == "before\n"
    assert kept == f"{tmp_path}/cp1/member.replaced-now"
    assert any(b"after" in path.read_bytes() for path in (tmp_path / kept).glob("wal/*.wal"))
