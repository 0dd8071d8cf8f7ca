# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Keeps the files that an upgrade replaces on a worker, and puts them back."""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .._kubeadm.commands import attempt
from .._model.errors import UserError
from .._model.raw import Json

_FORMAT = 1


def _version_of(program: str) -> str:
    found = re.search(r"v\d+\.\d+\.\d+\S*", attempt(program, "--version").stdout)
    return found[0] if found else ""


def _install(source: Path, target: str) -> None:
    """Replaces the file, since a program that is running cannot be written to."""
    shutil.copy2(source, f"{target}.safeupgrade")
    os.replace(f"{target}.safeupgrade", target)


def _read(directory: Path) -> Json:
    try:
        manifest: Json = json.loads((directory / "manifest.json").read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        raise UserError(f"{directory}/manifest.json is damaged. Move the directory away.") from None
    return manifest


def _write(directory: Path, manifest: Json) -> None:
    (directory / "manifest.draft").write_text(json.dumps(manifest))
    (directory / "manifest.draft").replace(directory / "manifest.json")


def _versions_in(manifest: Json) -> list[str]:
    return [manifest["version"], manifest["target"], *manifest.get("later_targets", ())]


def _files_at(patterns: Sequence[str]) -> list[str]:
    found = (sorted(glob.glob(pattern, recursive=True)) for pattern in patterns)
    return list(dict.fromkeys(path for paths in found for path in paths if os.path.isfile(path)))


class Work(NamedTuple):
    target: str  # the version that it installs
    roll: str = ""  # given where the work may keep the version
    is_resumed: bool = False  # an unfinished roll has worked on the node, perhaps with other tags or another version


def save(directory: Path, files: Sequence[str], services: Sequence[str], work: Work) -> bool:
    """Copies the files, unless an earlier run of this work has: by now they may be the new ones.

    The first file is the program, and the last service runs it.
    """
    earlier, newer, program = _read(directory), directory / "newer", files[0]
    is_restored = newer.exists() and _version_of(program) == earlier.get("version")
    is_same = (earlier.get("target"), earlier.get("roll", "")) == (work.target, work.roll)
    if earlier and (is_same or work.is_resumed) and not is_restored:
        if work.target not in _versions_in(earlier):
            _write(directory, {**earlier, "later_targets": [*earlier.get("later_targets", ()), work.target]})
        return False
    draft = directory.with_name(f"{directory.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700, parents=True)
    kept = _files_at(files)
    try:
        for number, path in enumerate(kept):
            shutil.copy2(path, draft / str(number))
    except OSError:
        shutil.rmtree(draft, ignore_errors=True)  # Image archives are large, and may have filled the disk.
        raise
    versions = {"version": _version_of(program), "target": work.target, "roll": work.roll}
    _write(draft, {"format": _FORMAT, **versions, "paths": kept, "service": services[-1], "runtime": services[:-1]})
    if (
        is_restored and not work.roll
    ):  # A package manager believes that it has this one, and would not install it again.
        _install(newer, program)
    shutil.rmtree(directory, ignore_errors=True)
    draft.rename(directory)
    return True


def restorable(directory: Path) -> Json:
    manifest = _read(directory)
    if not manifest:
        raise UserError(
            f"{directory} holds nothing to put back. Only kubespray_upgrade, and the task files for kubeadm, k3s and "
            "RKE2, keep what they replace. Give safeupgrade_tasks a file of your own."
        )
    installed = _version_of(manifest["paths"][0])
    if installed not in ("", *_versions_in(manifest)):
        raise UserError(f"{directory} is from the upgrade to {manifest['target']}, but the node has {installed}.")
    return manifest


def restore(directory: Path, manifest: Json) -> None:
    """Puts the files back, and leaves those that the upgrade added.

    kubeadm's instance-config.yaml is one, and stands for an annotation that the upgrade has removed.
    """
    program = manifest["paths"][0]
    if not (directory / "newer").exists() and os.path.exists(program):
        shutil.copy2(program, directory / "newer")
    for number, path in enumerate(manifest["paths"]):
        _install(directory / str(number), path)
