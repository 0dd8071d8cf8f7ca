# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A roll's home: the object that holds what belongs to the whole roll, and to none of its nodes.

It is a Lease. Release 0.3.0 kept the same annotations on the first Node, so a Node can be a home too.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from .annotations import AlertBaseline, PauseRequest, RollRecord, RollStatus, RunningRolls, short_digest
from .raw import Json, epoch

NAMESPACE = "kube-system"
LABEL = "safeupgrade.k8s/roll"
MARKS = (RunningRolls, PauseRequest, RollStatus, AlertBaseline)
_MOST_HOSTS = 200  # A longer list would crowd the annotation, so such a run counts as having every host.
_LONGEST_SILENCE = 6 * 3600


class Home(NamedTuple):
    kind: str
    name: str
    running: RunningRolls | None = None
    pause: PauseRequest | None = None
    status: RollStatus | None = None
    alerts: AlertBaseline | None = None
    record: RollRecord | None = None  # the cluster's health before work that took no node out, and did harm

    @property
    def roll(self) -> str:
        """The roll's name, or nothing where it has no status yet."""
        if self.status is None:
            return ""
        return self.status.name or self.status.roll.rpartition(" to ")[0] or self.status.roll

    @property
    def runs(self) -> list[str]:
        return list(self.running.since) if self.running else []

    def is_silent(self, now: float) -> bool:
        """Says whether no run has been heard from for longer than any step of a roll takes."""
        heard = [*(self.running.since.values() if self.running else ()), self.status.at if self.status else ""]
        return epoch(max(heard)) < now - _LONGEST_SILENCE


def lease_name(roll: str) -> str:
    return f"safeupgrade-k8s-roll-{short_digest(roll)}"


def parse_home(kind: str, raw: Json) -> Home:
    annotations = raw["metadata"].get("annotations") or {}
    return Home(
        kind,
        raw["metadata"]["name"],
        RunningRolls.read(annotations),
        PauseRequest.read(annotations),
        RollStatus.read(annotations),
        AlertBaseline.read(annotations),
        RollRecord.read(annotations) if kind == "Lease" else None,
    )


def run_in_the_way(others: RunningRolls, hosts: Collection[str]) -> str:
    """Returns one of the other runs that may take any of these hosts, or nothing."""
    return next((run for run in others.since if not others.hosts.get(run) or set(others.hosts[run]) & set(hosts)), "")


def with_run(home: Home, others: RunningRolls, run: str, hosts: list[str], now: str) -> Home:
    """Adds a run to the others that are alive. A request to pause is meant only for the runs that it has found."""
    listed = {run: hosts} if len(hosts) <= _MOST_HOSTS else {}
    running = RunningRolls({**others.since, run: now}, {**others.hosts, **listed})
    return home._replace(running=running, pause=home.pause if others.since else None)


def without_run(home: Home, others: RunningRolls, status: RollStatus | None, *, keeps_alerts: bool) -> Home | None:
    """Leaves the home to the others that are alive, or else to a later run. With no status, that has no use for it."""
    if others.since:
        return home._replace(running=others, status=status or home.status)
    alerts = home.alerts if keeps_alerts else None
    return home._replace(running=None, pause=None, status=status, alerts=alerts) if status else None
