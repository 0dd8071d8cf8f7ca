"""Kubespray with no role stubbed, on real nodes under load: its own upgrade beside ours, each from the same cluster."""

import os
import time

import pytest

from tests.e2e.images import NEW
from tests.support import Ansible

from . import applications, cluster

# The new kubelet restarts the controller manager, and kubeadm's test Job does not wait for it. Only we do.
STOCK = {"kubeadm_ignore_preflight_errors": [*cluster.OLD_COREDNS, "CreateJob"]}


@pytest.fixture(scope="module", autouse=True)
def installation(tmp_path_factory):
    cluster.check_out(os.environ["KUBESPRAY_DIR"])
    cluster.install(tmp_path_factory.mktemp("install") / "log")


def upgrade(nodes, playbook, log, **variables):
    """The requests that were lost, and the seconds that it took."""
    nodes.wait_until_ready()
    applications.deploy(nodes)
    with applications.load(nodes, playbook) as lost:
        started = time.monotonic()
        code = nodes.playbook(playbook, log, kube_version=NEW, **variables)
        seconds = time.monotonic() - started
    print(f"  It took {seconds:.0f} s. Its output is in {log}.", flush=True)
    assert code == 0, log.read_text()[-6000:]
    states = {
        (node["status"]["nodeInfo"]["kubeletVersion"], node["spec"].get("unschedulable")) for node in nodes.get("nodes")
    }
    assert states == {(f"v{NEW}", None)}
    return lost, seconds


def safe_drain(nodes, node):
    ansible = Ansible(nodes.directory, prefix=nodes.in_hub, ANSIBLE_INVENTORY=nodes.directory / "hosts.json")
    for state in ("drained", "uncordoned"):
        run = ansible.module("safe_drain", host="n1", node=node, state=state, kubeconfig="/etc/kubernetes/admin.conf")
        assert run.code == 0, run.output


def kubectl_drain(nodes, node):
    nodes.kubectl("drain", node, "--ignore-daemonsets", "--timeout=120s")
    nodes.wait_until_ready("default")
    nodes.kubectl("uncordon", node)


def drain_the_lone_replica(nodes, drain):
    """The requests that were lost in a drain of its node."""
    nodes.wait_until_ready("default")
    with applications.load(nodes, drain.__name__) as lost:
        drain(nodes, nodes.get("pods", "--selector=app=one")[0]["spec"]["nodeName"])
    return lost


def on_new_connections(lost):
    return {way: count for way, count in lost.items() if count and way.startswith("new")}


@pytest.mark.parametrize("run", [1, 2, 3])
def test_no_request_on_a_new_connection_is_lost(tmp_path, run):
    with cluster.KubesprayNodes() as nodes:
        ours, our_seconds = upgrade(nodes, "safeupgrade.k8s.kubespray_upgrade", tmp_path / "ours.log")
        our_drain = drain_the_lone_replica(nodes, safe_drain)
    with cluster.KubesprayNodes() as nodes:
        theirs, their_seconds = upgrade(nodes, "upgrade-cluster.yml", tmp_path / "stock.log", **STOCK)
        their_drain = drain_the_lone_replica(nodes, kubectl_drain)
    print(f"  Without its soak of 60 s, kubespray_upgrade took {(our_seconds - 60) / their_seconds:.2f} times as long.")
    assert (on_new_connections(ours), on_new_connections(our_drain)) == ({}, {})
    assert on_new_connections(theirs), "the load cannot see a gap"
    assert on_new_connections(their_drain), "the load cannot see a gap"
