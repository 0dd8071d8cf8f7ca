import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.lab import manifests as m
from tests.lab.cluster import Lab

from .release import Release
from .runner import GROUPS, Operator, Stubs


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
def runtime():
    return "containerd://1.7.0"  # No release would take that back.


@pytest.fixture
def operator(lab, release, home, stubs, old, runtime):
    nodes = [m.control_plane_node("cp", version=old), *(m.node(name, version=old) for name in ("w1", "w2"))]
    for node in nodes:
        node["status"]["nodeInfo"]["containerRuntimeVersion"] = runtime
    lab.nodes(*nodes)
    lab.run(*m.istiod(), m.deployment("web", 2), m.budget("web", maxUnavailable=1), on="w1")
    operator = Operator(lab, release, home, stubs)
    operator.inventory(GROUPS)
    return operator
