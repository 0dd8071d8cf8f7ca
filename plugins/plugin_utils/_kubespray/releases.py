# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Kubespray's releases. `make releases` generates releases.json from its tags, and a clone adds those that it has."""

from __future__ import annotations

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from ...module_utils._model.version import Version
from ...module_utils._plan.kubespray.run import Release, numbers_in
from .._ansible.scope import Scope, trusted
from .components import images, kubernetes_versions, named_component
from .files import defaults_role
from .tree import ReadNames, declared_variables, files_in, role_variables

DATA = Path(__file__).with_name("releases.json")
_MOST_FROM_GIT = 3  # Each takes about two seconds.
_GIT_TIMEOUT = 30


class KnownRelease(NamedTuple):
    release: Release
    variables: dict[str, str]  # those that it declares and reads, as tree.declared_variables gives them


def release_in(scope: Scope, tag: str) -> Release:
    newest = {text.split(".")[1]: text for text in kubernetes_versions(scope)}
    least = numbers_in(str(scope.value("kube_version_min_required"))) or Version(0, 0, 0)
    return Release(tag, [text for minor, text in newest.items() if int(minor) >= least.minor], {})


def describe(kubespray: Path, tag: str) -> KnownRelease:
    role = defaults_role(kubespray)
    scope = Scope(trusted(role_variables(role, "defaults", "vars")))
    components = (named_component(scope, "containerd", ()), *images(scope, scope.raw["downloads"], ()))
    versions = {item.name: item.version for item in components if item.version and not item.is_pinned}
    read = ReadNames(files_in(kubespray))
    variables = {name: default for name, default in declared_variables(kubespray, role).items() if name in read}
    return KnownRelease(release_in(scope, tag)._replace(versions=versions), variables)


def _git(repository: Path, *arguments: str) -> bytes:
    command = ("git", "-C", str(repository), *arguments)
    return subprocess.run(command, check=True, capture_output=True, timeout=_GIT_TIMEOUT).stdout


def tags_after(repository: Path, oldest: Version) -> list[str]:
    tags = _git(repository, "tag", "--sort=version:refname").decode().split()
    return [tag for tag in tags if re.fullmatch(r"v2\.\d+\.\d+", tag) and (numbers_in(tag) or oldest) > oldest]


def describe_tag(repository: Path, tag: str) -> KnownRelease:
    archive = _git(repository, "archive", tag, "roles", "playbooks", "inventory/sample")
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(("tar", "-x", "-C", directory), input=archive, check=True, timeout=_GIT_TIMEOUT)
        return describe(Path(directory), tag)


def known_releases(kubespray: Path | None) -> list[KnownRelease]:
    known = list(decoded(json.loads(DATA.read_bytes())))
    if kubespray and (kubespray / ".git").exists():
        with suppress(OSError, KeyError, UserError, subprocess.SubprocessError):  # Such a release stays unknown.
            newest_patches = {tag.split(".")[1]: tag for tag in tags_after(kubespray, known[-1].release.version)}
            for tag in list(newest_patches.values())[:_MOST_FROM_GIT]:
                known.append(describe_tag(kubespray, tag))
    return known


def encoded(releases: Sequence[KnownRelease]) -> Iterator[Json]:
    """Keeps of each release only how it differs from the one before. A name that is gone has null."""
    versions: Json = {}
    variables: Json = {}
    for release, own in releases:
        changes = {"versions": _changes(versions, dict(release.versions)), "variables": _changes(variables, own)}
        yield {"tag": release.tag, "kubernetes": release.kubernetes, **changes}
        versions, variables = dict(release.versions), own


def _changes(old: Json, new: Json) -> Json:
    return {name: new.get(name) for name in sorted({*old, *new}) if old.get(name) != new.get(name)}


def decoded(entries: Sequence[Json]) -> Iterator[KnownRelease]:
    versions: Json = {}
    variables: Json = {}
    for entry in entries:
        versions = {name: value for name, value in (versions | entry["versions"]).items() if value}
        variables = {name: value for name, value in (variables | entry["variables"]).items() if value}
        yield KnownRelease(Release(entry["tag"], entry["kubernetes"], versions), variables)
