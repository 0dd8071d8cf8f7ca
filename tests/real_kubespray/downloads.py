"""What kubespray would download, from Debian's and conda-forge's programs, and the variables that point at it."""

import hashlib
import shutil
import tarfile
from pathlib import Path

from tests.e2e import images
from tests.lab.debian import debian_programs
from tests.lab.programs import programs

DIRECTORY = images.STORE / "kubespray"
WEB_IMAGE, TRAEFIK_IMAGE = "lab.invalid/keep-alive:1", "lab.invalid/traefik:1"
COREDNS = "1.8.4"  # conda-forge has no other
# The release of Debian that has each version.
ETCD = {"3.4.23": "bookworm", "3.5.30": "forky"}
CONTAINERD = {"1.7.24": "trixie", "2.1.9": "forky"}
# Neither has etcd 3.6. Its stand-in gives that version when it is asked on the command line, and runs 3.5.
ETCD_STAND_IN = "3.6.10"
_HERE = Path(__file__).parent
# As PID 1, a server would ignore SIGTERM and serve on, hiding the very failures that are counted.
_WEB = ["sh", "-c", "trap exit TERM; haproxy -f /web.cfg & wait"]


def haproxy():
    """The directory that Debian's package and its libraries are unpacked in."""
    return debian_programs("haproxy", "liblua5.3-0", "libopentracing-c-wrapper0", "libopentracing1").parents[1]


def _etcd(version):
    server = debian_programs("etcd-server", release=ETCD.get(version, "forky")) / "etcd"
    tools = debian_programs("etcd-server", "etcd-client", release="forky")  # 3.4 has no etcdutl
    files = {"etcd": server, "etcdctl": tools / "etcdctl", "etcdutl": tools / "etcdutl"}
    if version == ETCD_STAND_IN:
        shutil.copy(server, DIRECTORY)
        files["etcd"] = _HERE / "etcd.sh"
    return {f"etcd-v{version}-linux-amd64/{name}": path for name, path in files.items()}


def _containerd(version):
    directory = debian_programs("containerd", release=CONTAINERD[version])
    return {f"bin/{path.name}": path for path in directory.iterdir()}


def _archives():
    return {
        **{f"etcd-{version}": _etcd(version) for version in (*ETCD, ETCD_STAND_IN)},
        **{f"containerd-{version}": _containerd(version) for version in CONTAINERD},
        "cni": {path.name: path for path in (images.STORE / "root/usr/lib/cni").iterdir()},
        "crictl": {"crictl": _HERE / "crictl.sh"},
        "nerdctl": {"nerdctl": _HERE / "nerdctl.sh"},
    }


def _build_images():
    busybox = {"bin/busybox": images.STORE / "root/usr/bin/busybox", "web.cfg": _HERE / "web.cfg"}
    server = images.with_libraries({"usr/sbin/haproxy": haproxy() / "usr/sbin/haproxy"}, haproxy())
    images.image("keep-alive", [WEB_IMAGE], _WEB, busybox | server, {"bin/sh": "busybox"})
    tags = {f"coredns={COREDNS}": f"registry.k8s.io/coredns/coredns:v{COREDNS}", "traefik=3.7": TRAEFIK_IMAGE}
    for package, tag in tags.items():
        name = package.partition("=")[0]
        images.image(name, [tag], [name], images.with_libraries({f"bin/{name}": programs(package) / name}))


def build():
    images.build()
    complete = DIRECTORY / "-".join(("complete", *ETCD, *CONTAINERD))
    if complete.exists() and (images.STORE / "images/traefik.tar").exists():
        return
    DIRECTORY.mkdir(exist_ok=True)
    for name, members in _archives().items():
        with tarfile.open(DIRECTORY / f"{name}.tar.gz", "w:gz", compresslevel=1) as archive:
            for member, source in members.items():
                archive.add(source, member)
    _build_images()
    complete.touch()


def _checksum(path):
    return f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"


def variables(etcd, containerd):
    """The nodes have the store at /store."""
    files = {name: DIRECTORY / f"{name}.tar.gz" for name in ("cni", "crictl", "nerdctl")}
    files["etcd"] = DIRECTORY / f"etcd-{etcd}.tar.gz"
    files["containerd"] = DIRECTORY / f"containerd-{containerd}.tar.gz"
    files["runc"] = images.STORE / "root/usr/sbin/runc"
    found = {"dl_k8s_io_url": "file:///store", "etcd_version": etcd, "containerd_version": containerd}
    for name, path in files.items():
        found[f"{name}_download_url"] = f"file:///store/{path.relative_to(images.STORE)}"
        found[f"{name}_{'archive' if name in ('containerd', 'nerdctl') else 'binary'}_checksum"] = _checksum(path)
    for name in ("kubeadm", "kubelet", "kubectl"):
        copies = {version: images.STORE / f"release/v{version}/bin/linux/amd64" for version in (images.NEW, images.OLD)}
        found[f"{name}_checksums"] = {"amd64": {version: _checksum(copies[version] / name) for version in copies}}
    versions = {"coredns": COREDNS, "cni": "1.1.1", "runc": "1.1.5", "crictl": "1.34.0", "nerdctl": "2.0.0"}
    return found | {f"{name}_version": version for name, version in versions.items()}
