"""Kubespray with no role stubbed, on real nodes under load.

Each test is a stage that can be run by itself. It starts from the disks that an earlier one has kept.
"""

import json
import os
import re
import shlex
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.e2e.node_files import ADDRESSES, CONTROL_PLANE
from tests.lab.client import wait_for

from . import applications, cluster, downloads
from .cluster import KEPT, NEW, OLD, KubesprayNodes, now
from .files import files_on

PREPARE, UPGRADE = "safeupgrade.k8s.kubespray_prepare", "safeupgrade.k8s.kubespray_upgrade"
# The new kubelet restarts the controller manager, and kubeadm's test Job does not wait for it. Only we do.
STOCK = {"kubeadm_ignore_preflight_errors": [*cluster.IGNORED_CHECKS, "CreateJob"]}
NO_SOAK = {"safeupgrade_canary_soak": 0}


@pytest.fixture(scope="module", autouse=True)
def checkouts():
    KEPT.mkdir(exist_ok=True)
    for release in (OLD, NEW):
        cluster.check_out(os.environ["KUBESPRAY_DIR"], release)


@contextmanager
def serving(disks):
    """After a failure the disks are kept too, for the logs on them."""
    with KubesprayNodes(disks) as nodes:
        try:
            nodes.wait_until_restarted(nodes.booted)
            applications.deploy(nodes)
            yield nodes
        except Exception:
            nodes.keep("failed")
            raise


def passed(run):
    assert run.code == 0, run.output[-6000:]
    return run.output


def kept_log(run, stage):
    """Kubespray's own output, with the time of each task."""
    log = Path(re.search(r"output goes to (\S+)\. ", passed(run))[1])
    return shutil.copy(log, KEPT / f"{stage}_whole.log").read_text()


def installed(nodes):
    """By node, the versions of the kubelet and the runtime, and whether it is cordoned."""
    return {
        node["metadata"]["name"]: (
            node["status"]["nodeInfo"]["kubeletVersion"].lstrip("v"),
            re.search(r"\d+\.\d+\.\d+", node["status"]["nodeInfo"]["containerRuntimeVersion"])[0],
            bool(node["spec"].get("unschedulable")),
        )
        for node in nodes.get("nodes")
    }


def state_of(release):
    return release.kubernetes, release.containerd, False


def etcd_members(nodes):
    """By host, the version that runs and whether it leads."""
    found = {}
    for name in CONTROL_PLANE:
        [answer] = json.loads(nodes.on(name, "etcdctl.sh", "endpoint", "status", "--write-out=json"))
        status = answer["Status"]
        found[name] = status["version"], status["leader"] == status["header"]["member_id"]
    return found


def on_new_connections(figures):
    return {way: count for way, count in figures["lost"].items() if way.startswith("new")}


def assert_unnoticed(figures):
    assert on_new_connections(figures) == {}
    assert figures["quorum"]["failed"] == 0
    assert figures["writes"]["longest_gap"] <= 3


def test_install():
    with KubesprayNodes() as nodes:
        passed(nodes.playbook(OLD, "cluster.yml", "install"))
        nodes.wait_until_ready()
        assert set(installed(nodes).values()) == {state_of(OLD)}
        nodes.keep("installed")


def test_our_upgrade():
    with serving("installed") as nodes:
        assert "Prepared 5 hosts" in passed(nodes.playbook(NEW, PREPARE, "our_preparation"))
        with applications.load(nodes, "our_upgrade") as figures:
            run = nodes.playbook(NEW, UPGRADE, "our_upgrade", **NO_SOAK)
        whole_output = kept_log(run, "our_upgrade")
        assert set(installed(nodes).values()) == {state_of(NEW)}
        assert {version for version, _ in etcd_members(nodes).values()} == {NEW.etcd}
        for name in CONTROL_PLANE:
            [snapshot] = (nodes.root(name) / "var/backups/safeupgrade").glob("*/etcd.db")
            assert (snapshot.stat().st_mode & 0o777, snapshot.parent.stat().st_mode & 0o777) == (0o600, 0o700)
        nodes.keep("upgraded")
    assert_unnoticed(figures)
    assert len(run.output.splitlines()) < 100
    assert "TASK [download : Download_container" not in whole_output


def test_with_no_preparation():
    with serving("installed") as nodes:
        with applications.load(nodes, "unprepared") as figures:
            run = nodes.playbook(NEW, UPGRADE, "unprepared", **NO_SOAK)
        assert "TASK [download : Download_container" in kept_log(run, "unprepared")
        assert set(installed(nodes).values()) == {state_of(NEW)}
        nodes.keep("unprepared")
    assert_unnoticed(figures)


def test_resuming_with_one_worker_left():
    with serving("installed") as nodes:
        passed(nodes.playbook(NEW, PREPARE, "our_preparation"))
        paused = nodes.playbook(NEW, UPGRADE, "paused", safeupgrade_max_waves=4, **NO_SOAK)
        assert "PAUSED. 4 of 5 nodes done." in passed(paused)
        with applications.load(nodes, "resumed") as figures:
            run = nodes.playbook(NEW, UPGRADE, "resumed", **NO_SOAK)
        assert "Gen_certs | run cert generation script" not in kept_log(run, "resumed")
        assert ("5 of 5 nodes done" in run.output, "the work on etcd begins" in run.output) == (True, False)
        assert set(installed(nodes).values()) == {state_of(NEW)}
        nodes.keep("resumed")
    assert_unnoticed(figures)


def test_stock_upgrade():
    with serving("installed") as nodes:
        with applications.load(nodes, "stock_upgrade") as figures:
            run = nodes.playbook(NEW, "upgrade-cluster.yml", "stock_upgrade", **STOCK)
        passed(run)
        assert set(installed(nodes).values()) == {state_of(NEW)}
        nodes.keep("stock")
    assert on_new_connections(figures), "the load cannot see a gap"


def test_stock_with_its_downloads_done_beforehand():
    with serving("installed") as nodes:
        passed(nodes.playbook(NEW, "upgrade-cluster.yml", "stock_downloads", "--tags=download"))
        with applications.load(nodes, "stock_after_downloads"):
            run = nodes.playbook(NEW, "upgrade-cluster.yml", "stock_after_downloads", skip_downloads=True, **STOCK)
        passed(run)
        assert set(installed(nodes).values()) == {state_of(NEW)}


@pytest.mark.parametrize("disks", ["upgraded", "unprepared", "resumed"])
def test_the_nodes_have_the_same_files_as_after_stock(disks):
    for node in (*CONTROL_PLANE, *cluster.WORKERS):
        ours, stock = files_on(disks, node), files_on("stock", node)
        assert (ours - stock, stock - ours) == (set(), set()), node
        assert "local/bin/kubelet" in {name for name, *_ in ours}


def test_the_preparation_refuses_bad_settings_and_restarts_nothing():
    def started():
        units = ("systemctl", "show", "--property=MainPID", "kubelet", "containerd", "etcd")
        pods = nodes.get("pods", "--all-namespaces")
        containers = [status["containerID"] for pod in pods for status in pod["status"]["containerStatuses"]]
        return [nodes.on(name, *units) for name in nodes.names], sorted(containers)

    bad = {"kubelet_custom_flags": "{{ ['--cloud-config=/x'] if inventory_hostname == 'n4' else [] }}"}
    bad["kube_apiserver_feature_gates"] = ["DevicePluginCDIDevices=true"]  # 1.34 has removed both
    with serving("installed") as nodes:
        before = started()
        run = nodes.playbook(NEW, PREPARE, "prepare", **bad)
        passed(nodes.playbook(NEW, PREPARE, "prepare_again"))
        assert (started(), set(installed(nodes).values())) == (before, {state_of(OLD)})
    refused = set(re.findall(r"\[setting_refused\] The new (\S+) would not start on (\w+)", run.output))
    assert refused == {("kubelet", "n4"), *(("kube-apiserver", name) for name in CONTROL_PLANE)}, run.output[-6000:]
    assert (run.code, "were not tried" in run.output) == (2, False)


def test_a_change_of_containerds_settings():
    with serving("upgraded") as nodes:
        with applications.load(nodes, "settings") as figures:
            run = nodes.playbook(NEW, UPGRADE, "settings", "--tags=containerd", containerd_debug_level="warn")
        assert passed(run).count("verified, and back in service") == len(nodes.names)
        for name in nodes.names:
            assert 'level = "warn"' in (nodes.root(name) / "etc/containerd/config.toml").read_text()
    assert_unnoticed(figures)


def test_a_worker_is_taken_back_and_upgraded_again():
    """The second upgrade also finds kube-proxy's address changed, at which kubespray would delete all its pods."""
    with serving("upgraded") as nodes:
        with applications.load(nodes, "roll_back") as figures:
            # As a stop prints it, with none of kubespray's variables.
            flags = ("-i", "hosts.json", "-e", "safeupgrade_hosts=n4", "-e", "safeupgrade_apply=true")
            run = nodes.ansible(NEW).playbook("safeupgrade.k8s.roll_back", *flags, timeout=1200)
        passed(run)
        assert installed(nodes)["n4"] == state_of(OLD)
        assert_unnoticed(figures)
        nodes.kubectl("run", "old", f"--image={downloads.WEB_IMAGE}", '--overrides={"spec": {"nodeName": "n4"}}')
        nodes.wait_until_ready("default")
        [pod] = nodes.get("pods", "--selector=run=old")
        wait_for(lambda: "served" in nodes.fetch(f"http://{pod['status']['podIP']}:8080"), "the pod to answer")
        nodes.kubectl("delete", "pod", "old")

        config = nodes.kubectl("get", "configmap/kube-proxy", "--namespace=kube-system", "--output=yaml")
        config = re.sub(r"server: \S+", f"server: https://{ADDRESSES['n1']}:6443", config)
        nodes.kubectl("replace", "--filename=-", input=config)
        passed(nodes.playbook(NEW, "playbooks/facts.yml", "facts"))
        with applications.load(nodes, "upgrade_again") as figures:
            run = nodes.playbook(NEW, UPGRADE, "upgrade_again", "--limit=n4")
        passed(run)
        assert set(installed(nodes).values()) == {state_of(NEW)}
        [proxy] = nodes.get("daemonsets", "--namespace=kube-system", "--selector=k8s-app=kube-proxy")
        assert "kubectl.kubernetes.io/restartedAt" in proxy["spec"]["template"]["metadata"]["annotations"]
        assert proxy["status"]["updatedNumberScheduled"] == proxy["status"]["numberReady"] == len(nodes.names)
    assert_unnoticed(figures)


def test_the_step_to_etcd_3_6_is_killed_between_two_members():
    def versions_on_disk():
        return {name: nodes.on(name, "etcd", "--version").split()[2] for name in CONTROL_PLANE}

    def has_begun_a_second_member():
        assert process.poll() is None, (KEPT / "etcd_killed.log").read_text()[-6000:]
        return (KEPT / "etcd_killed.log").read_text().count("one member at a time]") > 1

    release = NEW._replace(etcd=downloads.ETCD_STAND_IN)
    with serving("upgraded") as nodes:
        [leader] = (name for name, (_, leads) in etcd_members(nodes).items() if leads)
        with applications.load(nodes, "etcd_step") as figures:
            with nodes.start(release, UPGRADE, "etcd_killed", "--tags=etcd", "-v") as process:
                try:
                    wait_for(has_begun_a_second_member, "the second member's turn", 1200)
                finally:
                    os.killpg(process.pid, signal.SIGKILL)
            halfway = versions_on_disk()
            run = nodes.playbook(release, UPGRADE, "etcd_rerun", "--tags=etcd", "-v")
        passed(run)
        assert (sorted(halfway.values()), halfway[leader]) == ([NEW.etcd, NEW.etcd, release.etcd], NEW.etcd)
        assert set(versions_on_disk().values()) == {release.etcd}
        assert len(re.findall(r"Stop etcd\].*\n(?:.*\n)??changed", run.output)) == 2
    assert_unnoticed(figures)


def test_restore_etcd():
    restore = "safeupgrade.k8s.restore_etcd"
    with serving("upgraded") as nodes:
        nodes.kubectl("delete", "deployment/three", "service/three")
        for name in CONTROL_PLANE:
            nodes.on(name, "systemctl", "kill", "--signal=KILL", "etcd")
            nodes.on(name, "sh", "-c", "systemctl stop etcd && rm -r /var/lib/etcd")
        told = passed(nodes.playbook(NEW, restore, "restore_planned"))
        assert not any((nodes.root(name) / "var/lib/etcd").exists() for name in CONTROL_PLANE)
        flags = shlex.split(re.search(r"To do it, run this again with (.*)", told)[1])
        restored_at = now()
        passed(nodes.playbook(NEW, restore, "restore", *flags))
        nodes.wait_until_restarted(restored_at)
        nodes.kubectl("get", "deployment/three", "service/three")
        nodes.kubectl("scale", "deployment/three", "--replicas=4")
        nodes.kubectl("rollout", "status", "deployment/three", "--timeout=300s")
        wait_for(lambda: set(installed(nodes).values()) == {state_of(NEW)}, "the kubelets to report")
        with applications.load(nodes, "restored") as figures:
            run = nodes.playbook(NEW, "safeupgrade.k8s.plan", "restored")
        passed(run)
    assert_unnoticed(figures)
