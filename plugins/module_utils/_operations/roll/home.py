# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What concerns a whole roll: a run enters its home, keeps its state there, and leaves."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..._drain import access, homes, kured, node_writes
from ..._kube.reader import Reader, parallel_map
from ..._model.annotations import Annotation, Finished, PauseRequest, RollRecord, RollStatus, RunningRolls
from ..._model.cluster import Cluster
from ..._model.home import Home, parse_home, run_in_the_way, with_run, without_run
from ..._model.node import Node
from ..._model.ownership import UNKNOWN, Ownership, describe
from ..._model.raw import timestamp
from ..._report.status import Status, status_of
from ..._scheduler.load import load_of
from ..operation import ownership_of
from .jobs import end_waits_on
from .session import Session


def _read_all(session: Session, *kinds: str) -> tuple[Cluster, list[Home], Ownership]:
    cluster = Reader(session.api).read(("Node", *kinds))
    found = homes.read_homes(session.api, cluster)
    return cluster, found, ownership_of(session.call, cluster, found)


def other_runs(session: Session, home: Home) -> RunningRolls:
    """Returns the runs beside this one that may be at work on the roll."""
    running = home.running or RunningRolls({})
    live = set(ownership_of(session.call, Cluster(), [home]).live_runs(home, session.api.now())) - {session.holder}
    return RunningRolls({run: running.since[run] for run in live}, {run: running.hosts.get(run, []) for run in live})


def enter(session: Session, name: str, hosts: list[str], found: Home) -> Home | str:
    """Says that this run is at work on a roll, and returns its home. If another run is in the way, it says which."""

    def change(home: Home) -> Home:
        others = other_runs(session, home)
        if run_in_the_way(others, hosts):
            return home
        if found.kind == "Node":
            home = home._replace(status=found.status, alerts=found.alerts)
        return with_run(home, others, session.holder, hosts, timestamp(session.api.now()))

    access.require(session.api, homes.RIGHTS)
    home = homes.change_home(session.api, name, change) or found
    if home.running and session.holder not in home.runs:
        run = run_in_the_way(home.running, hosts)
        remedy = ownership_of(session.call, Cluster(), [home]).remedy(run)
        return f"Another run ({describe(run)}) began this roll at {home.running.since[run]}. {remedy}"
    if found.kind == "Node":
        homes.remove_home(session.api, found)
    return home


def keep_mark(session: Session, mark: Annotation) -> None:
    homes.set_mark(session.api, session.home, mark)


def read_pause(session: Session) -> str:
    """Returns the text of any request to pause. Like every call, it also brings the roll's status up to date."""
    raw = session.api.find(homes.home_path(session.home))
    request = parse_home("Lease", raw).pause if raw else None
    return request.text if request else ""


class Leaving(NamedTuple):
    status: RollStatus | None  # with none, there is nothing to resume
    release: list[str]  # the nodes that the run stopped at
    unmark: set[str]  # those whose finished marks no later run needs
    mark_paused: set[str]
    upgraded: list[str]
    is_complete: bool
    forgets_baselines: bool  # the alerts and the health from before the roll


def leave(session: Session, request: Leaving) -> tuple[dict[str, float], str]:
    """Removes what no later run needs. Returns the load of each upgraded node, and any request to pause."""
    api, status, keeps_alerts = session.api, request.status, not request.forgets_baselines
    cluster, found, ownership = _read_all(session, *["Pod"] * bool(request.upgraded))
    if status and status.run == session.holder:
        status = replace(status, at=timestamp(api.now()))

    def tidy(node: Node) -> None:
        if node.name in request.release:
            node_writes.release_hold(api, node.name, session.holder)
        if node.finished and node.name in request.unmark:
            node_writes.remove_mark(api, node.name, Finished)
        elif node.finished and not node.finished.paused and node.name in request.mark_paused:
            node_writes.set_mark(api, node.name, replace(node.finished, paused=True))

    def change(home: Home) -> Home | None:
        return without_run(home, other_runs(session, home), status, keeps_alerts=keeps_alerts)

    end_waits_on(session, cluster, cluster.nodes.values())
    parallel_map(tidy, cluster.nodes.values())
    homes.change_home(api, session.home, change)
    marks = (node.finished for name, node in cluster.nodes.items() if name not in request.unmark)
    resumable = {mark.roll for mark in marks if mark}
    for home in found:
        is_idle = set(ownership.live_runs(home, api.now())) <= {session.holder}
        if request.is_complete and is_idle and home.roll not in resumable:
            homes.remove_home(api, home)
        elif request.forgets_baselines and home.record:  # The cluster has passed a check that took this for new.
            homes.remove_mark(api, home.name, RollRecord)
    upgraded = (cluster.nodes.get(name) for name in request.upgraded)
    loads = {node.name: load_of(cluster, [node.name]) for node in upgraded if node and node.is_open}
    return loads, next((home.pause.text for home in found if home.name == session.home and home.pause), "")


class PauseAsked(NamedTuple):
    runs: list[str]
    is_any_unknown: bool  # whether it is alive
    held: list[str]  # the nodes that they are at work on


def request_pause(session: Session, by: str, reason: str) -> PauseAsked:
    """Asks every roll that is running to pause."""
    api, runs = session.api, list[str]()
    cluster, found, ownership = _read_all(session)
    for home in found:
        live = ownership.live_runs(home, api.now()) if home.kind == "Lease" else []
        runs += live
        if live and not session.call.check_mode:
            homes.set_mark(api, home.name, PauseRequest(session.holder, timestamp(api.now()), by, reason))
    held = [name for name, node in sorted(cluster.nodes.items()) if node.roll and node.roll.holder in runs]
    return PauseAsked(runs, any(ownership.states[run] == UNKNOWN for run in runs), held)


def read_status(session: Session) -> Status:
    return status_of(*_read_all(session))


def hold_kured(session: Session, locks: list[kured.KuredLock], nodes: list[str]) -> str:
    return kured.hold(session.api, locks, nodes)


def release_kured(session: Session, locks: list[kured.KuredLock]) -> None:
    kured.release(session.api, locks)
