# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Saves a snapshot of etcd, with the certificates and the configuration that a restore needs."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .._kube.etcd import EtcdAccess, EtcdClient, find_access, settings_in
from .._kubeadm.configuration import KUBELET_CONFIG, KUBELET_FLAGS, KUBERNETES, MANIFESTS, flag_in, text_of
from .._model.errors import UserError
from .._model.observations import EtcdReport
from .._plan.breakage import LEAST_FREE_BYTES

SNAPSHOT = "etcd.db"
NAME_FORMAT = "%Y%m%dT%H%M%SZ"
ENVIRONMENT_FILE = Path("/etc/etcd.env")
_DETAILS, _FORMAT = "backup.json", 1
_NEWEST_KEPT = 3
_CHECKSUM_SIZE = 32


class Backup(NamedTuple):
    name: str  # the time at which its run began
    size: int  # of its snapshot, or 0
    roll: str  # empty if the backup does not say
    members: Sequence[str]  # their names in etcd
    versions: str = ""  # of Kubernetes and etcd, unless the control plane was halfway between two


def backups_in(parent: Path) -> list[Backup]:
    """Lists the backups, with the oldest first."""
    found = []
    for directory in sorted(parent.glob("*")):
        if not re.fullmatch(r"\d{8}T\d{6}Z", directory.name):
            continue
        try:
            details = json.loads(text_of(directory / _DETAILS) or "{}")
        except ValueError:
            details = {}  # The snapshot has its own checksum, and is of use without them.
        size = (directory / SNAPSHOT).stat().st_size if (directory / SNAPSHOT).exists() else 0
        roll, members, versions = details.get("roll", ""), details.get("members", []), details.get("versions", "")
        found.append(Backup(directory.name, size, roll, members, versions))
    return found


def outdated(backups: Sequence[Backup]) -> list[Backup]:
    """Gives those to delete. The newest stay, and so do those from before the last roll and the last upgrade."""
    known = [backup for backup in backups if backup.roll]
    before_the_roll = [backup for backup in known if backup.roll == known[-1].roll][:1]
    before_the_upgrade = [backup for backup in known if backup.versions not in ("", known[-1].versions)][-1:]
    return [backup for backup in known[:-_NEWEST_KEPT] if backup not in (*before_the_roll, *before_the_upgrade)]


def back_up(directory: Path, roll: str, versions: str, *, with_etcd: bool) -> bool:
    """Makes a backup unless it is there, and then deletes the outdated ones. It gets its name only once it is whole."""
    if directory.exists():
        return False
    parent, draft = directory.parent, directory.with_name("draft")
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700, parents=True)
        _save_files(draft / "kubernetes.tar.gz")
        members = []
        if with_etcd:
            access, report = _healthy_member()
            require_room(draft, report.size, "a snapshot of etcd")
            save_snapshot(access, draft / SNAPSHOT)
            members = [member.name for member in report.members]
        with _private_file(draft / _DETAILS) as file:
            file.write(json.dumps({"format": _FORMAT, "roll": roll, "members": members, "versions": versions}).encode())
        draft.rename(directory)
        for backup in outdated(backups_in(parent)):
            shutil.rmtree(parent / backup.name)
    except OSError as error:
        raise UserError(f"The backup in {directory} failed: {error.strerror or error}.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return True


def require_room(directory: Path, size: float, purpose: str) -> None:
    free, needed = shutil.disk_usage(directory).free, int(size) + LEAST_FREE_BYTES
    if free < needed:
        raise UserError(f"The disk of {directory} has {free >> 20} MiB free, and {purpose} needs {needed >> 20} MiB.")


def _private_file(path: Path) -> BinaryIO:
    return open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")


def _save_files(path: Path) -> None:
    kubernetes = (item for item in KUBERNETES.glob("*") if item.name != "tmp")  # That has kubeadm's own large backups.
    paths = [*kubernetes, KUBELET_CONFIG, KUBELET_FLAGS, ENVIRONMENT_FILE, Path("/etc/systemd/system/etcd.service")]
    if authority := settings_in(ENVIRONMENT_FILE).get("ETCD_TRUSTED_CA_FILE"):
        paths += Path(authority).parent.glob("*.pem")
    with _private_file(path) as file, tarfile.open(fileobj=file, mode="w:gz") as archive:
        for item in filter(Path.exists, paths):
            archive.add(item)


def _ways_to_etcd() -> Iterator[EtcdAccess]:
    """Yields the way to the host's own member, and then those of its API server, whose etcd may be elsewhere."""
    if own := find_access({"env_file": str(ENVIRONMENT_FILE)}):
        yield own
    manifest = text_of(MANIFESTS / "kube-apiserver.yaml")
    servers, *files = (flag_in(manifest, f"etcd-{name}") for name in ("servers", "cafile", "certfile", "keyfile"))
    yield from (EtcdAccess(server, *files) for server in servers.split(",") if server)


def _healthy_member() -> tuple[EtcdAccess, EtcdReport]:
    """A member that is cut off from the others would give a snapshot too, but an outdated one."""
    problem = "no etcd was found on the host"
    for access in _ways_to_etcd():
        try:
            report = EtcdClient(access).report()
        except UserError as error:
            report = EtcdReport(error=str(error))
        if report.healthy:
            return access, report
        problem = report.error
    raise UserError(
        f"No snapshot of etcd could be saved: {problem}. "
        "To go on without one, set safeupgrade_datastore_snapshot=false."
    )


def save_snapshot(access: EtcdAccess, path: Path) -> None:
    try:
        with _private_file(path) as file:
            file.writelines(EtcdClient(access).snapshot())
            file.flush()
            os.fsync(file.fileno())
        if not is_whole(path):
            raise UserError("it does not match its checksum")
    except UserError as error:
        path.unlink()
        raise UserError(f"No snapshot of etcd at {access.endpoint} could be saved: {error}.") from None


def is_whole(snapshot: Path) -> bool:
    """Says whether a snapshot matches its checksum. etcd ends it with the SHA-256 of all that comes before."""
    digest, left = hashlib.sha256(), snapshot.stat().st_size - _CHECKSUM_SIZE
    with snapshot.open("rb") as file:
        while left > 0 and (chunk := file.read(min(left, 1 << 20))):
            digest.update(chunk)
            left -= len(chunk)
        return file.read() == digest.digest()
