"""What the nodes need, with no registry: Debian's packages unpacked, and container images made of plain files."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from tests.lab import programs
from tests.lab.debian import apt_get, debian_programs

OLD, NEW = "1.33.4", "1.34.3"
STORE = programs.CACHE / "real-nodes"
WEB_IMAGE = "lab.invalid/web:1"
_PACKAGES = (
    "containerd runc containernetworking-plugins busybox-static iptables conntrack openssh-server "
    "apt-utils python3-apt dnf rpm createrepo-c gpg gpg-agent gpgv"
)
_LIBRARIES = "usr/lib/x86_64-linux-gnu"
# kubeadm's health Job runs `pause -v`, and waits for it to end.
_PAUSE = ["sh", "-c", 'test "$1" = -v || exec sleep 9999999', "pause"]
# As PID 1, httpd would ignore SIGTERM and serve on, hiding the very failures that are counted.
_WEB = ["sh", "-c", "trap exit TERM; echo served > /www/index.html; httpd -f -p 8080 -h /www & wait"]


def _unpack_packages(root):
    """Downloaded and unpacked, never installed on the host."""
    apt = STORE / "apt"
    command = apt_get(apt)
    subprocess.run(
        [*command, "install", "-y", "--download-only", "--reinstall", "--no-install-recommends", *_PACKAGES.split()],
        check=True,
    )
    for name in ("bin", "sbin", "lib"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for package in apt.glob("archives/*.deb"):
        contents = subprocess.run(["dpkg-deb", "--fsys-tarfile", package], check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x", "--keep-directory-symlink", "-C", root], input=contents, check=True)
    for name in _iptables_names():
        (root / "usr/sbin" / name).symlink_to("xtables-nft-multi")


def _iptables_names():
    return [f"{family}tables{action}" for family in ("ip", "ip6") for action in ("", "-save", "-restore")]


def with_libraries(files, root=STORE / "root"):
    environment = {"LD_LIBRARY_PATH": str(root / _LIBRARIES), "PATH": "/usr/bin:/bin"}
    listing = subprocess.run(["ldd", *files.values()], capture_output=True, text=True, env=environment).stdout
    needed = {f"{_LIBRARIES}/{name}": Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    return {**files, **needed, "lib64/ld-linux-x86-64.so.2": Path("/lib64/ld-linux-x86-64.so.2")}


def _add(archive, name, data, mode=0o755):
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(data), mode
    archive.addfile(entry, io.BytesIO(data))


def image(name, tags, entrypoint, files, links=None):
    """An archive in the form of `docker save`, with one layer."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for path, source in files.items():
            _add(archive, path, source.read_bytes())
        for path, target in (links or {}).items():
            entry = tarfile.TarInfo(path)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getbuffer()).hexdigest()}"]}
    settings = {"Entrypoint": entrypoint, "Env": ["PATH=/usr/local/bin:/usr/sbin:/bin"]}
    with tarfile.open(STORE / f"images/{name}.tar", "w") as archive:
        _add(archive, "layer.tar", layer.getvalue())
        _add(
            archive,
            "config.json",
            json.dumps({"os": "linux", "architecture": "amd64", "config": settings, "rootfs": rootfs}).encode(),
        )
        _add(
            archive,
            "manifest.json",
            json.dumps([{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]).encode(),
        )


def _build_images(root):
    (STORE / "images").mkdir()
    busybox = {"bin/busybox": root / "usr/bin/busybox", "www/index.html": Path("/dev/null")}
    applets = {f"bin/{name}": "busybox" for name in ("sh", "sleep", "httpd")}
    image("pause", [f"registry.k8s.io/pause:{tag}" for tag in ("3.10", "3.10.1")], _PAUSE, busybox, applets)
    image("web", [WEB_IMAGE], _WEB, busybox, applets)
    etcd = {
        "usr/local/bin/etcd": programs.kubernetes(NEW) / "etcd",
        # That of 3.4.16 cannot raise the revision.
        "usr/local/bin/etcdctl": debian_programs("etcd-client", release="trixie") / "etcdctl",
    }
    image("etcd", ["registry.k8s.io/etcd:3.4.16-0"], ["etcd"], with_libraries(etcd))
    iptables = {
        str(path.relative_to(root)): path
        for path in (root / "usr/sbin/xtables-nft-multi", *root.glob(f"{_LIBRARIES}/xtables/*.so"))
    }
    for version in (OLD, NEW):
        for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"):
            files = {
                f"usr/local/bin/{name}": programs.kubernetes(version) / name,
                **(iptables if name == "kube-proxy" else {}),
            }
            links = {f"usr/sbin/{alias}": "xtables-nft-multi" for alias in _iptables_names() if name == "kube-proxy"}
            image(f"{name}-{version}", [f"registry.k8s.io/{name}:v{version}"], [name], with_libraries(files), links)


def _publish_releases():
    """Laid out as Kubernetes' download site is, for the shipped task file to fetch from."""
    for version in (OLD, NEW):
        directory = STORE / f"release/v{version}/bin/linux/amd64"
        directory.mkdir(parents=True)
        for name in ("kubeadm", "kubelet", "kubectl"):
            copy = Path(shutil.copy(programs.kubernetes(version) / name, directory))
            (directory / f"{name}.sha256").write_text(hashlib.sha256(copy.read_bytes()).hexdigest())


def build():
    complete = STORE / "complete"
    contents = f"{_PACKAGES} etcdctl"
    if not complete.exists() or complete.read_text() != contents:
        for stale in ("root", "images", "release"):
            shutil.rmtree(STORE / stale, ignore_errors=True)
        _unpack_packages(STORE / "root")
        _build_images(STORE / "root")
        _publish_releases()
        complete.write_text(contents)
