"""Kubespray's own playbooks, variables and validation, on its own Ansible. Run with `make kubespray`."""

import json
import shutil

import pytest

from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.stock import stops_etcd_together
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.upgrade import derived_plays
from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.lab.monitoring import Monitoring
from tests.support import ROOT

from .runner import GROUPS

UPGRADE = "safeupgrade.k8s.kubespray_upgrade"
ALL_DRAINED = {"cp": True, "w1": True, "w2": True}


def assert_upgraded(lab, release, stubs, observer, run):
    assert run.code == 0, run.output
    assert stubs.was_drained("kubernetes/node") == ALL_DRAINED
    assert set(lab.versions().values()) == {f"v{release.target}"}
    assert (lab.cordoned(), lab.leftovers(), observer.lowest) == ([], [], {"istiod": 1, "web": 1})


def test_installing_the_collection_leaves_kubesprays_ansible(release):
    assert release.ansible_version() == release.own_ansible


def test_the_command_in_the_readme(lab, release, operator, stubs):
    observer = lab.observe()
    planned = operator.run("safeupgrade.k8s.plan")
    assert (planned.code, f"-b {UPGRADE}\n" in planned.output) == (0, True), planned.output
    run = operator.run(UPGRADE)
    assert_upgraded(lab, release, stubs, observer, run)
    assert "were not tried on cp: it is not there" in run.output  # So the templates were rendered.
    assert f"last ran was {release.tag}, as recorded on the nodes" in operator.run("safeupgrade.k8s.plan").output


def test_the_preparation_has_only_the_checks_and_the_downloads(operator, stubs):
    run = operator.run("safeupgrade.k8s.kubespray_prepare")
    assert (run.code, "were not tried on w1: it is not there" in run.output) == (0, True), run.output
    assert stubs.roles - {"bootstrap_os", "bootstrap-os"} == {"kubernetes/preinstall/0040-verify-settings", "download"}
    assert "Prepared 3 hosts, and restarted nothing." in run.output
    stubs.roles.clear()
    assert operator.run(UPGRADE, "--tags=download").code == 0
    assert "download" in stubs.roles  # The stub has fetched no file, so the preparation's note alone does not count.


def test_the_overlay_under_kubesprays_own_playbook(lab, release, operator, stubs):
    observer = lab.observe()
    operator.use_overlay()
    run = operator.run("upgrade-cluster.yml")
    assert_upgraded(lab, release, stubs, observer, run)
    assert "Summary of the roll" in run.output


def test_the_production_example(lab, release, operator, stubs, tmp_path):
    """It pauses at its window, resumes, stops at a new alert, notifies, and leaves a record."""

    def break_the_shop():
        monitoring.metrics["shop_up"] = 0
        wait_for(lambda: "ShopDown" in monitoring.firing(), "the alert")

    operator.directory = operator.home
    shutil.copytree(ROOT / "examples/production", operator.home, dirs_exist_ok=True)
    stubs.effects["kubernetes/node", "w1"] = break_the_shop
    with Monitoring(tmp_path) as monitoring:
        own = {f"{name}_url": monitoring.url(name) for name in ("prometheus", "alertmanager")}
        own |= {"chat_url": monitoring.url("receiver"), "kubespray_dir": str(release.tree)}
        own |= {"safeupgrade_stop_after": "9m", "safeupgrade_health_timeout": "20s"}
        lab.run(m.deployment("small"), on="w2")
        paused = operator.run(UPGRADE, "-e", "@settings.yml", **own)  # the canary's soak would outlast the window
        assert (paused.code, stubs.was_drained("kubernetes/node")) == (0, {"cp": True, "w2": True}), paused.output
        assert "kubernetes-apps/ingress_controller" not in stubs.roles
        # The canary has yet to pass, so this run would soak it again.
        stopped = operator.run(UPGRADE, "-e", "@settings.yml", **own, safeupgrade_canary_soak="1s")
        upgraded = [node for role, node, _ in stubs.calls if role == "kubernetes/node"]
        assert (stopped.code, upgraded) == (2, ["cp", "w2", "w1"]), stopped.output
    assert [post["event"] for post in monitoring.posts] == ["started", "paused", "started", "stopped"]
    runs = json.loads((operator.home / "upgrade.json").read_text())["runs"]
    assert ([run["outcome"] for run in runs], "ShopDown" in runs[1]["cause"]) == (["paused", "stopped"], True)
    assert "name: web" in next(operator.home.glob("workloads-*.yaml")).read_text()


def test_a_network_play_that_breaks_an_application_is_named(lab, operator, stubs):
    stubs.effects["network_plugin", "w2"] = lambda: lab.kubelets.set_status(lab.pods("web")[0], "NotReady")
    run = operator.run(UPGRADE, safeupgrade_health_timeout="3s")
    assert (run.code, stubs.was_drained("kubernetes/node")) == (2, {"cp": True}), run.output
    assert "The cluster got worse after the play 'Upgrade calico and external cloud provider" in run.output


def test_kubespray_as_a_collection(lab, release, operator, stubs):
    observer = lab.observe()
    installed = operator.home / ".ansible/collections/ansible_collections/kubernetes_sigs/kubespray"
    shutil.copytree(release.tree, installed, symlinks=True)
    shutil.chown(operator.home / ".ansible", operator.home.stat().st_uid)
    operator.directory = operator.home
    assert_upgraded(lab, release, stubs, observer, operator.run(UPGRADE))


def test_old_group_names_and_a_serial_that_is_too_wide(lab, release, operator, stubs):
    observer = lab.observe()
    operator.inventory({"kube-master": ["cp"], "etcd": ["cp"], "kube-node": ["w1"], "calico-rr": ["w2"]})
    hosts = operator.home / "inventory/hosts.yml"
    hosts.write_text(hosts.read_text().replace("k8s_cluster", "nodes"))
    (operator.home / "inventory/group_vars/k8s_cluster/zzz.yml").write_text("safeupgrade_cluster: old-names")
    assert "The cluster is old-names" in operator.run(UPGRADE, safeupgrade_apply=False).output
    assert_upgraded(lab, release, stubs, observer, operator.run(UPGRADE, serial="100%"))


def test_patching_the_system_does_not_wait_for_a_new_kubelet(lab, operator, stubs, old):
    run = operator.run(UPGRADE, "--tags=pre-upgrade,system-upgrade,post-upgrade", system_upgrade=True)
    assert run.code == 0, run.output
    assert stubs.was_drained("upgrade/system-upgrade") == ALL_DRAINED
    assert (set(lab.versions().values()), lab.cordoned(), lab.leftovers()) == ({old}, [], [])


@pytest.mark.parametrize("runtime", ["docker://26.1.0"])
def test_the_runtimes_tag_drains_each_node_and_still_reaches_a_host_that_is_none(lab, operator, stubs, old):
    operator.inventory({**GROUPS, "etcd": ["store"]})
    run = operator.run(UPGRADE, "--tags=container-engine", etcd_deployment_type="docker", container_manager="docker")
    assert run.code == 0, run.output
    assert stubs.was_drained("container-engine") == {**ALL_DRAINED, "store": False}
    assert set(lab.versions().values()) == {old}
    assert lab.leftovers() == []


def test_the_control_planes_tag_drains_no_worker(lab, operator):
    run = operator.run(UPGRADE, "--tags=control-plane,master")
    assert run.code == 0, run.output
    drained = {event["involvedObject"]["name"] for event in lab.events("Node") if event["reason"] == "DrainStarted"}
    assert drained == {"cp"}


def test_which_tags_drain_by_the_real_roles(release):
    restarting = {"container-engine", "containerd", "node", "kubelet", "kubeadm", "system-upgrade"}
    harmless = {"facts", "network", "apps", "download", "etcd", "node-label", "client", "coredns"}
    playbook, chosen = release.original / "playbooks/upgrade_cluster.yml", frozenset(restarting | harmless)
    last_play = derived_plays(playbook, "defaults", (chosen, frozenset()))[-1]
    assert set(last_play["vars"]["__safeupgrade_drain_tags"]) == restarting


def test_the_step_that_stops_etcd_is_found_in_the_real_role(release):
    has_the_step = (release.original / "roles/etcd/tasks/clean_v2_store.yml").exists()
    assert stops_etcd_together(release.original, "host") == has_the_step


def test_removing_a_node_uses_our_drain(lab, operator, stubs):
    observer = lab.observe()
    run = operator.run("safeupgrade.k8s.kubespray_remove_node", node="w1", skip_confirmation=True)
    assert run.code == 0, run.output
    assert stubs.was_drained("reset") == {"w1": True}
    assert (sorted(lab.versions()), lab.leftovers(), observer.lowest) == (["cp", "w2"], [], {"istiod": 1, "web": 1})
