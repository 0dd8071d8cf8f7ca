# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Takes a wave out of service: the check of the cluster, and then the drain with its retries and its fallback."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._drain import access, node_writes
from ..._drain.pause import pause
from ..._health.baseline import Baseline
from ..._health.cluster_health import quorum_findings
from ..._health.issue import about_node
from ..._kube.reader import parallel_map, read_nodes
from ..._model.annotations import RollRecord
from ..._model.cluster import Cluster
from ..._model.codes import FORECAST_CODES
from ..._model.control_plane import serial_nodes
from ..._model.errors import UserError
from ..._model.finding import Finding, blockers, in_order
from ..._model.raw import timestamp
from ..._model.text import listed
from ..cluster_health_check import ClusterVerifier, HealthRequest, context_of
from ..cordoning import held_by_others
from ..drain import Drainer, DrainResult
from ..drain_plan import DrainRequest
from . import jobs
from .home import read_pause
from .plain import read_control_plane
from .session import Session

# A user may go on past a drain that failed, but not past these.
_NEVER_IGNORED = ("node_busy", "etcd_quorum", "etcd_member_unhealthy", "api_not_ready", "error")
_MAY_PASS = {*FORECAST_CODES, "batch_too_large"} - {"job_interrupted"}  # A Job has had its time by then.
_LONGEST_PAUSE = 15


class Attempts(NamedTuple):
    request: DrainRequest
    retries: int = 0
    delay: float = 0


class TakeOut(NamedTuple):
    health: HealthRequest
    drains: list[Attempts]  # the drain, and then any fallback
    must_succeed: bool = True
    starts_within: float | None = None  # in seconds. With None, no pause holds it up either
    deletes: bool = False  # the Nodes will be deleted, so that right is asked for first
    may_leave_waiting: int = 0  # So many of the nodes may stay cordoned for their Jobs, while the roll goes on.
    has_waited: bool = False  # An earlier call has waited for the nodes' Jobs.

    @property
    def nodes(self) -> list[str]:
        return self.drains[0].request.nodes

    @property
    def backup_dir(self) -> str:
        return self.drains[0].request.backup_dir

    def without(self, nodes: Collection[str]) -> TakeOut:
        rest = [name for name in self.nodes if name not in nodes]
        return self._replace(drains=[item._replace(request=replace(item.request, nodes=rest)) for item in self.drains])


@dataclass
class TakenOut:
    drain: DrainResult
    baseline: Baseline | None = None
    in_service: list[str] = field(default_factory=list)  # after a drain that failed
    goes_on: bool = False  # the work may begin, whether or not the drain has failed
    is_held_up: bool = False  # it gave way to a pause, or to the end of the window, and the nodes are in service
    has_waited: bool = False  # Its Jobs have ended, but after so long that the controls are to be asked again.
    waiting: dict[str, str] = field(default_factory=dict)  # the nodes that stay cordoned for their Jobs, and for which


class _HeldUpError(Exception):
    def __str__(self) -> str:
        return "the roll is to pause"


class NodeClaim:
    """What a roll adds to a drain: the quorum, and its record on each node."""

    def __init__(self, session: Session, health: HealthRequest) -> None:
        self._session, self._health, self._since = session, health, timestamp(session.api.now())
        self.baseline = health.baseline or Baseline()

    def refusals(self, nodes: Sequence[str]) -> list[Finding]:
        """Returns what no waiting would change, if any of that is a blocker."""
        cluster = read_control_plane(self._session.api)
        cluster.require_nodes(nodes)
        findings = held_by_others(self._session.call, cluster, nodes)
        if serial_nodes(cluster, self._health.etcd_nodes).intersection(nodes):
            findings += self.findings(cluster, nodes)
        return findings if blockers(findings) else []

    def findings(self, cluster: Cluster, nodes: Sequence[str]) -> list[Finding]:
        context = context_of(self._session.call, cluster, replace(self._health, leaving=nodes))
        findings = quorum_findings(context, self._health.policy)
        for name in sorted(serial_nodes(cluster, context.etcd_nodes) - set(nodes)):
            node = cluster.nodes.get(name)
            if node and context.ownership.is_own(node) and context.ownership.is_out(node):
                message = f"This run took {name} of the control plane out, and has not returned it."
                findings.append(about_node(name, "node_busy", message, "Run post_upgrade there before the next batch."))
        return findings

    def records(self, cluster: Cluster, nodes: Sequence[str]) -> dict[str, RollRecord]:
        records, holder = {}, self._session.holder
        for name in nodes:
            node = cluster.nodes[name]
            # A rerun keeps the first record, since what went wrong after it is still new.
            record = (node.roll if node.cordon else None) or self.baseline.as_record(name, holder, self._since)
            records[name] = replace(record, holder=holder, returned=False)
        return records


class _Verifier(ClusterVerifier):
    """It gives way to the end of the window and, once it has to wait, to a request to pause."""

    def __init__(self, session: Session, health: HealthRequest, starts_within: float | None) -> None:
        super().__init__(session.call, session.api, health, session.history)
        self._session, self._has_looked = session, False
        self._latest_start = None if starts_within is None else time.monotonic() + starts_within

    def give_way(self) -> None:
        if self._latest_start is not None:
            is_asked = self._has_looked and read_pause(self._session)
            if is_asked or time.monotonic() > self._latest_start:
                raise _HeldUpError

    def look(self) -> list[Finding]:
        self.give_way()
        self._has_looked = True
        return super().look()


def take_out(session: Session, request: TakeOut) -> TakenOut:
    if request.deletes:
        access.require(session.api, {access.Right("delete", "nodes", name=name) for name in request.nodes})
    try:
        taken = _Attempt(session, request).run()
    except _HeldUpError:
        taken = TakenOut(DrainResult("", [], is_refused=True), is_held_up=True)
    others = [name for name in request.nodes if name not in taken.waiting]
    if others and (taken.drain.skipped or not taken.goes_on) and not session.call.check_mode:
        with suppress(UserError):
            jobs.end_waits(session, others)
    with suppress(UserError):
        nodes = {} if taken.goes_on else read_nodes(session.api, request.nodes).nodes
        taken.in_service = [name for name in request.nodes if name in nodes and not nodes[name].cordon]
    return taken


class _Attempt:
    def __init__(self, session: Session, request: TakeOut) -> None:
        self._session, self._request = session, request
        # A node that leaves for good gets no claim, so that no later roll takes it for its own to return.
        is_claimed = not request.drains[0].request.policy.permanent
        health = replace(request.health, leaving=request.nodes if is_claimed else ())
        self._claim = NodeClaim(session, health) if is_claimed else None
        self._verifier = _Verifier(session, health, request.starts_within)
        self._waiting: dict[str, str] = {}
        self._has_awaited_jobs = session.call.check_mode or not request.must_succeed or request.has_waited

    def run(self) -> TakenOut:
        """Tries again while the drain is refused for something that the roll did not begin with, as that may pass."""
        controller, patience = self._session.call.controller, self._request.health.timeout
        started, said = time.monotonic(), ""
        while True:
            taken = (
                self._check()
                or self._await_jobs()
                or _drain_nodes(self._session, self._request, self._verifier, self._claim)
            )
            causes = in_order(blockers(taken.drain.findings)) if taken.drain.is_refused and not taken.goes_on else []
            waited = time.monotonic() - started
            if not causes or any(cause.code not in _MAY_PASS for cause in causes) or waited >= patience:
                return replace(taken, waiting=self._waiting)
            if said != causes[0].message:
                said = causes[0].message
                controller.say(f"waiting: {said}")
            pause(controller, min(1 + waited / 5, _LONGEST_PAUSE, patience - waited))

    def _refusal(self, findings: list[Finding]) -> TakenOut:
        subject = f"Refused to drain {listed(self._request.nodes)}, and changed nothing"
        return TakenOut(DrainResult(subject, findings, is_refused=True))

    def _check(self) -> TakenOut | None:
        findings = (self._claim.refusals(self._request.nodes) if self._claim else []) or self._verifier.wait()
        if blockers(findings):
            return self._refusal(findings)
        if self._claim and self._verifier.baseline:
            self._claim.baseline = self._verifier.baseline
        return None

    def _await_jobs(self) -> TakenOut | None:
        """Returns nothing if there are nodes to drain now. Those whose Jobs take long may be left waiting."""
        if self._has_awaited_jobs or self._claim is None:
            return None
        request, retries, _ = self._request.drains[0]
        running = jobs.cordon_for_jobs(self._session, request, self._claim, self._verifier.cluster)
        if not running:
            return None
        self._has_awaited_jobs = True
        may_wait = len({move.pod.node for move in running}) <= self._request.may_leave_waiting
        longest = request.policy.job_timeout * (1 if request.policy.gives_time else 1 + retries)
        seconds, started = min(jobs.SHORT_JOB, longest) if may_wait else longest, time.monotonic()
        running = jobs.await_jobs(self._session, running, seconds, self._verifier.give_way)
        if running and not may_wait:
            return self._refusal(jobs.overdue_findings(running, request.policy, seconds))
        if not may_wait and time.monotonic() - started > jobs.SHORT_JOB:
            return TakenOut(DrainResult("", []), goes_on=True, has_waited=True)
        for name in {move.pod.node for move in running}:
            self._waiting[name] = jobs.describe_jobs([move for move in running if move.pod.node == name])
        self._request = self._request.without(self._waiting)
        return self._check() if self._request.nodes else TakenOut(DrainResult("", []), goes_on=True)


def _drain_nodes(session: Session, request: TakeOut, verifier: _Verifier, claim: NodeClaim | None) -> TakenOut:
    api, nodes, is_check = session.api, request.nodes, session.call.check_mode
    goes_on = False
    try:
        drain = _drain(session, request.drains, claim, verifier)
        is_grave = claim and any(cause.code in _NEVER_IGNORED for cause in blockers(drain.findings))
        goes_on = not drain.has_failed or not (request.must_succeed or is_grave)
        if goes_on and drain.has_failed:
            _say_why(session, drain)
            records = claim.records(read_nodes(api, nodes), nodes) if claim and not is_check else {}
            parallel_map(lambda name: node_writes.set_mark(api, name, records[name]), records)
        return TakenOut(drain, verifier.baseline, goes_on=goes_on)
    finally:
        if not goes_on and not is_check:
            api.interrupt = lambda: None
            with suppress(UserError):  # The next run finds out in another way that this one has ended.
                parallel_map(lambda name: node_writes.release_hold(api, name, session.holder), nodes)


def _drain(session: Session, drains: Sequence[Attempts], claim: NodeClaim | None, verifier: _Verifier) -> DrainResult:
    """Tries each way to drain in turn, with its retries. The first attempt goes on from what the check has read."""
    call, results = session.call, list[DrainResult]()
    for request, retries, delay in drains:
        for attempt in range(retries + 1):
            if results:
                call.controller.check()
                _say_why(session, results[-1])
                pause(call.controller, delay if attempt else 0)
            drainer = Drainer(call, session.api, request, claim, None if results else verifier.reader)
            results.append(drainer.drain(verifier.give_way))
            session.api.interrupt = call.controller.check  # An undo switches that off.
            if not results[-1].has_failed:
                return results[-1]
            if results[-1].is_refused:
                break
    return results[-1]


def _say_why(session: Session, drain: DrainResult) -> None:
    """Prints a failure that the task goes on from, which no callback would."""
    for line in drain.message.split("\n"):
        session.call.controller.say(line)
