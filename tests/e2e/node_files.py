"""The files of one node: its /etc, and kubeadm's configuration."""

import json
import shutil
import uuid
from pathlib import Path

import yaml

from tests.lab.sshd import key_pair

from .images import OLD, STORE

PATH = "/usr/local/bin:/usr/sbin:/usr/bin"
GATEWAY = "10.200.0.1"
ADDRESSES = {f"n{number}": f"10.200.0.1{number}" for number in range(1, 6)}
CONTROL_PLANE = ("n1", "n2", "n3")
POD_NETWORKS = {name: f"10.244.{name[1]}.0/24" for name in ADDRESSES}
SERVICE_NETWORK = "10.96.0.0/16"
PACKAGE_FORMATS = {"n2": "deb", "n3": "rpm"}  # the others have plain binaries
PATCHES = "/etc/kubeadm-patches"
_KUBELET = (
    "kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf "
    "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS"
)
_CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:3.10"
restrict_oom_score_adj = true
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
registry.mirrors."registry.k8s.io".endpoint = ["http://{GATEWAY}:5000"]
registry.mirrors."lab.invalid".endpoint = ["http://{GATEWAY}:5000"]
"""


def unit(name, command, *settings):
    service = [f"ExecStart={command}", "Restart=always", "RestartSec=1", f"StandardOutput=append:/var/log/{name}.log"]
    head = ["[Unit]", "DefaultDependencies=no", "StartLimitIntervalSec=0", "[Service]"]
    return {
        f"etc/systemd/system/{name}.service": "\n".join(
            (*head, *service, *settings, "[Install]", "WantedBy=default.target", "")
        )
    }


def _kubeadm_configuration():
    kubeadm = "kubeadm.k8s.io/v1beta4"
    documents = [
        (
            kubeadm,
            "InitConfiguration",
            {"localAPIEndpoint": {"advertiseAddress": ADDRESSES["n1"]}, "patches": {"directory": PATCHES}},
        ),
        (
            kubeadm,
            "ClusterConfiguration",
            {
                "kubernetesVersion": f"v{OLD}",
                "controlPlaneEndpoint": f"{GATEWAY}:6443",
                "networking": {"podSubnet": "10.244.0.0/16", "serviceSubnet": SERVICE_NETWORK},
                "etcd": {"local": {"imageTag": "3.4.16-0"}},
                "dns": {"disabled": True},
            },
        ),
        (
            "kubelet.config.k8s.io/v1beta1",
            "KubeletConfiguration",
            {
                "cgroupDriver": "cgroupfs",
                "oomScoreAdj": 0,
                "failSwapOn": False,
                "imageGCHighThresholdPercent": 100,
                "evictionHard": dict.fromkeys(("nodefs.available", "nodefs.inodesFree", "imagefs.available"), "0%"),
            },
        ),
        # maxPerCore: 0 keeps kube-proxy from resizing the host's connection table.
        (
            "kubeproxy.config.k8s.io/v1alpha1",
            "KubeProxyConfiguration",
            {"mode": "iptables", "oomScoreAdj": 0, "conntrack": {"maxPerCore": 0}},
        ),
    ]
    return yaml.safe_dump_all({"apiVersion": api, "kind": kind, **body} for api, kind, body in documents)


def lay_out(directory, name, authorized_key):
    """Returns the node's SSH host key."""
    root = directory / "root"
    ipam = {"type": "host-local", "subnet": POD_NETWORKS[name], "routes": [{"dst": "0.0.0.0/0"}]}
    # etcd 3.4 has neither /livez nor /readyz.
    probes = {f"{kind}Probe": {"httpGet": {"path": "/health"}} for kind in ("liveness", "readiness", "startup")}
    files = {
        "etc/passwd": "root:x:0:0::/root:/bin/bash\nsshd:x:100:65534::/run/sshd:/bin/false\n",
        "etc/group": "root:x:0:\n",
        "etc/machine-id": uuid.uuid4().hex,
        "etc/resolv.conf": "nameserver 127.0.0.1\n",  # nothing listens, so a stray pull fails at once
        "etc/hosts": "127.0.0.1 localhost\n" + "".join(f"{address} {host}\n" for host, address in ADDRESSES.items()),
        **{f"etc/{copied}": Path("/etc", copied).read_text() for copied in ("os-release", "protocols")},
        "etc/confine.py": Path(__file__).with_name("confine.py").read_text(),
        "etc/containerd/config.toml": _CONTAINERD,
        "etc/cni/net.d/pods.conflist": json.dumps(
            {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": ipam}]}
        ),
        "etc/ssh/authorized_keys": authorized_key,
        "etc/ssh/sshd_config": f"HostKey /etc/ssh/key\nAuthorizedKeysFile /etc/ssh/authorized_keys\n"
        f"SetEnv PATH={PATH}\nSubsystem sftp internal-sftp\n",
        "etc/kubeadm.yaml": _kubeadm_configuration(),
        f"{PATCHES[1:]}/etcd.yaml": json.dumps({"spec": {"containers": [{"name": "etcd", **probes}]}}),
        "etc/systemd/system/default.target": "[Unit]\nDefaultDependencies=no\nWants=containerd.service sshd.service\n",
        **unit("containerd", "/usr/bin/containerd", "KillMode=process", "Delegate=yes"),
        **unit("sshd", "/usr/sbin/sshd -D -e", "RuntimeDirectory=sshd"),
        **unit("kubelet", _KUBELET, "EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env"),
        "../routes": "".join(
            f"route add {POD_NETWORKS[other]} via {ADDRESSES[other]}\n" for other in ADDRESSES if other != name
        ),
    }
    mount_points = ("usr", "proc", "sys", "dev", "run", "store", "host", "../upper", "../work", "../local/bin")
    for path in (*mount_points, "tmp", "root", "var/log", "var/lib", "var/tmp", "etc/kubernetes/manifests"):
        (root / path).mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    for link, target in {
        "var/run": "/run",
        **{path: f"usr/{path}" for path in ("bin", "sbin", "lib", "lib64")},
    }.items():
        (root / link).symlink_to(target)
    for program in ("kubeadm", "kubelet", "kubectl"):
        shutil.copy(STORE / f"release/v{OLD}/bin/linux/amd64" / program, directory / "local/bin")
    return key_pair(root / "etc/ssh/key")
