# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Decides what the playbook restore_etcd does, from what each host has told of itself."""

from __future__ import annotations

import calendar
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._backup.control_plane import NAME_FORMAT, SNAPSHOT, Backup
from ...module_utils._model.duration import format_duration
from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from ...module_utils._model.text import listed
from .._ansible.config import run_directory
from .._play import Play
from .._variables import refuse_misspelt

# No cluster writes this often. So the revision ends up above any that a client has seen, and each reads all anew.
_REVISIONS_PER_SECOND = 100_000


class Restore(NamedTuple):
    backup: Backup
    source: str  # the host whose snapshot every member gets
    members: dict[str, Json]  # by host
    servers: list[str]  # the hosts of the API servers
    others: list[str]  # the names of the backups that were not chosen


def choose(hosts: Mapping[str, Json], wanted: str, *, are_named: bool) -> Restore:
    """`hosts` are those that have answered, and `are_named` says that the user has chosen them."""
    members = {host: found["member"] for host, found in hosts.items() if found["member"]}
    if not members:
        raise UserError(
            "No host that answered has a member of etcd, as the service of /etc/etcd.env or as kubeadm's static pod. "
            "If a host has lost those files, unpack them from kubernetes.tar.gz in its own backup."
        )
    backups = {raw["name"]: (host, Backup(**raw)) for host in reversed(list(hosts)) for raw in hosts[host]["backups"]}
    if not backups:
        raise UserError(f"There is no snapshot in {hosts[next(iter(members))]['directory']} on {listed(list(hosts))}.")
    name = wanted or max(backups)
    if name not in backups:
        raise UserError(f"safeupgrade_etcd_backup: there is no backup {name}. There are {', '.join(sorted(backups))}.")
    source, backup = backups[name]
    _require_all_members(hosts, backup, are_named=are_named)
    servers = [host for host, found in hosts.items() if found["has_api_server"]]
    return Restore(backup, source, members, servers, sorted(backups.keys() - {name}))


def _require_all_members(hosts: Mapping[str, Json], backup: Backup, *, are_named: bool) -> None:
    """A member that is left out keeps its data, and an API server that reaches it would serve another cluster."""
    present = {found["member"]["name"] for found in hosts.values() if found["member"]}
    peers = [(name, listens) for found in hosts.values() for name, listens in found["peers"].items()]
    if running := sorted({name for name, listens in peers if listens} - present):
        raise UserError(f"etcd also runs as {listed(running)}, on no host of this run. Every member must be restored.")
    absent = sorted({*backup.members, *(name for name, _ in peers)} - present)
    if absent and not are_named:
        raise UserError(
            f"etcd has had the member {listed(absent)}, which no host of this run has. If it is gone for good, name "
            "the hosts that are left, with -e safeupgrade_hosts=HOSTS."
        )


def _age(backup: Backup, now: float) -> float:
    return max(60, now - calendar.timegm(time.strptime(backup.name, NAME_FORMAT)))


def cluster_flags(restore: Restore, now: float) -> list[str]:
    members = restore.members.values()
    peers = ",".join(f"{member['name']}={url}" for member in members for url in member["peer_urls"].split(","))
    return [
        f"--initial-cluster={peers}",
        f"--initial-cluster-token=safeupgrade-{int(now)}",
        f"--bump-revision={int(_age(restore.backup, now)) * _REVISIONS_PER_SECOND}",
        "--mark-compacted",
    ]


def _description(restore: Restore, now: float, suffix: str, silent: Sequence[str]) -> Iterator[str]:
    backup, age = restore.backup, format_duration(_age(restore.backup, now))
    yield f"etcd on {listed(list(restore.members))} goes back to the backup {backup.name}, from {restore.source}."
    yield f"That is {age} old. Every change to the cluster since then is lost."
    yield f"The API on {listed(restore.servers) or 'its hosts'} is down meanwhile. Running pods go on serving."
    yield f"Each member keeps the data that it has now, as member.replaced-{suffix} in its data directory."
    if silent:
        yield f"These hosts did not answer, and are left as they are: {listed(silent)}."
    if restore.others:
        yield f"The other backups are {', '.join(restore.others)}. Choose one with -e safeupgrade_etcd_backup=NAME"


def plan_restore(play: Play) -> Json:
    variables, now = play.variables(play.host), play.now()
    refuse_misspelt(variables.names)
    told = {host: play.variables(host).mapping("__safeupgrade_etcd_host") for host in play.hosts}
    hosts = {host: found for host, found in told.items() if "member" in found}
    are_named = variables.is_set("safeupgrade_hosts")
    needed = dict.fromkeys((*play.groups.get("etcd", ()), *play.groups.get("kube_control_plane", ())))
    if not are_named and (missing := [host for host in needed if host not in hosts]):
        raise UserError(
            f"The restore needs {listed(missing)}, which did not answer or is outside --limit. If a host is gone for "
            "good, name the hosts that are left, with -e safeupgrade_hosts=HOSTS."
        )
    restore = choose(hosts, variables.text("safeupgrade_etcd_backup"), are_named=are_named)
    applies = variables.flag("safeupgrade_apply") and not play.is_check
    suffix = time.strftime(NAME_FORMAT, time.gmtime(now))
    lines = list(_description(restore, now, suffix, [host for host in told if host not in hosts]))
    if not applies:
        flags = f"-e safeupgrade_etcd_backup={restore.backup.name} -e safeupgrade_apply=true"
        lines.append(f"Nothing was changed. To do it, run this again with {flags}")
    play.show("\n".join(lines))
    return {
        "hosts": [host for host in hosts if host in (*restore.members, *restore.servers, restore.source) and applies],
        "members": list(restore.members),
        "source": restore.source,
        "snapshot": f"{hosts[restore.source]['directory']}/{restore.backup.name}/{SNAPSHOT}",
        "size": restore.backup.size,
        "local_copy": str(run_directory() / SNAPSHOT),
        "flags": cluster_flags(restore, now),
        "suffix": suffix,
        "backup": restore.backup.name,
    }
