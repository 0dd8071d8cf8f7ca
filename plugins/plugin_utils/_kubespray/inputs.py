# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Tells whether two runs of kubespray would set a node up alike.

A node's inputs are the checkout's roles, but for the add-ons, and the variables that those read.
"""

from __future__ import annotations

import hashlib
import hmac
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from ansible.errors import AnsibleError

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from .._inventories import Groups, lacking_groups
from .._play import Assignment, Play
from .._variables import SPECS
from .files import defaults_role, find_kubespray
from .tree import ReadNames, files_in, role_variables, strings_in

# Every run does these in full, on finished nodes too.
_REPEATED_ROLES = ("kubernetes-apps", "download", "validate_inventory")
_ROLES_OF_SERVERS = ("kubernetes/control-plane", "kubernetes/client", "etcd", "recover_control_plane")
# These say how a run gets at its nodes and files, drains and copes with failures, and not what it installs.
_OF_THE_RUN = re.compile(
    r"(ansible|inventory|awx|tower|drain|upgrade_node|upgrade_post|download)_.*|.*_(retries|download_url)"
    r"|serial|skip_downloads|unsafe_show_logs|ignore_assert_errors|retry_stagger"
)
_LOOKUP = re.compile(r"(lookup|query|\bq)\s*\(")


def inputs_by_host(play: Play, hosts: Iterable[str]) -> dict[str, str]:
    """Returns a digest of each host's inputs, or nothing if they cannot be known."""
    groups = _complete_groups(play.groups)
    servers = groups["kube_control_plane"] | groups["etcd"]
    try:
        kubespray, assignments = find_kubespray(play.variables(play.host).text("kubespray_dir")), play.assignments()
        defaults, roles = _defaults(kubespray), kubespray / "roles"
        files = _outside(files_in(kubespray), {defaults_role(kubespray), *(roles / name for name in _REPEATED_ROLES)})
        files_of_workers = _outside(files, {roles / name for name in _ROLES_OF_SERVERS})
        of_servers = _Inputs(play, groups, assignments, defaults, files)
        of_workers = _Inputs(play, groups, assignments, defaults, files_of_workers)
        return {host: (of_servers if host in servers else of_workers).digest(host) for host in hosts}
    except (UserError, AnsibleError):  # A value may be in a vault that this run cannot open.
        return {}


def _complete_groups(groups: Groups) -> dict[str, set[str]]:
    """Kubespray forms some of its groups only from the hosts within the run's --limit."""
    complete = defaultdict(set, {group: set(hosts) for group, hosts in groups.items()})
    for host, lacking in lacking_groups(groups).items():
        for group in lacking:
            complete[group].add(host)
    return complete


class _Inputs:
    def __init__(
        self,
        play: Play,
        groups: dict[str, set[str]],
        assignments: Sequence[Assignment],
        defaults: Json,
        files: Sequence[Path],
    ) -> None:
        names = _names_read(files, defaults, assignments)
        checkout = hashlib.sha256(b"".join(path.read_bytes() for path in files))
        checkout.update(_as_json([item for item in defaults.items() if item[0] in names]).encode())
        self._checkout, self._groups = checkout.digest(), groups
        self._servers = [sorted(groups["kube_control_plane"]), sorted(groups["etcd"])]
        self._of_groups: dict[str, list[str]] = defaultdict(list)
        self._of_hosts: dict[str, list[str]] = defaultdict(list)
        for item in assignments:
            if item.name in names:
                texts = self._of_hosts[item.host] if item.host else self._of_groups[item.group]
                texts.append(_as_text(play, item))

    def digest(self, host: str) -> str:
        groups = [group for group in self._of_groups if host in self._groups[group]]
        shared = sorted(text for group in groups for text in self._of_groups[group])
        key = _slow_digest(_as_json([self._servers, shared]), self._checkout)
        return hmac.new(key, _as_json(sorted(self._of_hosts[host])).encode(), "sha256").hexdigest()[:12]


@cache
def _slow_digest(text: str, salt: bytes) -> bytes:
    """The digest is kept on the cluster, and a variable may be a password, so this one is slow to guess from."""
    return hashlib.pbkdf2_hmac("sha256", text.encode(), salt, iterations=600_000)


def _outside(files: Iterable[Path], roles: set[Path]) -> list[Path]:
    return [path for path in files if roles.isdisjoint(path.parents)]


def _defaults(kubespray: Path) -> Json:
    """Gives each download a name of its own, since the mapping of them all reads the variables of every add-on."""
    defaults = role_variables(defaults_role(kubespray), "defaults", "vars")
    downloads = defaults.pop("downloads", {})
    return defaults | {f"downloads.{name}": download for name, download in downloads.items()}


def _names_read(files: Sequence[Path], defaults: Json, assignments: Sequence[Assignment]) -> set[str]:
    """Returns the variables that the files read, and those that their values read in turn."""
    values = defaultdict(list, {name: [value] for name, value in defaults.items()})
    for item in assignments:
        values[item.name].append(item.value)
    read, inputs = ReadNames(files), set(filter(_is_input, values))
    names: set[str] = set()
    while found := {name for name in inputs - names if name in read}:
        names |= found
        read.add("\n".join(strings_in([values[name] for name in found])))
    return names


def _is_input(name: str) -> bool:
    return name not in SPECS and not _OF_THE_RUN.fullmatch(name)


def _as_text(play: Play, item: Assignment) -> str:
    text = _as_json([item.name, item.value, item.group, item.is_extra])
    hosts = [item.host] if item.host else play.groups.get(item.group)
    if hosts and _LOOKUP.search(text):  # What it reads, such as a file, may have changed.
        text += str(play.variables(min(hosts)).value(item.name))
    return text


def _as_json(value: object) -> str:
    return json.dumps(value, default=str, skipkeys=True)
