# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Gives the etcd member on this host the data of a snapshot, and stops and starts the control plane around that."""

from __future__ import annotations

import json
import os
import re
import shutil
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from .._kube.etcd import settings_in
from .._kubeadm.commands import attempt, output_of
from .._kubeadm.configuration import KUBERNETES, MANIFESTS, flag_in, text_of
from .._model.errors import UserError
from .._model.raw import Json
from .control_plane import ENVIRONMENT_FILE, SNAPSHOT, is_whole, require_room

_STOPPED = KUBERNETES / "safeupgrade-stopped"  # The manifests wait here, where a later run finds them too.
_SERVERS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_POD = "safeupgrade-restore"
_FLAGS = ("name", "initial-advertise-peer-urls", "data-dir", "initial-cluster")
_LONGEST_WAIT = 300


class Member(NamedTuple):
    name: str
    peer_urls: str
    data_dir: str
    initial_cluster: str
    image: str  # empty where etcd is a service of the host

    @property
    def staging(self) -> Path:
        """It is within the data directory, which may be a disk of its own."""
        return Path(self.data_dir, _POD)


def _manifest(name: str) -> str:
    return text_of(MANIFESTS / f"{name}.yaml") or text_of(_STOPPED / f"{name}.yaml")


def own_member() -> Member | None:
    if manifest := _manifest("etcd"):
        image = re.search(r"""^[\s-]*image: *["']?([^\s"']+)""", manifest, re.MULTILINE)
        found = [*(flag_in(manifest, flag) for flag in _FLAGS), image[1] if image else ""]
    else:
        settings = settings_in(ENVIRONMENT_FILE)
        found = [*(settings.get(f"ETCD_{flag.upper().replace('-', '_')}", "") for flag in _FLAGS), ""]
    return Member(*found) if all(found[: len(_FLAGS)]) else None


def inspect() -> Json:
    member, has_api_server = own_member(), bool(_manifest("kube-apiserver"))
    has_pods = has_api_server or bool(member and member.image)
    if has_pods and attempt("systemctl", "is-active", "kubelet").returncode:
        raise UserError("Its kubelet does not run, and so cannot stop and start the control plane. Start it first.")
    peers = (entry.partition("=") for entry in member.initial_cluster.split(",")) if member else ()
    return {
        "member": member and member._asdict(),
        "peers": {name: _listens(url) for name, _, url in peers},
        "has_api_server": has_api_server,
    }


def _listens(url: str) -> bool:
    address = urlsplit(url)
    try:
        with socket.create_connection((address.hostname, address.port or 2380), timeout=3):
            return True
    except OSError:
        return False


def make_room(member: Member, size: int) -> Path:
    """Returns the path that the snapshot is to be copied to."""
    shutil.rmtree(member.staging, ignore_errors=True)
    member.staging.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    member.staging.mkdir(mode=0o700)
    require_room(member.staging, 2 * size, "the restore")
    return member.staging / SNAPSHOT


def unpack(member: Member, cluster_flags: list[str], bin_dir: str) -> None:
    """Builds the member's new data beside that which is in use."""
    snapshot = member.staging / SNAPSHOT
    if not is_whole(snapshot):
        raise UserError("The snapshot does not match its checksum. Choose another with safeupgrade_etcd_backup.")
    own_flags = [f"--name={member.name}", f"--initial-advertise-peer-urls={member.peer_urls}"]
    arguments = ["snapshot", "restore", str(snapshot), f"--data-dir={member.staging}/data", *own_flags, *cluster_flags]
    if member.image:
        # Kubernetes' images of etcd 3.5 have no etcdutl, and from 3.6 etcdctl cannot restore.
        program = "etcdctl" if re.search(r":v?3\.[45]\.", member.image) else "etcdutl"
        _run_in_a_pod(member, [program, *arguments])
    else:
        places = os.pathsep.join(filter(None, (bin_dir, "/usr/local/bin", "/opt/bin", os.defpath)))
        output_of(shutil.which("etcdutl", path=places) or "etcdutl", *arguments)
    snapshot.unlink()


def _run_in_a_pod(member: Member, command: list[str]) -> None:
    """Runs a program of etcd's own image, as a static pod, which needs no API server and suits every runtime."""
    mount = {"name": "staging", "mountPath": str(member.staging)}
    container = {"image": member.image, "imagePullPolicy": "IfNotPresent"}
    spec = {
        "hostNetwork": True,
        "restartPolicy": "Never",
        "volumes": [{"name": "staging", "hostPath": {"path": str(member.staging)}}],
        "initContainers": [{**container, "name": "restore", "command": command, "volumeMounts": [mount]}],
        # The kubelet makes this subPath only once the restore has succeeded.
        "containers": [
            {
                **container,
                "name": "end",
                "command": ["etcd", "--version"],
                "volumeMounts": [{**mount, "subPath": "end"}],
            }
        ],
    }
    name = f"{_POD}-{int(time.time())}"
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "kube-system"}, "spec": spec}

    def has_ended() -> bool:
        for log in Path("/var/log/pods").glob(f"kube-system_{name}-*/restore/*.log"):
            if error := re.search(r" Error: (.*)", text_of(log)):
                raise UserError(f"{command[0]} failed: {error[1]}")
        return (member.staging / "end").exists()

    manifest = MANIFESTS / f"{_POD}.yaml"
    manifest.write_text(json.dumps(pod))
    try:
        _wait_until(has_ended, f"The kubelet has not run {command[0]} from the image {member.image}")
    finally:
        manifest.unlink()


def stop(member: Member | None) -> None:
    _STOPPED.mkdir(mode=0o700, parents=True, exist_ok=True)
    _move(MANIFESTS, _STOPPED, *_SERVERS)
    if servers := flag_in(_manifest("kube-apiserver"), "etcd-servers"):
        _wait_until(lambda: not _runs(f"--etcd-servers={servers}"), "The API server has not stopped")
    if member and member.image:
        _move(MANIFESTS, _STOPPED, "etcd")
        _wait_until(lambda: not _runs(f"--initial-advertise-peer-urls={member.peer_urls}"), "etcd has not stopped")
    elif member:
        output_of("systemctl", "stop", "etcd")


def replace_data(member: Member, suffix: str) -> str:
    """Returns where the old data is kept, if there was any."""
    in_use, kept = Path(member.data_dir, "member"), Path(member.data_dir, f"member.replaced-{suffix}")
    if in_use.exists():
        in_use.rename(kept)
    (member.staging / "data/member").rename(in_use)
    shutil.rmtree(member.staging)
    return str(kept) if kept.exists() else ""


def start_etcd(member: Member) -> None:
    """It does not wait, since a member is up only once a majority has been started."""
    if member.image:
        _move(_STOPPED, MANIFESTS, "etcd")
    else:
        output_of("systemctl", "start", "--no-block", "etcd")


def start_servers() -> None:
    _move(_STOPPED, MANIFESTS, *_SERVERS)
    with suppress(OSError):
        _STOPPED.rmdir()
    if manifest := _manifest("kube-apiserver"):
        host, port = flag_in(manifest, "advertise-address"), int(flag_in(manifest, "secure-port") or 6443)
        _wait_until(lambda: _is_ready(host or "localhost", port), "etcd is restored, but the API server is not ready")


def _is_ready(host: str, port: int) -> bool:
    """Asks as the kubelet's probe does, with no credentials. A server that refuses that has at least started."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        with closing(HTTPSConnection(host, port, timeout=5, context=context)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status in (200, 401)
    except (OSError, HTTPException):
        return False


def _move(source: Path, target: Path, *names: str) -> None:
    for manifest in (f"{name}.yaml" for name in names):
        if (source / manifest).exists():
            shutil.move(source / manifest, target / manifest)


def _runs(argument: str) -> bool:
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):  # The process may have ended meanwhile.
            if argument.encode() in command_line.read_bytes().split(b"\0"):
                return True
    return False


def _wait_until(is_met: Callable[[], bool], problem: str) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT
    while not is_met():
        if time.monotonic() > deadline:
            raise UserError(f"{problem} after {_LONGEST_WAIT} seconds. See the kubelet's log, and run this again.")
        time.sleep(0.5)
