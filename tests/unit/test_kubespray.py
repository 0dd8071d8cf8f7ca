"""What is read from a checkout of kubespray: which tags restart a node, and what the step to etcd 3.6 does."""

import shutil
from datetime import date
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.observations import EtcdMember, EtcdReport
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import parse_policy
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.version import version_in
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.etcd_version import (
    KubesprayEtcd,
    bundled_etcd,
    etcd_version_findings,
)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray import files
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.etcd import member_order, why_not_restart
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.inputs import inputs_by_host
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.stock import stops_etcd_together
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.upgrade import derived_plays
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._play import Assignment
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._variables import Variables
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


@pytest.fixture
def inputs_of(checkout):
    def digest(*assignments, **groups):
        variables = Variables({"kubespray_dir": str(checkout)}.get)
        groups = {"all": ["cp", "w1"], "kube_node": ["w1"], "kube_control_plane": ["cp"], **groups}
        play = SimpleNamespace(host="cp", groups=groups, assignments=lambda: assignments, variables=lambda _: variables)
        return inputs_by_host(play, ["w1"])["w1"]

    template = "{{ max_pods }} {{ downloads.runc.url }} {{ lookup('vars', 'kube' + '_cpu_reserved') }}"
    task = {"debug": {"msg": template}, "no_log": "{{ not unsafe_show_logs }}", "retries": "{{ node_retries }}"}
    downloads = {
        "runc": {"url": "{{ runc_download_url }}", "dest": "{{ runc_version }}"},
        "helm": {"enabled": "{{ helm_enabled }}"},
    }
    files = {
        "roles/node/tasks/main.yml": [task],
        "roles/kubernetes-apps/tasks/main.yml": [{"when": "helm_enabled"}],
        "roles/etcd/tasks/main.yml": [{"when": "etcd_quota"}],
        "roles/kubespray_defaults/defaults/urls.yml": {"runc_download_url": "{{ github_url }}"},
        "roles/kubespray_defaults/defaults/download.yml": {"downloads": downloads, "runc_version": "1.1"},
    }
    write(checkout, files)
    return digest


PODS = Assignment("max_pods", "{{ my_pods }}", "group_vars/all.yml")


@pytest.mark.parametrize(
    ("assignments", "is_same"),
    [
        ([PODS, Assignment("awx_job_id", 7, "extra.yml", is_extra=True)], True),
        ([PODS, Assignment("safeupgrade_allow", [], "hosts.yml"), Assignment("drain_timeout", 9, "hosts.yml")], True),
        ([PODS, Assignment("unsafe_show_logs", True, "", is_extra=True), Assignment("node_retries", 9, "")], True),
        ([PODS, Assignment("helm_enabled", True, "addons.yml"), Assignment("my_own", 1, "hosts.yml")], True),
        ([PODS, PODS._replace(value=9, host="cp"), PODS._replace(value=9, group="kube_control_plane")], True),
        ([PODS, Assignment("github_url", "https://mirror", ""), Assignment("etcd_quota", 1, "")], True),
        ([PODS._replace(source="/runner/project/group_vars/all.yml")], True),
        ([PODS._replace(value=9)], False),
        ([PODS, PODS._replace(value=9, group="kube_node")], False),
        ([PODS, PODS._replace(value=9, group="k8s_cluster")], False),
        ([PODS, PODS._replace(value=9, host="w1")], False),
        ([PODS, Assignment("my_pods", {1: date(2026, 1, 1), "a": None}, "hosts.yml")], False),
        ([PODS, Assignment("runc_version", "1.2", "hosts.yml")], False),
        ([PODS, Assignment("kube_cpu_reserved", "1", "hosts.yml")], False),
        ([], False),
    ],
)
def test_only_what_kubespray_reads_for_a_node_makes_other_inputs(inputs_of, assignments, is_same):
    assert (inputs_of(*assignments) == inputs_of(PODS)) == is_same


def test_a_member_of_etcd_has_its_variables_as_inputs(inputs_of):
    assert inputs_of(Assignment("etcd_quota", 1, ""), etcd=["w1"]) != inputs_of(etcd=["w1"])


@pytest.mark.parametrize(
    ("files", "groups", "is_same"),
    [
        ({}, {"kube_node": ["w1", "w2"]}, True),
        ({"roles/kubernetes-apps/tasks/main.yml": [], "roles/node/README.md": "", "roles/node/a.pyc": ""}, {}, True),
        ({}, {"kube_control_plane": ["cp", "cp2"]}, False),
        ({"roles/runtime/tasks/containerd.yml": []}, {}, False),
        ({"roles/kubespray_defaults/defaults/other.yml": {"runc_version": "1.2"}}, {}, False),
    ],
)
def test_a_nodes_roles_and_its_servers_are_inputs_too(checkout, inputs_of, files, groups, is_same):
    before = inputs_of()
    write(checkout, files)
    assert (inputs_of(**groups) == before) == is_same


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
    "one of two at a time": ("3.5.32 3.5.32", KubesprayEtcd(2, 1, True), {"etcd_outage": "warning"}),
    "one of three at a time": ("3.5.32 3.5.32 3.5.32", KubesprayEtcd(3, 1, True), {}),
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


def reports_of(states):
    """Each letter is a member: the leader, a follower, one that is down, or one that could not be asked."""
    members = tuple(EtcdMember(str(n), f"etcd{n}", state != "d", False) for n, state in enumerate(states))
    return {
        f"n{n}": EtcdReport(state != "?", state in "lf", members=members if state in "lf" else (), leader=state == "l")
        for n, state in enumerate(states)
    }


@pytest.mark.parametrize(("states", "order"), [("lff", "120"), ("flf", "021"), ("lfd", "210"), ("???", "012")])
def test_a_member_that_is_down_goes_first_and_the_leader_last(states, order):
    node_of = {str(n): f"n{n}" for n in range(3)}
    assert "".join(member_order(node_of, node_of, reports_of(states))) == order


@pytest.mark.parametrize(
    ("states", "may_restart"),
    [("lff", True), ("lfd", False), ("dlf", True), ("lfffd", True), ("lffdd", False), ("l", True), ("lf", True)],
)
def test_the_first_member_restarts_only_if_the_quorum_holds(states, may_restart):
    assert (not why_not_restart("n0", reports_of(states))) == may_restart


def test_only_the_workers_play_keeps_the_files_and_under_the_drains_tags(checkout):
    playbook = checkout / "playbooks/upgrade_cluster.yml"
    playbook.write_text(playbook.read_text().replace("lab_work", "kubernetes/node"))
    plays = derived_plays(playbook, "kubespray_defaults", (frozenset(["engine"]), frozenset()))
    keeping = {
        (play["vars"]["__safeupgrade_stock_hosts"], index, *role["tags"])
        for play in plays
        for index, role in enumerate(play.get("roles", ()))
        if role["role"] == "upgrade/keep_previous"
    }
    assert keeping == {(WORKERS, 2, "pre-upgrade", "engine")}


def test_a_playbook_that_installs_etcd_in_another_way_is_refused(checkout):
    write(checkout, {"playbooks/install_etcd.yml": [{"hosts": "etcd", "tasks": [{"import_role": {"name": "etcd"}}]}]})
    with pytest.raises(UserError, match="no play has the role etcd"):
        derived_plays(checkout / "playbooks/upgrade_cluster.yml", "kubespray_defaults")


def test_kube_proxy_is_rolled_out_and_the_checkout_stays_as_it_is(checkout, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "run_directory", lambda: tmp_path / "run")
    deletion = [{"command": "{{ kubectl }} delete pod -n kube-system -l k8s-app=kube-proxy --force --grace-period=0"}]
    write(checkout / "roles/kubernetes/kubeadm", {"tasks/main.yml": deletion, "templates/client.j2": "text"})
    write(checkout / "roles/kubernetes/node", {"tasks/main.yml": []})
    roles = files.upgrade_playbook(checkout).parent / "roles/kubernetes"
    [task] = yaml.safe_load((roles / "kubeadm/tasks/main.yml").read_text())
    assert task == {"command": "{{ kubectl }} rollout restart daemonset/kube-proxy -n kube-system"}
    assert (roles / "kubeadm/templates/client.j2").exists()
    assert (roles / "node/tasks/main.yml").exists()
    assert yaml.safe_load((checkout / "roles/kubernetes/kubeadm/tasks/main.yml").read_text()) == deletion


@pytest.mark.parametrize(("command", "waits_in"), [("kubeadm upgrade node", "upgrade.yml"), ("{{ it }}", "main.yml")])
def test_the_leaders_are_awaited_before_kubeadm_runs(checkout, tmp_path, monkeypatch, command, waits_in):
    monkeypatch.setattr(files, "run_directory", lambda: tmp_path / "run")
    tasks = {"main.yml": [{"include_tasks": "upgrade.yml"}], "upgrade.yml": [{"command": command}]}
    write(checkout / "roles/kubernetes/control-plane/tasks", tasks)
    rewritten = files.upgrade_playbook(checkout).parent / "roles/kubernetes/control-plane/tasks"
    assert [name for name in tasks if "await_leaders" in (rewritten / name).read_text()] == [waits_in]


def test_an_unknown_way_to_delete_kube_proxy_is_refused(checkout, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "run_directory", lambda: tmp_path / "run")
    write(checkout / "roles/kubernetes/kubeadm", {"tasks/main.yml": [{"command": "k delete po -l app=kube-proxy"}]})
    with pytest.raises(UserError, match="deletes kube-proxy's pods with a command that is not known"):
        files.upgrade_playbook(checkout)
