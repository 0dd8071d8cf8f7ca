"""What is read from a checkout of kubespray: which tags restart a node, and what the step to etcd 3.6 does."""

import shutil

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.observations import EtcdReport
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import parse_policy
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.version import version_in
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.etcd_version import (
    KubesprayEtcd,
    bundled_etcd,
    etcd_version_findings,
)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.playbook import (
    derived_plays,
    stops_etcd_together,
)
from tests.lab import manifests as m
from tests.support import SHAPED

from .scenes import cluster_of

SERVERS, WORKERS = "kube_control_plane", "kube_node:!kube_control_plane"
RUNTIME = {
    "meta/main.yml": {"dependencies": [{"role": "runtime/crio", "tags": ["crio"]}]},
    "crio/tasks/main.yaml": [{"block": [{"ansible.builtin.systemd": {"name": "crio", "state": "restarted"}}]}],
    "tasks/main.yml": [
        {"set_fact": {}, "tags": "facts"},
        {"include_tasks": "{{ container_manager }}.yml", "tags": "containerd"},
    ],
    "tasks/containerd.yml": [{"template": {}, "notify": "Restart containerd"}],
}


def write(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(yaml.safe_dump(content))


@pytest.fixture
def checkout(tmp_path):
    checkout = shutil.copytree(SHAPED, tmp_path / "kubespray")
    write(checkout / "roles/runtime", RUNTIME)
    plays = yaml.safe_load((checkout / "playbooks/upgrade_cluster.yml").read_text())
    servers, workers = (play["roles"] for play in plays if play.get("hosts") in (SERVERS, WORKERS))
    for roles in (servers, workers):
        roles[2:2] = [{"role": "runtime", "tags": "engine"}, {"role": "labels", "tags": "node-label"}]
    servers.insert(-1, {"role": "kubernetes/control-plane", "tags": "control-plane"})
    write(checkout, {"playbooks/upgrade_cluster.yml": plays})
    return checkout


def drained_by(checkout, tags, skipped=""):
    """Gives the hosts of the plays in which the run's tags select both the drain and the uncordon."""
    only, skip = frozenset(tags.split()), frozenset(skipped.split())
    hosts = set()
    for play in derived_plays(checkout / "playbooks/upgrade_cluster.yml", "kubespray_defaults", (only, skip)):
        ours = [role for role in play.get("roles", ()) if role["role"].endswith(("pre-upgrade", "post-upgrade"))]
        own_tags = [{role["tags"]} if isinstance(role["tags"], str) else set(role["tags"]) for role in ours]
        if ours and all(only & {"all", *own} and not skip & own for own in own_tags):
            hosts.add(play["vars"]["__safeupgrade_stock_hosts"])
    return hosts


@pytest.mark.parametrize(
    ("tags", "skipped", "expected"),
    [
        ("engine", "", {SERVERS, WORKERS}),
        ("containerd", "", {SERVERS, WORKERS}),
        ("crio apps", "", {SERVERS, WORKERS}),
        ("engine", "crio", {SERVERS, WORKERS}),
        ("all", "engine", {SERVERS, WORKERS}),
        ("control-plane", "", {SERVERS}),
        ("facts", "", set()),
        ("node-label apps etcd", "", set()),
        ("containerd", "engine", set()),
        ("engine", "pre-upgrade", set()),
        ("pre-upgrade engine", "", set()),  # The user has chosen to leave the uncordon to a later run.
    ],
)
def test_tags_drain_the_nodes_on_which_they_restart_something(checkout, tags, skipped, expected):
    assert drained_by(checkout, tags, skipped) == expected


def test_a_role_that_cannot_be_read_is_not_taken_for_harmless(checkout):
    (checkout / "roles/runtime/tasks/containerd.yml").write_text("- {")
    with pytest.raises(UserError, match=r"containerd\.yml cannot be read"):
        drained_by(checkout, "engine")


@pytest.mark.parametrize(
    ("state", "serial", "expected"),
    [("stopped", "", True), ("started", "", False), ("stopped", "  serial: 1\n", False)],
)
def test_the_checkout_says_whether_it_stops_etcd_everywhere(checkout, state, serial, expected):
    tasks = {
        "install_host.yml": [{"import_tasks": "clean.yml"}],
        "clean.yml": [{"block": [{"service": {"name": "etcd", "state": state}}]}],
    }
    write(checkout / "roles/etcd/tasks", tasks)
    playbook = checkout / "playbooks/install_etcd.yml"
    playbook.write_text(playbook.read_text() + serial)
    assert stops_etcd_together(checkout, "host") == expected


def judged(versions, kubespray=None, build="", allow=()):
    reports = {f"cp{number}": EtcdReport(version=text) for number, text in enumerate(versions.split())}
    cluster = cluster_of(*(m.control_plane_node(name, version=f"v1.33.4{build}") for name in reports))
    policy = parse_policy({"allow": [{"finding": code} for code in allow]})
    findings = etcd_version_findings(cluster, reports, version_in("3.6.10"), policy, kubespray)
    return {finding.code: finding.severity for finding in findings}


ONE_BY_ONE = KubesprayEtcd(3, 3, stops_members=False)


@pytest.mark.parametrize(
    ("version", "installer", "severity", "with_a_rule"),
    [
        ("3.5.32", {"kubespray": ONE_BY_ONE}, None, None),
        ("3.5.26", {"kubespray": ONE_BY_ONE}, "warning", "info"),
        ("3.5.25", {"kubespray": ONE_BY_ONE}, "blocker", "blocker"),
        ("3.5.26", {"build": "+rke2r1"}, "warning", "info"),
        ("3.5.21", {"build": "+k3s1"}, "blocker", "info"),
        ("3.5.16", {"build": "+k3s1"}, "blocker", "blocker"),
        ("3.5.26", {}, "blocker", "info"),
    ],
)
def test_only_a_release_that_the_installer_has_is_asked_for(version, installer, severity, with_a_rule):
    assert judged(version, **installer).get("etcd_version") == severity
    assert judged(version, **installer, allow=["etcd_version"]).get("etcd_version") == with_a_rule


OUTAGES = {
    "three members": ("3.5.32 3.5.32 3.5.32", KubesprayEtcd(3, 3, True), {"etcd_outage": "blocker"}),
    "one member": ("3.5.32", KubesprayEtcd(1, 1, True), {"etcd_outage": "warning"}),
    "two are left to do": ("3.6.10 3.5.32 3.5.32", KubesprayEtcd(3, 3, True), {"etcd_outage": "blocker"}),
    "one is left to do": ("3.6.10 3.6.10 3.5.32", KubesprayEtcd(3, 3, True), {}),
    "the step is done": ("3.6.5", KubesprayEtcd(1, 1, True), {}),
    "a limit to one member": ("3.5.32 3.5.32 3.5.32", KubesprayEtcd(3, 1, True), {}),
    "a checkout that stops none": ("3.5.32 3.5.32 3.5.32", ONE_BY_ONE, {}),
    "no checkout": ("3.5.32 3.5.32 3.5.32", KubesprayEtcd(3, 3, None), {"not_checked": "warning"}),
    "etcd was not asked": ("", KubesprayEtcd(3, 3, True), {"not_checked": "warning"}),
}


@pytest.mark.parametrize(("versions", "kubespray", "expected"), OUTAGES.values(), ids=OUTAGES)
def test_the_step_that_stops_etcd_is_named(versions, kubespray, expected):
    assert judged(versions, kubespray) == expected


def test_a_rule_accepts_the_outage():
    assert judged("3.5.32 3.5.32", KubesprayEtcd(2, 2, True), allow=["etcd_outage"]) == {"etcd_outage": "info"}


@pytest.mark.parametrize(("target", "expected"), [("1.33.7", None), ("1.33.13", version_in("3.6.0"))])
def test_k3s_brings_etcd_3_6_within_1_33(target, expected):
    server = m.node("cp", version="v1.33.4+k3s1", labels={"node-role.kubernetes.io/etcd": "true"})
    assert bundled_etcd(cluster_of(server), ["cp"], version_in(target)) == expected
