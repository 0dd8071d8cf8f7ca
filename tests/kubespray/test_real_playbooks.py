"""Kubespray's own playbooks, variables and validation, on its own Ansible. Run with `make kubespray`."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.lab import manifests as m
from tests.lab.cluster import Lab

from .release import Release
from .runner import Operator, Stubs

UPGRADE = "safeupgrade.k8s.kubespray_upgrade"
GROUPS = {"kube_control_plane": ["cp"], "etcd": ["cp"], "kube_node": ["w1", "w2"]}
ALL_DRAINED = {"cp": True, "w1": True, "w2": True}


def readable_directory():
    directory = Path(tempfile.mkdtemp(prefix="kubespray-"))
    directory.chmod(0o755)
    yield directory
    shutil.rmtree(directory)


home = pytest.fixture(readable_directory)


@pytest.fixture(scope="module", params=os.environ.get("KUBESPRAY_REFS", "HEAD").split())
def release(request):
    for directory in readable_directory():
        yield Release(os.environ["KUBESPRAY_DIR"], request.param, directory)


@pytest.fixture(scope="module")
def running_lab(release):
    with Lab(release.target) as lab:
        yield lab


@pytest.fixture
def stubs(lab):
    with Stubs(lab) as stubs:
        yield stubs
        stubs.shutdown()


@pytest.fixture
def old(release):
    return f"v{release.target.rpartition('.')[0]}.0"


@pytest.fixture
def operator(lab, release, home, stubs, old):
    lab.nodes(m.control_plane_node("cp", version=old), *(m.node(name, version=old) for name in ("w1", "w2")))
    lab.run(*m.istiod(), m.deployment("web", 2), m.budget("web", maxUnavailable=1), on="w1")
    operator = Operator(lab, release, home, stubs)
    operator.inventory(GROUPS)
    return operator


def assert_upgraded(lab, release, stubs, observer, run):
    assert run.code == 0, run.output
    assert stubs.was_drained("kubernetes/node") == ALL_DRAINED
    assert set(lab.versions().values()) == {f"v{release.target}"}
    assert (lab.cordoned(), lab.leftovers(), observer.lowest) == ([], [], {"istiod": 1, "web": 1})


def test_installing_the_collection_leaves_kubesprays_ansible(release):
    assert release.ansible_version() == release.own_ansible


def test_the_command_in_the_readme(lab, release, operator, stubs):
    observer = lab.observe()
    operator.use_overlay()
    assert_upgraded(lab, release, stubs, observer, operator.run(UPGRADE))


def test_kubespray_as_a_collection(lab, release, operator, stubs):
    observer = lab.observe()
    installed = operator.home / ".ansible/collections/ansible_collections/kubernetes_sigs/kubespray"
    shutil.copytree(release.tree, installed, symlinks=True)
    shutil.chown(operator.home / ".ansible", operator.home.stat().st_uid)
    operator.directory = operator.home
    assert_upgraded(lab, release, stubs, observer, operator.run(UPGRADE))


def test_a_batch_that_cannot_go_is_refused_before_the_control_plane_changes(lab, operator, stubs):
    operator.use_overlay()
    operator.inventory({"kube-master": ["cp"], "etcd": ["cp"], "kube-node": ["w1"], "calico-rr": ["w2"]})
    run = operator.run(UPGRADE, serial="100%")
    assert (run.code != 0, stubs.calls, lab.cordoned()) == (True, [], []), run.output
    assert "w1, w2" in run.output
    assert max(len(line) for line in run.output.splitlines() if '"msg"' in line or "FAILED" in line) < 300, run.output


def test_patching_the_system_does_not_wait_for_a_new_kubelet(lab, operator, stubs, old):
    operator.use_overlay()
    run = operator.run(UPGRADE, "--tags=pre-upgrade,system-upgrade,post-upgrade", system_upgrade=True)
    assert run.code == 0, run.output
    assert stubs.was_drained("upgrade/system-upgrade") == ALL_DRAINED
    assert (set(lab.versions().values()), lab.cordoned(), lab.leftovers()) == ({old}, [], [])


def test_removing_a_node_uses_our_drain(lab, operator, stubs):
    observer = lab.observe()
    operator.use_overlay()
    run = operator.run("safeupgrade.k8s.kubespray_remove_node", node="w1", skip_confirmation=True)
    assert run.code == 0, run.output
    assert stubs.was_drained("reset") == {"w1": True}
    assert (sorted(lab.versions()), lab.leftovers(), observer.lowest) == (["cp", "w2"], [], {"istiod": 1, "web": 1})
