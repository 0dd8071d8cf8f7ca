# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The configuration that a kubeadm node has, and the one that kubeadm would write for it."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from .._model.errors import UserError
from .._model.raw import Json
from .._model.version import Version
from .commands import attempt, output_of

KUBERNETES = Path("/etc/kubernetes")
MANIFESTS = KUBERNETES / "manifests"
KUBELET_CONFIG = Path("/var/lib/kubelet/config.yaml")
KUBELET_FLAGS = Path("/var/lib/kubelet/kubeadm-flags.env")
_DRY_RUN_FILE = re.compile(r'^\[dryrun\] Would write file "([^"]+)" with content:\n((?:(?!\[).*\n)+)', re.MULTILINE)


def text_of(path: Path) -> str:
    """Returns the file's text, or "" if there is no such file."""
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""


def flag_in(text: str, name: str) -> str:
    found = re.search(rf"""^[^#\n]*--{name}=([^\s"']+)""", text, re.MULTILINE)
    return found[1] if found else ""


def kubelet_arguments() -> list[str]:
    """Returns the arguments of the kubelet that is running."""
    process = attempt("systemctl", "show", "--property=MainPID", "--value", "kubelet").stdout.strip()
    return text_of(Path(f"/proc/{process or 0}/cmdline")).split("\0")[1:-1]


def config_map(directory: Path, name: str, key: str) -> str:
    """Reads an entry of a ConfigMap in kube-system, with the node's own credentials."""
    kubectl = str(directory / "kubectl") if (directory / "kubectl").exists() else "kubectl"
    options = (f"--kubeconfig={KUBERNETES}/kubelet.conf", "--namespace=kube-system", "--request-timeout=30s")
    return str(
        json.loads(output_of(kubectl, "get", f"configmap/{name}", "--output=json", *options))["data"].get(key, "")
    )


@contextmanager
def _kubeadm_config(directory: Path, settings: Json, version: Version | None = None) -> Iterator[str]:
    """Yields the path of a temporary file with the cluster's configuration, and these settings for this node."""
    text = config_map(directory, "kubeadm-config", "ClusterConfiguration")
    if version:
        text = re.sub(r"(?m)^kubernetesVersion:.*$", f"kubernetesVersion: {version}", text)
    in_file = re.search(r"""(?m)^containerRuntimeEndpoint: *["']?([^\s"']+)""", text_of(KUBELET_CONFIG))
    socket = flag_in(" ".join(kubelet_arguments()), "container-runtime-endpoint") or (in_file[1] if in_file else "")
    own = {"apiVersion": re.findall(r"(?m)^apiVersion: *(\S+)", text)[0], "kind": "InitConfiguration", **settings}
    own["nodeRegistration"] = {**settings.get("nodeRegistration", {}), "criSocket": socket}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(f"{text}\n---\n{json.dumps(own)}\n")
        file.flush()
        yield file.name


def pull_images(directory: Path, version: Version) -> None:
    with _kubeadm_config(directory, {}, version) as config:
        try:
            output_of(str(directory / "kubeadm"), "config", "images", "pull", f"--config={config}")
        except UserError as error:
            raise UserError(
                f"{error}. If you load the images yourself, set kubeadm_upgrade_pull_images: false."
            ) from None


def regenerated_files(directory: Path, patches: str, *, upgrades_etcd: bool) -> dict[str, str]:
    """Returns, by path, the files as the installed kubeadm would write them.

    The installed one is used so that what differs is an edit, and not the new version's change.
    """
    patching = [f"--patches={patches}"] if patches else []
    files = _dry_run("upgrade", "node", "phase", "kubelet-config", *patching)
    files = {path: text for path, text in files.items() if path == str(KUBELET_CONFIG)}
    if (MANIFESTS / "kube-apiserver.yaml").exists():
        only_manifests = ("--etcd-upgrade=false", "--certificate-renewal=false")
        files.update(_dry_run("upgrade", "node", "phase", "control-plane", *only_manifests, *patching))
    etcd = text_of(MANIFESTS / "etcd.yaml")
    if etcd and upgrades_etcd:
        settings = {
            "localAPIEndpoint": {"advertiseAddress": urlsplit(flag_in(etcd, "initial-advertise-peer-urls")).hostname},
            "nodeRegistration": {"name": flag_in(etcd, "name")},
            "patches": {"directory": patches},
        }
        with _kubeadm_config(directory, settings) as config:
            files.update(_dry_run("init", "phase", "etcd", "local", f"--config={config}"))
    return files


def _dry_run(*arguments: str) -> dict[str, str]:
    """Returns the files that a kubeadm phase would write. Some phases print them, others leave them in a directory."""
    scratch = KUBERNETES / "tmp"
    earlier = set(scratch.glob("*"))
    try:
        printed = output_of("kubeadm", *arguments, "--dry-run")
        files = dict(_DRY_RUN_FILE.findall(printed))
        for path in scratch.glob("*/etcd.yaml"):
            if path.parent not in earlier:
                files[str(MANIFESTS / path.name)] = path.read_text()
    finally:
        for path in set(scratch.glob("*")) - earlier:
            shutil.rmtree(path)
    if not files:
        raise UserError(f"kubeadm {' '.join(arguments[:4])} --dry-run showed no file")
    return files


def preflight_refusal(kubeadm: Path, commands: Sequence[Sequence[str]]) -> str:
    """Returns why the new kubeadm would not upgrade this node, or "" if it would."""
    for arguments in commands:
        done = attempt(str(kubeadm), "upgrade", *arguments)
        if done.returncode:
            lines = [line.strip() for line in done.stderr.splitlines() if line.strip() and "stack trace" not in line]
            return " ".join([line for line in lines if line.startswith(("[ERROR", "- "))] or lines[-1:])
    return ""


def uses_cgroup_v1() -> bool:
    return not os.path.exists("/sys/fs/cgroup/cgroup.controllers")
