"""What an upgrade keeps of a worker, and what a roll back makes of it."""

import errno
import shutil

import pytest

from tests.support import run_module


@pytest.fixture
def node(tmp_path):
    class Node:
        program, config, added = (tmp_path / name for name in ("kubelet", "config.yaml", "instance-config.yaml"))

        def install(self, version):
            self.program.write_text(f"#!/bin/sh\necho Kubernetes {version}\n")
            self.program.chmod(0o755)
            self.config.write_text(version)

        def call(self, state, version=None):
            details = {"program": str(self.program), "files": [str(self.config), str(self.added)], "service": "kubelet"}
            return run_module(
                "previous_files", state=state, directory=str(tmp_path / "backups"), version=version, **details
            )

        def upgrade(self, version):
            self.call("saved", version)
            self.install(version)
            self.added.touch()

        @property
        def versions(self):
            return self.program.read_text().split()[-1], self.config.read_text()

    node = Node()
    node.install("v1.33.4")
    return node


def test_an_upgrade_that_ran_twice_is_taken_back_whole(node):
    node.upgrade("v1.34.3")
    node.upgrade("v1.34.3")
    for _ in range(2):
        assert (node.call("restored")["version"], node.versions) == ("v1.33.4", ("v1.33.4", "v1.33.4"))
    assert node.added.exists(), "without it, kubeadm refuses the next upgrade"


def test_the_next_upgrade_finds_the_program_that_its_package_manager_expects(node):
    node.upgrade("v1.34.3")
    node.call("restored")
    node.call("saved", "v1.34.3")
    assert node.versions == ("v1.34.3", "v1.33.4")
    node.call("restored")
    assert node.versions == ("v1.33.4", "v1.33.4")


def test_only_the_last_upgrade_can_be_taken_back(node):
    assert "holds nothing to put back" in node.call("checked")["msg"]
    node.upgrade("v1.34.3")
    node.install("v1.35.1")
    assert "is from the upgrade to v1.34.3, but the node has v1.35.1" in node.call("restored")["msg"]
    assert node.versions == ("v1.35.1", "v1.35.1")


def test_a_copy_that_fails_leaves_nothing_on_the_disk(node, tmp_path, monkeypatch):
    def fill_the_disk(_, target):
        target.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copy2", fill_the_disk)
    assert "cannot be copied" in node.call("saved", "v1.34.3")["msg"]
    assert list((tmp_path / "backups").iterdir()) == []


def test_work_that_keeps_the_version_is_told_apart_by_its_roll(node, tmp_path):
    runtime = tmp_path / "containerd/certs.d/hosts.toml"
    runtime.parent.mkdir(parents=True)
    runtime.write_text("installed")
    details = {"directory": str(tmp_path / "backups"), "program": str(node.program), "version": "v1.33.4"}
    details |= {"files": [f"{tmp_path}/containerd/**"], "service": "kubelet", "runtime_services": ["containerd"]}
    for roll, text in (("monday", "good"), ("tuesday", "bad"), ("tuesday", "worse")):
        run_module("previous_files", state="saved", roll=roll, **details)
        runtime.write_text(text)
    assert (node.call("restored")["services"], runtime.read_text()) == (["containerd", "kubelet"], "good")


def test_another_try_with_other_tags_or_another_version_keeps_the_first_files(node, tmp_path):
    details = {"directory": str(tmp_path / "backups"), "program": str(node.program), "files": [str(node.config)]}
    for roll, version, resumed in (("friday", "v1.34.3", False), ("tuesday", "v1.34.4", True)):
        run_module("previous_files", state="saved", roll=roll, version=version, resumed=resumed, service="k", **details)
        node.install(version)
    assert (node.call("restored")["version"], node.versions) == ("v1.33.4", ("v1.33.4", "v1.33.4"))
