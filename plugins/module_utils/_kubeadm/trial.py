# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Has the new programs judge their settings. Each gets arguments with which it ends before it does anything."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._model.raw import Json
from .._model.version import Version
from .commands import attempt

KUBELET, API_SERVER, SCHEDULER, PROXY = "kubelet", "kube-apiserver", "kube-scheduler", "kube-proxy"
CONTROLLER_MANAGER = "kube-controller-manager"
REFUSED, IGNORED, UNTRIED = "refused", "ignored", "untried"

# With these, a program reads its configuration file and ends.
_READS_CONFIG = {
    KUBELET: ("--max-pods=-1",),
    SCHEDULER: ("--master=http://127.0.0.1:1", "--secure-port=0", "--write-config-to=/dev/null"),
    PROXY: ("--write-config-to=/dev/null",),
}
_OWN_COMPLAINT = re.compile(r"invalid configuration: maxPods \(--max-pods\) -1[\w ]*")
# The API server checks these only once it has all of its options, and then ends for want of etcd.
_NAMES = ("--enable-admission-plugins=", "--disable-admission-plugins=", "--runtime-config=")
_WITHOUT_ETCD = (
    "--etcd-servers=",
    "--advertise-address=192.0.2.1",
)
_UNKNOWN_NAME = re.compile(r'[\w-]+ plugin "[^"]*" is unknown|unknown api groups [^,\]]*')
_CAUSE = re.compile(r'err"?[=:]"((?:[^"\\]|\\.)*)"|err=<\n\s*(.*)|^(?:Error|panic): (.*)', re.MULTILINE)
_LONGEST = 60


def try_programs(settings: Json, version: Version, kubelets: Sequence[str], ctr: str) -> list[list[str]]:
    """Returns each program's complaints, as its name, their kind and their text.

    `settings` has, by program, its `flags`, any `config`, and but for the kubelet its `image`.
    """
    complaints = []
    with tempfile.TemporaryDirectory() as directory:
        for program, own in settings.items():
            if program == KUBELET:
                command = _kubelet(kubelets, version)
            else:
                mount = f"--mount=type=bind,src={directory},dst={directory},options=rbind:rw"
                container = (own["image"], f"safeupgrade-trial-{os.getpid()}", f"/usr/local/bin/{program}")
                command = [ctr, "--namespace=k8s.io", "run", "--rm", mount, *container]
            found = complaints_of(program, command, own, Path(directory)) if command else [(UNTRIED, "it is not there")]
            complaints += [[program, kind, text] for kind, text in dict.fromkeys(found)]
    return complaints


def _kubelet(paths: Sequence[str], version: Version) -> list[str]:
    reported = {path: attempt(path, "--version").stdout.rpartition(" ")[2] for path in paths}
    return [path for path, text in reported.items() if version.is_met_by(text)][:1]


def complaints_of(program: str, command: Sequence[str], settings: Json, directory: Path) -> Iterator[tuple[str, str]]:
    flags = [flag for flag in settings["flags"] if "$(" not in flag]  # Only a pod has those variables.
    gates = [flag for flag in flags if flag.startswith("--feature-gates=")]
    if program != KUBELET and program != PROXY:
        yield from _complaints(command, [*flags, "--version"])
    if program == API_SERVER and (names := [flag for flag in flags if flag.startswith(_NAMES)]):
        for kind, text in _complaints(command, [*names, *gates, *_WITHOUT_ETCD, f"--cert-dir={directory}"]):
            yield from ((kind, unknown) for unknown in _UNKNOWN_NAME.findall(text))
    if program in _READS_CONFIG and settings.get("config"):
        path = directory / f"{program}.json"
        path.write_text(json.dumps(settings["config"]))
        own_flags = flags if program == KUBELET else gates
        yield from _complaints(command, [*own_flags, f"--config={path}", *_READS_CONFIG[program]])


def _complaints(command: Sequence[str], arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    done = attempt(*command, *arguments, timeout=_LONGEST)
    errors = done.stderr
    for field in re.findall(r'unknown field \\?"([\w.]+)', errors) if "lenient decoding" in errors else ():
        yield IGNORED, field
    if not done.returncode:
        return
    causes = ["".join(groups).replace('\\"', '"') for groups in _CAUSE.findall(errors)]
    cause = causes[-1] if causes else errors.strip().partition("\n")[0]
    # A file that the settings name may be one that the upgrade has yet to write.
    if not causes or errors.startswith("ctr:") or "no such file" in cause:
        yield UNTRIED, cause
    elif not _OWN_COMPLAINT.search(cause):
        yield REFUSED, cause
    elif others := re.findall(
        r"invalid configuration: .*?(?=, invalid conf|\]?, path:|\]$)", _OWN_COMPLAINT.sub("", cause)
    ):
        yield from ((REFUSED, text.rstrip(", ")) for text in others)
