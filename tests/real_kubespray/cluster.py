"""The namespaced nodes, with a cluster that kubespray's own cluster.yml has installed."""

import json
import shutil
import subprocess
import time
from typing import NamedTuple

from tests.e2e import images
from tests.e2e.node_files import ADDRESSES, CONTROL_PLANE, GATEWAY, SERVICE_NETWORK, lay_out
from tests.e2e.nodes import Nodes
from tests.lab.client import wait_for
from tests.lab.programs import CACHE, programs
from tests.support import ROOT, Ansible, Run

from . import downloads


class Release(NamedTuple):
    """A release of kubespray, and the versions that the test has it install."""

    tag: str
    kubernetes: str
    etcd: str
    containerd: str

    @property
    def tree(self):
        return CACHE / f"kubespray-{self.tag}"


OLD, NEW = Release("v2.30.0", images.OLD, "3.4.23", "1.7.24"), Release("v2.31.0", images.NEW, "3.5.30", "2.1.9")
# What each stage leaves here outlasts the run: the nodes' disks, the playbooks' output, and the figures.
KEPT = CACHE / "real-kubespray"
WORKERS = ("n4", "n5")
DNS = "10.96.0.3"
# What kubeadm objects to in the old CoreDNS and the old etcd.
IGNORED_CHECKS = ["CoreDNSUnsupportedPlugins", "CoreDNSMigration", "ExternalEtcdVersion"]
# The nodes have no package repository, so apt is told that they have what kubespray asks for.
_PACKAGES = (
    "apparmor apt-transport-https bash-completion conntrack curl e2fsprogs ebtables gnupg iproute2 ipset iptables "
    "libseccomp2 mergerfs openssl python3-apt rsync socat software-properties-common tar unzip xfsprogs"
)
_VARIABLES = {
    "kube_network_plugin": "cni",
    "kube_service_addresses": SERVICE_NETWORK,
    "kube_pods_subnet": "10.244.0.0/16",
    "kube_proxy_mode": "iptables",
    "loadbalancer_apiserver": {"address": GATEWAY, "port": 6443},
    "loadbalancer_apiserver_localhost": False,
    "enable_nodelocaldns": False,
    "enable_dns_autoscaler": False,
    "upstream_dns_servers": [GATEWAY],
    "resolvconf_mode": "none",
    "containerd_registries_mirrors": [
        {"prefix": prefix, "mirrors": [{"host": f"http://{GATEWAY}:5000", "capabilities": ["pull", "resolve"]}]}
        for prefix in ("registry.k8s.io", "lab.invalid")
    ],
    # Kubespray's template for containerd 1.7 reads two keys that its default lacks.
    "containerd_runc_runtime": {
        "name": "runc",
        "type": "io.containerd.runc.v2",
        "engine": "",
        "root": "",
        "base_runtime_spec": "cri-base.json",
        "options": {"SystemdCgroup": "false", "BinaryName": "/usr/local/bin/runc"},
    },
    "kubeadm_ignore_preflight_errors": IGNORED_CHECKS,
    # The rest is for nodes that have no D-Bus, and share a kernel and a disk.
    "override_system_hostname": False,
    "ping_access_ip": False,
    "kubelet_cgroup_driver": "cgroupfs",
    "containerd_disable_apparmor": True,
    "containerd_base_runtime_spec_rlimit_nofile": 4096,
    "containerd_max_container_log_line_size": "16384\n    restrict_oom_score_adj = true",  # which has no variable
    "kube_proxy_conntrack_max_per_core": 0,
    "kube_proxy_oom_score_adj": 0,
    "kubelet_config_extra_args": {"oomScoreAdj": 0, "imageGCHighThresholdPercent": 100},
    "eviction_hard": {"nodefs.available": "0%", "imagefs.available": "0%"},
}


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def check_out(repository, release):
    """As it is released, with the Ansible that it pins."""
    tree = release.tree
    if not (tree / "venv/complete").exists():
        tree.mkdir(exist_ok=True)
        _run("tar", "-x", "-C", tree, input=_run("git", "-C", repository, "archive", release.tag))
        uv = ROOT / ".venv-bootstrap/bin/uv"
        _run(uv, "venv", "--quiet", "--clear", "--python", programs("python=3.11") / "python", tree / "venv")
        requirements = ("--requirement", tree / "requirements.txt")
        _run(uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", tree / "venv", *requirements)
        (tree / "venv/complete").touch()


def _empty_machine(directory):
    """Takes away what the kubeadm nodes come with, and adds what kubespray expects of Debian."""
    root, units = directory / "root", "etc/systemd/system"
    for path in (*(directory / "local/bin").iterdir(), root / "etc/containerd/config.toml"):
        path.unlink()
    for name in ("containerd", "kubelet"):
        (root / units / f"{name}.service").unlink()
    targets = ("sysinit", "basic", "multi-user", "network", "shutdown")
    status = "Package: {}\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n\n"
    files = {
        **{f"{units}/{name}.target": "[Unit]\nDefaultDependencies=no\n" for name in targets},
        f"{units}/default.target": "[Unit]\nDefaultDependencies=no\nWants=sshd.service multi-user.target\n",
        f"{units}/service.d/log.conf": "[Service]\nStandardOutput=append:/var/log/%N.log\n",
        "var/lib/dpkg/status": "".join(map(status.format, _PACKAGES.split())),
        "etc/apt/sources.list": "",
        "etc/ca-certificates.conf": "",
        # These would reach the host's kernel, which confine.py forbids.
        **{
            f"../upper/sbin/{name}": f"#!/bin/sh\nexit {code}\n"
            for name, code in (("swapoff", 0), ("modprobe", 0), ("modinfo", 1))
        },
    }
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
        (root / path).chmod(0o755 if text.startswith("#!") else 0o644)
    for path in (
        "var/lib/apt/lists/partial",
        "var/cache/apt/archives/partial",
        "var/lib/dpkg/updates",
        "etc/ssl/certs",
        "../local/share/ca-certificates",
        "etc/apt/apt.conf.d",
        "etc/apt/preferences.d",
    ):
        (root / path).mkdir(parents=True, exist_ok=True)
    (root / "tmp").chmod(0o1777)
    shutil.copytree("/etc/alternatives", root / "etc/alternatives", symlinks=True)
    for path in ("login.defs", "debian_version", "ssl/openssl.cnf"):
        shutil.copy(f"/etc/{path}", root / "etc" / path)


class KubesprayNodes(Nodes):
    """Boots a copy of the disks that a stage has kept, or empty machines."""

    sign_of_boot = "run/sshd"

    def __init__(self, disks=""):
        downloads.build()
        super().__init__((*CONTROL_PLANE, *WORKERS))
        self._disks, self.booted = disks, now()
        assert not disks or has_kept(disks), f"run the stage that leaves the cluster {disks} first"

    def _lay_out(self, directory, name, key):
        if not self._disks:
            host_key = lay_out(directory, name, key)
            _empty_machine(directory)
            return host_key
        _run("cp", "--archive", KEPT / self._disks / name, directory)
        (directory / "root/etc/ssh/authorized_keys").write_text(key)
        return (directory / "root/etc/ssh/key.pub").read_text()

    def _set_up(self):
        self.serve_images(*(ADDRESSES[name] for name in CONTROL_PLANE))
        groups = {"kube_control_plane": CONTROL_PLANE, "etcd": CONTROL_PLANE, "kube_node": WORKERS}
        inventory = self.inventory() | {group: {"hosts": dict.fromkeys(hosts)} for group, hosts in groups.items()}
        for host in inventory["all"]["hosts"].values():  # as in kubespray's ansible.cfg. It ends with its node
            host["ansible_ssh_args"] += " -o ControlMaster=auto -o ControlPersist=30m"
        (self.directory / "hosts.json").write_text(json.dumps(inventory))

    def ansible(self, release):
        settings = {
            "KUBESPRAY_DIR": release.tree,  # and not the clone that it was taken from
            "ANSIBLE_CACHE_PLUGIN_CONNECTION": self.directory / "facts",
            # Every such cluster has the same addresses, so a shared socket would lead into another one.
            "ANSIBLE_SSH_CONTROL_PATH_DIR": self.directory / "ssh",
            "ANSIBLE_BECOME_ALLOW_SAME_USER": "false",
        }
        return Ansible(self.directory, release.tree / "venv/bin", self.in_hub, **settings)

    def start(self, release, playbook, log, *flags, **variables):
        """Starts a playbook from kubespray's checkout, with its output in a log that is kept."""
        versions = downloads.variables(release.etcd, release.containerd) | {"kube_version": release.kubernetes}
        (self.directory / "variables.json").write_text(json.dumps(_VARIABLES | versions | variables))
        command = (playbook, "-i", self.directory / "hosts.json", "-b", "-e", f"@{self.directory}/variables.json")
        with open(KEPT / f"{log}.log", "w") as output:
            options = {"cwd": release.tree, "stdout": output, "start_new_session": True}
            return self.ansible(release).start("ansible-playbook", *command, *flags, **options)

    def playbook(self, release, playbook, log, *flags, **variables):
        with self.start(release, playbook, log, *flags, **variables) as process:
            try:
                code = process.wait(3600)
            finally:
                process.kill()
        return Run(code, (KEPT / f"{log}.log").read_text())

    def wait_until_ready(self, namespace="kube-system"):
        kubectl = f"kubectl --kubeconfig=/etc/kubernetes/admin.conf --namespace={namespace}"
        look = f"{kubectl} wait pod --all --for=condition=Ready --timeout=5s"
        wait_for(
            lambda: "ready!" in self.on("n1", "sh", "-c", f"{look} && echo ready! || true"),
            f"the pods of {namespace}",
            300,
        )

    def wait_until_restarted(self, since):
        """Kept disks and snapshots still say that every pod is Ready, so this waits until each has started again."""

        def has_restarted():
            listing = "kubectl --kubeconfig=/etc/kubernetes/admin.conf get pods --all-namespaces --output=json"
            pods = json.loads(self.on("n1", "sh", "-c", f"{listing} || true") or "{}").get("items")
            statuses = [status for pod in pods or () for status in pod["status"].get("containerStatuses", ())]
            starts = [status["state"]["running"]["startedAt"] if status["ready"] else "" for status in statuses]
            return starts and min(starts) >= since

        wait_for(has_restarted, "the pods to start again", 400)

    def fetch(self, url):
        return self.on("n1", "sh", "-c", f"curl --silent --max-time 2 {url} || true")

    def keep(self, disks):
        self.power_off()
        shutil.rmtree(KEPT / disks, ignore_errors=True)
        (KEPT / disks).mkdir()
        for name in self.names:
            shutil.move(self.directory / name, KEPT / disks)
        (KEPT / disks / "complete").touch()


def has_kept(disks):
    return (KEPT / disks / "complete").exists()
