import signal
import subprocess
from functools import partial

import pytest
import yaml

from tests.lab.client import wait_for
from tests.lab.cluster import Lab
from tests.lab.proxy import FaultProxy
from tests.lab.sshd import Sshd
from tests.support import ENVIRONMENTS, KUBESPRAY_ENVIRONMENT, ROOT, Ansible, run_module


def pytest_addoption(parser):
    parser.addoption("--newest-only", action="store_true", help="give each_ansible only pytest's own ansible-core")


def pytest_configure():
    # A shell's background job ignores SIGINT, and so would the programs that the tests send it to.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def running_lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def lab(running_lab):
    running_lab.reset()
    return running_lab


@pytest.fixture
def run(lab):
    return partial(run_module, kubeconfig=lab.kubeconfig)


@pytest.fixture
def drain(run, tmp_path):
    return partial(run, "safe_drain", node="w1", timeout="60s", traffic_delay="0.3", backup_dir=str(tmp_path / "pods"))


def pytest_generate_tests(metafunc):
    chosen = any("each_ansible" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "each_ansible" in metafunc.fixturenames and not chosen:
        more = ["kubespray"] if metafunc.definition.get_closest_marker("internals") else []
        names = ["newest"] if metafunc.config.getoption("newest_only") else [*ENVIRONMENTS, *more]
        metafunc.parametrize("each_ansible", names, indirect=True)


@pytest.fixture
def each_ansible(request, lab, tmp_path):
    """Runs the test on the oldest ansible-core and the newest, and with the mark `internals` on kubespray's too."""
    programs = KUBESPRAY_ENVIRONMENT if request.param == "kubespray" else ENVIRONMENTS[request.param]
    return Ansible(tmp_path, programs, **lab.environment)


@pytest.fixture
def oldest_ansible(lab, tmp_path):
    return Ansible(tmp_path, ENVIRONMENTS["oldest"], **lab.environment)


@pytest.fixture
def ansible(lab, tmp_path):
    return Ansible(tmp_path, **lab.environment)


@pytest.fixture
def proxy(lab):
    with FaultProxy(lab.control_plane) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    with Sshd(tmp_path_factory.mktemp("sshd")) as sshd:
        yield sshd


@pytest.fixture
def grant(lab):
    """Applies manifests from docs/rbac, and returns a kubeconfig that has no other rights."""

    def grant(*names, directory=ROOT / "docs/rbac"):
        lab.create(*(item for name in names for item in yaml.safe_load_all((directory / f"{name}.yml").read_text())))
        kubeconfig = str(lab.control_plane.kubeconfig("limited"))
        for right in ["list nodes"] + ["patch nodes", "create leases -n kube-system"] * ("drain" in names):
            can = [lab.programs / "kubectl", f"--kubeconfig={kubeconfig}", "auth", "can-i", "--quiet", *right.split()]
            wait_for(
                lambda can=can: subprocess.run(can, capture_output=True, cwd=lab.directory, env={}).returncode == 0
            )
        return kubeconfig

    return grant
