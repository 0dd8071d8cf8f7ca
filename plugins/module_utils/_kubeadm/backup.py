# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Saves what a control-plane node needs to go back to its old version."""

from __future__ import annotations

import hashlib
import os
import tarfile
import time
from pathlib import Path
from typing import BinaryIO

from .._kube.etcd import EtcdAccess, EtcdClient
from .._model.errors import UserError
from .configuration import KUBELET_CONFIG, KUBELET_FLAGS, KUBERNETES, MANIFESTS, flag_in, text_of

_CHECKSUM_SIZE = 32


def back_up(parent: Path, *, with_etcd: bool) -> Path:
    """Backs up the node's Kubernetes files, and etcd if asked, and returns the directory.

    Each backup has a directory of its own, so that a resumed upgrade does not replace the first.
    """
    directory = parent / time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    try:
        directory.mkdir(mode=0o700, parents=True)
        with _private_file(directory / "kubernetes.tar.gz") as file, tarfile.open(fileobj=file, mode="w:gz") as archive:
            for path in (*KUBERNETES.iterdir(), KUBELET_CONFIG, KUBELET_FLAGS):
                if path.exists() and path.name != "tmp":  # kubeadm's own backups, which are large
                    archive.add(path)
        if with_etcd:
            save_snapshot(_etcd_access(), directory / "etcd.db")
    except OSError as error:
        raise UserError(f"The backup in {directory} failed: {error.strerror or error}.") from None
    return directory


def _private_file(path: Path) -> BinaryIO:
    return open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")


def _etcd_access() -> EtcdAccess:
    """Returns how the API server reaches etcd, which holds for a stacked etcd and an external one."""
    manifest = text_of(MANIFESTS / "kube-apiserver.yaml")
    servers, *files = (flag_in(manifest, f"etcd-{name}") for name in ("servers", "cafile", "certfile", "keyfile"))
    return EtcdAccess(servers.split(",")[0], *files)


def save_snapshot(access: EtcdAccess, path: Path) -> None:
    """Saves a snapshot of etcd. The file gets its name only once it is verified."""
    draft = path.with_suffix(".part")
    try:
        with _private_file(draft) as file:
            file.writelines(EtcdClient(access).snapshot())
            file.flush()
            os.fsync(file.fileno())
        if not is_whole(draft):
            raise UserError("it does not match its checksum")
        draft.rename(path)
    except UserError as error:
        raise UserError(f"No snapshot of etcd at {access.endpoint} could be saved: {error}.") from None
    finally:
        draft.unlink(missing_ok=True)


def is_whole(snapshot: Path) -> bool:
    """Says whether a snapshot matches its checksum. etcd ends it with the SHA-256 of all that comes before."""
    digest, left = hashlib.sha256(), snapshot.stat().st_size - _CHECKSUM_SIZE
    with snapshot.open("rb") as file:
        while left > 0 and (chunk := file.read(min(left, 1 << 20))):
            digest.update(chunk)
            left -= len(chunk)
        return file.read() == digest.digest()
