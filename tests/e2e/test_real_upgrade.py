"""Real kubelets, over SSH and under load. The tests share one cluster, and run in this order."""

import json
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

from tests.lab import manifests as m
from tests.lab import programs
from tests.lab.client import wait_for
from tests.support import ROOT, Ansible, finding

from .cluster import RealCluster
from .images import NEW, OLD, WEB_IMAGE
from .node_files import CONTROL_PLANE, PACKAGE_FORMATS, PATCHES

SHAPES = {"guarded": (1, True), "lone": (1, False), "pair": (2, False)}  # replicas, and whether minAvailable is 1
APPS = [f"{shape}{ending}" for ending in ("-prestop", "") for shape in SHAPES]
SERVICES = {app: f"10.96.0.{100 + number}" for number, app in enumerate(APPS)}
ADMIN = {"kubeconfig": "/etc/kubernetes/admin.conf"}
BACKUPS = "/var/backups/safeupgrade"
KUBEADM = {
    "kube_version": NEW,
    "safeupgrade_tasks": "kubeadm_upgrade",
    "kubeadm_upgrade_release_url": "file:///store/release",
    "kubeadm_upgrade_patches": PATCHES,
    # This cluster has no CoreDNS, and an etcd that kubeadm does not know.
    "kubeadm_upgrade_apply_args": [
        "--etcd-upgrade=false",
        "--ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration",
    ],
    "kubeadm_upgrade_node_args": ["--etcd-upgrade=false"],
}


def application(app):
    replicas, guarded = SHAPES[app.removesuffix("-prestop")]
    probe = {"httpGet": {"path": "/", "port": 8080}, "periodSeconds": 1}
    web = {"name": "web", "image": WEB_IMAGE, "imagePullPolicy": "IfNotPresent", "readinessProbe": probe}
    web |= {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}} if app.endswith("-prestop") else {}
    service = {"clusterIP": SERVICES[app], "selector": {"app": app}, "ports": [{"port": 80, "targetPort": 8080}]}
    return [
        m.deployment(app, replicas, containers=[web]),
        m.make("Service", app, spec=service),
        *[m.budget(app, minAvailable=1)] * guarded,
    ]


@pytest.fixture(scope="module")
def cluster():
    with RealCluster() as cluster:
        items = [item for app in APPS for item in application(app)]
        cluster.kubectl("apply", "--filename=-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        cluster.kubectl("wait", "deployment", "--all", "--for=condition=Available", "--timeout=120s")
        yield cluster


@pytest.fixture
def ansible(cluster, tmp_path):
    ansible = Ansible(tmp_path, prefix=cluster.in_hub, ANSIBLE_INVENTORY=tmp_path / "hosts.yml")
    ansible.environment["ANSIBLE_BECOME_ALLOW_SAME_USER"] = "false"  # the nodes have root, and no sudo
    ansible.write("hosts.yml", cluster.inventory())
    return ansible


@contextmanager
def load(cluster, title, *apps):
    counts = {}
    command = [*cluster.in_hub, sys.executable, Path(__file__).with_name("load.py"), *(SERVICES[app] for app in apps)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "running\n"
        yield counts
        report = json.loads(process.communicate(timeout=30)[0])
    for app in apps:
        counts[app] = len(report[SERVICES[app]]["failed_at"])
        print(
            f"\n{title}: {app} lost {counts[app]} of {report[SERVICES[app]]['sent']}",
            report[SERVICES[app]]["failed_at"][:8],
            end="",
        )


@contextmanager
def api_probe(cluster):
    """Reads from etcd through the load balancer, twice a second. Gives whether each attempt succeeded."""
    answers, done = [], threading.Event()

    def probe():
        read = ("get", "--raw=/api/v1/namespaces/default", "--request-timeout=5s")
        command = [*cluster.in_hub, programs.kubernetes(NEW) / "kubectl", f"--kubeconfig={kubeconfig}", *read]
        while not done.wait(0.5):
            answer = subprocess.run(command, capture_output=True, text=True)
            answers.append(answer.returncode == 0)
            if answer.returncode:
                print(f"\nread {len(answers)}: {answer.stderr.strip()[:200]}", end="")

    kubeconfig = shutil.copy(cluster.root("n1") / "etc/kubernetes/admin.conf", cluster.directory)
    thread = threading.Thread(target=probe)
    thread.start()
    try:
        yield answers
    finally:
        done.set()
        thread.join()
    print(f"\nthe API failed {answers.count(False)} of {len(answers)} reads", end="")


def roll(ansible, *flags, playbook="rolling_upgrade", **variables):
    shared = {"safeupgrade_delegate": "n1", "safeupgrade_apply": True, "post_upgrade_min_free_disk": 1}
    shared["safeupgrade_canary_soak"] = "5s"
    return ansible.playbook(f"safeupgrade.k8s.{playbook}", *flags, timeout=1700, **(shared | variables))


def newest_backup(cluster, name):
    return max((cluster.root(name) / BACKUPS[1:]).iterdir())


def versions(cluster):
    return [node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.get("nodes")]


def test_single_drains_beside_kubectl(cluster, ansible):
    def home():
        return cluster.get("pods", "--selector=app=lone")[0]["spec"]["nodeName"]

    with load(cluster, "three runs of kubectl drain", "lone") as theirs:
        for _ in range(3):
            node = home()
            cluster.kubectl("drain", node, "--ignore-daemonsets", "--pod-selector=app=lone", "--timeout=60s")
            cluster.kubectl("wait", "pod", "--selector=app=lone", "--for=condition=Ready", "--timeout=60s")
            cluster.kubectl("uncordon", node)
    with load(cluster, "three runs of safe_drain", "lone") as ours:
        for _ in range(3):
            node = home()
            for state in ("drained", "uncordoned"):
                run = ansible.module("safe_drain", host="n1", node=node, state=state, pod_selector="app=lone", **ADMIN)
                assert run.code == 0, run.output
    assert ours["lone"] == 0 < theirs["lone"]


def test_the_disk_check_reads_the_kubelets_real_stats(cluster, ansible):
    run = ansible.module("node_health_check", host="n1", node="n2", min_free_disk="100%", timeout=0, **ADMIN)
    disk = shutil.disk_usage(cluster.directory)
    reported = float(re.search(r"\(([\d.]+)%\)", finding(run.result, "disk_low")["message"])[1])
    assert reported == pytest.approx(100 * disk.free / disk.total, abs=2)


def test_a_kubelet_that_is_not_restarted_stops_the_roll(cluster, ansible):
    source = f"/store/release/v{NEW}/bin/linux/amd64/kubelet"
    tasks = ansible.write("forgetful.yml", [{"ansible.builtin.command": f"install {source} /usr/local/bin/"}])
    run = roll(ansible, kube_version=NEW, safeupgrade_tasks=str(tasks), safeupgrade_health_timeout="10s")
    assert f"still v{OLD}: was the kubelet restarted?" in run.output, run.output
    assert run.code != 0
    assert [bool(node["spec"].get("unschedulable")) for node in cluster.get("nodes")] == [True, False, False, False]


def test_what_would_be_lost_or_break_is_refused_before_any_drain(cluster, ansible):
    with (cluster.root("n4") / "var/lib/kubelet/config.yaml").open("a") as config:
        config.write("maxPods: 50\n")
    gate = "DevicePluginCDIDevices"  # 1.34 has removed it
    flags = cluster.root("n3") / "var/lib/kubelet/kubeadm-flags.env"
    before = flags.read_text()

    def restart_with(text):
        flags.write_text(text)
        cluster.on("n3", "systemctl", "restart", "kubelet")
        assert ansible.module("node_health_check", host="n1", node="n3", min_free_disk=1, **ADMIN).code == 0

    restart_with(before.replace('ARGS="', f'ARGS="--feature-gates={gate}=true '))
    run = roll(ansible, **KUBEADM)
    restart_with(before)
    assert re.search(r"\[edit_lost\].*n4.*maxPods", run.output), run.output
    assert re.search(rf"\[kubelet_would_fail\].*n3.*{gate}", run.output), run.output
    assert (run.code, versions(cluster), "Wave 1 of" in run.output) == (
        2,
        [f"v{OLD}"] * 4,
        False,
    )


def test_kubeadms_own_refusal_comes_before_any_drain(cluster, ansible):
    run = roll(ansible, **KUBEADM | {"kubeadm_upgrade_apply_args": ["--etcd-upgrade=false"]})
    assert re.search(r"\[kubeadm_refuses\].*n1.*CoreDNS", run.output), run.output
    assert (run.code, "Wave 1 of" in run.output) == (2, False)


def test_a_kubeadm_upgrade_under_load(cluster, ansible):
    networks = {"safeupgrade_pod_cidr": "10.244.0.0/16", "safeupgrade_service_cidr": "10.96.0.0/16"}
    allow = [{"finding": "edit_lost", "name": "kubelet/maxPods"}]
    with load(cluster, "the whole upgrade", *APPS) as lost, api_probe(cluster) as answers:
        run = roll(ansible, **KUBEADM, **networks, safeupgrade_allow=allow)
    assert run.code == 0, run.output
    assert versions(cluster) == [f"v{NEW}"] * 4
    servers = cluster.get("pods", "--namespace=kube-system", "--selector=component=kube-apiserver")
    assert [pod["spec"]["containers"][0]["image"].rpartition(":")[2] for pod in servers] == [f"v{NEW}"] * 3
    # A request that is under way when its server stops may fail. The next one must not.
    assert (False, False) not in pairwise(answers)
    assert lost == dict.fromkeys(APPS, 0)
    assert cluster.on("n2", "apt-mark", "showhold").split() == ["kubeadm", "kubectl", "kubelet"]
    for name in CONTROL_PLANE:
        assert {path.name: path.stat().st_mode & 0o777 for path in newest_backup(cluster, name).iterdir()} == {
            "backup.json": 0o600,
            "etcd.db": 0o600,
            "kubernetes.tar.gz": 0o600,
        }


def test_workers_are_taken_back_and_upgraded_again(cluster, ansible):
    def config():
        return (cluster.root("n4") / "var/lib/kubelet/config.yaml").read_text()

    def flags():
        return set(re.findall(r"--[\w-]+", (cluster.root("n4") / "var/lib/kubelet/kubeadm-flags.env").read_text()))

    def roll_back(hosts):
        return roll(ansible, playbook="roll_back", safeupgrade_hosts=hosts, **KUBEADM)

    upgraded_config, upgraded_flags = config(), flags()
    assert "Restore the backup" in roll_back("n3,n4").output
    with load(cluster, "the roll back", *APPS) as lost:
        run = roll_back("n4")
    assert (run.code, versions(cluster)[3], set(lost.values())) == (0, f"v{OLD}", {0}), run.output
    assert "maxPods: 50" in config()
    assert flags() >= {"--container-runtime-endpoint", "--pod-infra-container-image"}
    again = roll(ansible, **KUBEADM, safeupgrade_allow=[{"finding": "edit_lost", "name": "kubelet/maxPods"}])
    assert (again.code, versions(cluster), config()) == (0, [f"v{NEW}"] * 4, upgraded_config), again.output
    # kubeadm moves this flag into the configuration only once.
    assert flags() ^ upgraded_flags == {"--container-runtime-endpoint"}


def test_from_1_34_a_socket_of_its_own_is_no_edit(cluster, ansible):
    for name in ("config.yaml", "instance-config.yaml"):
        cluster.on("n4", "sed", "-i", "s,///var/run/containerd,///run/containerd,", f"/var/lib/kubelet/{name}")
    prepare = ansible.write("check.yml", [{"include_tasks": str(ROOT / "playbooks/tasks/kubeadm/prepare.yml")}])
    own = {"safeupgrade_tasks": str(prepare), "safeupgrade_kube_version": "", "kubeadm_upgrade_version": f"v{NEW}"}
    run = roll(ansible, **KUBEADM | own, safeupgrade_hosts="n4")
    assert (run.code, "edit_lost" in run.output, "Look for edits" in run.output) == (0, False, True), run.output


def test_a_kubelet_setting_is_planned_and_then_confirmed(cluster, ansible):
    edit = {
        "path": "/var/lib/kubelet/config.yaml",
        "regexp": "^runtimeRequestTimeout",
        "line": "runtimeRequestTimeout: 10m",
    }
    restart = {"ansible.builtin.systemd_service": {"name": "kubelet", "state": "restarted"}}
    tasks = ansible.write("setting.yml", [{"ansible.builtin.lineinfile": edit}, restart])
    wanted = {"runtimeRequestTimeout": "10m"}
    check = {"host": "n1", "node": "n3", "kubelet_config": wanted, **ADMIN}
    assert finding(ansible.module("node_health_check", timeout=0, **check).result, "kubelet_config")
    run = roll(ansible, safeupgrade_hosts="n3", safeupgrade_tasks=str(tasks), safeupgrade_kubelet_config=wanted)
    assert (run.code, "runtimeRequestTimeout: 2m0s -> 10m0s" in run.output) == (0, True), run.output
    assert ansible.module("upgrade_plan", **check).result["waves"] == []


def test_patch_and_reboot_spares_kubernetes_and_requires_a_new_boot_id(cluster, ansible):
    """A namespace cannot reboot, so the command gives the node a new boot ID and restarts its kubelet."""
    reboot = "/bin/sh -c 'cat /proc/sys/kernel/random/uuid > /run/stand-in-boot_id; {}'"
    work = {"safeupgrade_hosts": ",".join(PACKAGE_FORMATS), "safeupgrade_tasks": "patch_and_reboot"}
    cluster.on("n2", "apt-mark", "unhold", "kubelet")
    cluster.on("n3", "sed", "-i", "/^exclude=/d", "/etc/yum.repos.d/kubernetes.repo")
    unnoticed = roll(ansible, patch_and_reboot_command=reboot.format("true"), safeupgrade_health_timeout="2s", **work)
    assert "[node_not_rebooted]" in unnoticed.output, unnoticed.output
    run = roll(ansible, patch_and_reboot_command=reboot.format("systemctl restart kubelet"), **work)
    assert run.code == 0, run.output
    for name in PACKAGE_FORMATS:
        assert f"{name}: upgraded" in run.output
        assert cluster.on(name, "readlink", "/usr/bin/patchable") == "/patchable-2\n"
        assert cluster.on(name, "kubelet", "--version") == f"Kubernetes v{NEW}\n"
    assert cluster.on("n2", "apt-mark", "showhold").split() == ["kubeadm", "kubectl"]
    work |= {"safeupgrade_hosts": "n2", "patch_and_reboot_only_if_needed": True}
    again = roll(ansible, **work)
    assert (again.code, "n2: not due, it has nothing to install" in again.output) == (0, True), again.output
    cluster.on("n2", "sh", "-c", 'mkdir -p /boot && touch "/boot/vmlinuz-99-$(uname -r | sed s/.*-//)"')
    new_kernel = roll(ansible, patch_and_reboot_command=reboot.format("systemctl restart kubelet"), **work)
    assert (new_kernel.code, "n2: upgraded" in new_kernel.output) == (0, True), new_kernel.output


def test_the_rebalance_loses_no_request(cluster, ansible):
    """Two workloads get a pod on each node, so a roll of one node leaves two of those pods together."""

    def homes(app):
        return sorted(pod["spec"].get("nodeName", "") for pod in cluster.get("pods", f"--selector=app={app}"))

    def scale(replicas, only_to=None):
        others = [name for name in cluster.names if only_to and name != only_to]
        for name in others:
            cluster.kubectl("cordon", name)
        cluster.kubectl("scale", *(f"deployment/{app}" for app in wide), f"--replicas={replicas}")
        wait_for(lambda: all(len(homes(app)) == replicas for app in wide), "the scaling", 120)
        for app in wide:
            cluster.kubectl("rollout", "status", f"deployment/{app}", "--timeout=120s")
        for name in others:
            cluster.kubectl("uncordon", name)

    wide = ("pair", "pair-prestop")
    scale(0)
    for count, name in enumerate(cluster.names, 1):
        scale(count, only_to=name)
    nothing = ansible.write("nothing.yml", [{"ansible.builtin.command": "true"}])
    with load(cluster, "a roll of one node, with its rebalance", *APPS) as lost:
        print(f"\nthe load began at {time.strftime('%X')}")
        run = roll(ansible, safeupgrade_hosts="n4", safeupgrade_tasks=str(nothing))
    assert run.code == 0, run.output
    assert "The rebalance moved" in run.output
    assert [homes(app) for app in wide] == [list(cluster.names)] * 2
    assert lost == dict.fromkeys(APPS, 0), run.output


def test_the_way_back(cluster, ansible):
    """The steps of docs/control-plane.md, with the backups from before the upgrade."""
    cluster.kubectl("create", "configmap", "made-after-the-backup")
    backup = newest_backup(cluster, "n1").name
    assert "etcd also runs as n1" in ansible.playbook("safeupgrade.k8s.restore_etcd", "--limit=n2,n3").output
    for name in CONTROL_PLANE:
        cluster.on(name, "tar", "-xzf", f"{BACKUPS}/{backup}/kubernetes.tar.gz", "-C", "/")
    run = roll(ansible, playbook="restore_etcd", safeupgrade_etcd_backup=backup)
    assert run.code == 0, run.output
    assert json.loads(cluster.kubectl("version", "--output=json"))["serverVersion"]["minor"] == "33"
    assert {item["metadata"]["name"] for item in cluster.get("deployments")} == set(APPS)
    assert "made-after-the-backup" not in cluster.kubectl("get", "configmaps")
    for name in CONTROL_PLANE:
        assert len(list((cluster.root(name) / "var/lib/etcd").glob("member.replaced-*/snap/db"))) == 1
    cluster.kubectl("scale", "deployment/pair", "--replicas=3")
    cluster.kubectl("rollout", "status", "deployment/pair", "--timeout=180s")
