"""A worker's previous files, as release 0.3.0 stored them. Its paths are relative, so that they stay in the test's."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import run_module

STORED = Path(__file__).with_name("release_0_3_0") / "previous"


@pytest.fixture(autouse=True)
def upgraded_node(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED, "backups/previous")
    Path("node").mkdir()
    for name in ("kubelet", "config.yaml", "kubeadm-flags.env"):
        Path("node", name).write_text("#!/bin/sh\necho Kubernetes v1.34.3\n")
    Path("node/kubelet").chmod(0o755)


def test_they_are_put_back():
    result = run_module("previous_files", state="restored", directory="backups")
    assert result["version"] == "v1.33.4"
    assert result["services"] == ["kubelet"]
    assert subprocess.check_output(["node/kubelet", "--version"], text=True) == "Kubernetes v1.33.4\n"
    assert Path("node/config.yaml").read_text() == "kind: KubeletConfiguration\nmaxPods: 110\n"
    assert Path("node/kubeadm-flags.env").read_text() == 'KUBELET_KUBEADM_ARGS="--v=2"\n'


def test_an_upgrade_that_is_resumed_keeps_them():
    details = {"program": "node/kubelet", "files": ["node/config.yaml"], "service": "kubelet", "version": "v1.34.3"}
    assert run_module("previous_files", state="saved", directory="backups", **details)["changed"] is False
    assert run_module("previous_files", state="checked", directory="backups")["version"] == "v1.33.4"
