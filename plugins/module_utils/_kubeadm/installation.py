# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""How Kubernetes is installed on this node, and the new programs that are made ready for it."""

from __future__ import annotations

import io
import os
import platform
import shutil
import subprocess
import tarfile
from pathlib import Path

from .._model.errors import UserError
from .._model.raw import Json
from .._model.version import Version
from .commands import attempt, output_of
from .repository import find_repository

PROGRAMS = ("kubeadm", "kubelet", "kubectl")
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_REPOSITORY_FILES = {
    "apt": ("apt/sources.list", "apt/sources.list.d/*.list", "apt/sources.list.d/*.sources"),
    "dnf": ("yum.repos.d/*.repo",),
}
_OTHER_OWNERS = {"pacman": ("pacman", "-Qo"), "apk": ("apk", "info", "--who-owns")}


def installation(version: Version, repository_file: str) -> Json:
    paths = {name: shutil.which(name) for name in PROGRAMS}
    if paths["kubeadm"] is None:
        raise UserError("kubeadm is not on the PATH.")
    method, directory = _method(paths["kubeadm"]), os.path.dirname(paths["kubeadm"])
    files = [path for pattern in _REPOSITORY_FILES.get(method, ()) for path in Path("/etc").glob(pattern)]
    try:
        texts = {
            str(path): path.read_text(errors="replace")
            for path in ([Path(repository_file)] if repository_file and method != "binary" else files)
        }
    except OSError as error:
        raise UserError(f"{error.filename} cannot be read: {error.strerror}.") from None
    repository = find_repository(texts, f"{version.major}.{version.minor}")
    return {
        "method": method,
        "paths": {name: path or f"{directory}/{name}" for name, path in paths.items()},
        "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
        "repository_file": repository.path or repository_file,
        "key_url": f"{repository.url}/Release.key" if repository.url.startswith(("https:", "file:")) else "",
        "keyring": repository.keyring,
    }


def _method(kubeadm: str) -> str:
    # Where /bin is a link to /usr/bin, the package knows only one of the two.
    path = os.path.join(os.path.realpath(os.path.dirname(kubeadm)), "kubeadm")
    if attempt("dpkg", "--search", path).returncode == 0:
        return "apt"
    if attempt("rpm", "--query", "--file", path).returncode == 0:
        manager = next(filter(shutil.which, ("zypper", "rpm-ostree", "dnf", "tdnf", "yum")), "rpm")
    else:
        owners = (name for name, query in _OTHER_OWNERS.items() if attempt(*query, path).returncode == 0)
        manager = next(owners, "snap" if path.startswith("/snap/") else "binary")
    if manager in ("dnf", "binary"):
        return manager
    raise UserError(
        f"kubeadm was installed with {manager}, and kubeadm_upgrade knows only apt, dnf and plain binaries. "
        "Give safeupgrade_tasks a task file of your own."
    )


def unpack(directory: Path, version: Version) -> None:
    """Puts the programs of the packages that were downloaded beside them, and checks their version."""
    for name in PROGRAMS:
        target = directory / name
        for package in (*directory.glob(f"{name}_*.deb"), *directory.glob(f"{name}-[0-9]*.rpm")):
            _extract(package, target)
        if not target.exists() and (installed := shutil.which(name)):  # dnf does not download what it has
            target.symlink_to(installed)
    reported = output_of(str(directory / "kubeadm"), "version", "--output=short").strip()
    if not version.is_met_by(reported):
        raise UserError(f"The kubeadm that was downloaded is {reported}, and not {version}.")


def _extract(package: Path, target: Path) -> None:
    command = ("dpkg-deb", "--fsys-tarfile", "-") if package.suffix == ".deb" else ("rpm2archive", "-")
    if target.is_symlink() or target.exists():
        target.unlink()
    with package.open("rb") as source:
        contents = subprocess.run(command, stdin=source, capture_output=True, check=False)
    if contents.returncode:
        raise UserError(f"{command[0]} could not unpack {package}.")
    with tarfile.open(fileobj=io.BytesIO(contents.stdout)) as archive:
        for member in archive:
            if not member.name.endswith(f"/bin/{target.name}"):
                continue
            if member.issym():
                target.symlink_to(member.linkname)
            elif content := archive.extractfile(member):
                target.write_bytes(content.read())
                target.chmod(0o755)
