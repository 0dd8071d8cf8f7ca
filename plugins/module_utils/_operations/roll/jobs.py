# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Lets a node's Jobs finish before its drain. It is cordoned meanwhile, and its other pods stay."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..._drain import node_writes
from ..._drain.lock import cluster_lock
from ..._drain.pause import pause
from ..._drain.run import DrainRun
from ..._forecast.findings.pods import awaited
from ..._forecast.move import Move
from ..._kube.reader import Reader, on_nodes, parallel_map, read_nodes
from ..._model.cluster import Cluster
from ..._model.duration import format_duration
from ..._model.finding import BLOCKER, Finding, blockers
from ..._model.node import Node
from ..._model.policy import Policy
from ..._model.text import listed
from ..drain import RollClaim, deadline_of
from ..drain_plan import DrainRequest, plan_drain
from ..operation import ownership_of
from .session import Session

SHORT_JOB = 20  # seconds, for which a wave waits before it leaves a node for later
_LONGEST_POLL = 5
_REMINDER = 300


def cordon_for_jobs(session: Session, request: DrainRequest, claim: RollClaim, seen: Cluster) -> list[Move]:
    """Cordons the nodes with a Job that an eviction would harm, if their drain could then pass. Returns those Jobs."""
    call, api = session.call, session.api
    if not any(seen.pods_on(name, lambda pod: pod.runs_once and not pod.finished) for name in request.nodes):
        return []
    run = DrainRun(api, call.controller, request.policy, "")
    with cluster_lock(api, run.name, call.controller, deadline_of(request.policy)):
        plan = plan_drain(call, api, request)
        if blockers([*plan.findings, *claim.findings(plan.cluster, plan.nodes)]):
            return []
        jobs = [move for move in plan.moves if move.awaited_for]
        nodes = sorted({move.pod.node for move in jobs})
        run.cordon(plan.cluster, nodes, None, claim.records(plan.cluster, nodes), "waiting")
    return jobs


def await_jobs(session: Session, jobs: list[Move], seconds: float, give_way: Callable[[], None]) -> list[Move]:
    """Returns those that still run after that long. `give_way` raises if the roll is to pause."""
    controller = session.call.controller
    started = next_line = time.monotonic()
    while True:
        nodes = sorted({move.pod.node for move in jobs})
        pods = Reader(session.api).read(("Pod",), {"Pod": on_nodes(nodes)}).pods
        jobs = [move for move in jobs if move.pod.uid in pods and not pods[move.pod.uid].finished]
        waited = time.monotonic() - started
        if not jobs or waited >= seconds:
            return jobs
        if time.monotonic() >= next_line:
            next_line += _REMINDER
            bound = f" for up to {format_duration(seconds - waited)}" if seconds > SHORT_JOB else ""
            controller.say(f"waiting{bound}: {describe_jobs(jobs)}")
        give_way()
        pause(controller, min(0.5 + waited / 10, _LONGEST_POLL, seconds - waited))


def describe_jobs(jobs: Sequence[Move]) -> str:
    names = listed(f"{move.workload.key} on {move.pod.node}" for move in jobs)
    verb, pronoun = ("has", "it") if len(jobs) == 1 else ("have", "them")
    return f"{names} {verb} yet to finish, and an eviction would harm {pronoun}."


def overdue_findings(jobs: Iterable[Move], policy: Policy, seconds: float) -> list[Finding]:
    findings = []
    for move in jobs:
        message = f"Pod {move.pod.key} runs once, and has yet to finish after {format_duration(seconds)}."
        remedy = "Run the roll again once it has finished, or raise pre_upgrade_timeout."
        findings.append(replace(awaited(move, policy), severity=BLOCKER, message=message, remedy=remedy))
    return findings


def end_waits(session: Session, nodes: Sequence[str]) -> None:
    """Returns those of the nodes to service that only wait for their Jobs."""
    cluster = read_nodes(session.api, nodes)
    end_waits_on(session, cluster, (cluster.nodes[name] for name in nodes if name in cluster.nodes))


def end_waits_on(session: Session, cluster: Cluster, nodes: Iterable[Node]) -> None:
    def lift(node: Node) -> None:
        node_writes.uncordon(session.api, node.name)
        node_writes.remove_record(session.api, node)

    if waiting := [node for node in nodes if node.waits_for_jobs]:
        ownership = ownership_of(session.call, cluster)
        parallel_map(lift, [node for node in waiting if not ownership.is_anothers(node)])
