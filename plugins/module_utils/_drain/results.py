# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a drain did to each pod and each workload, as its result tells it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypedDict

from .._forecast.move import Move
from .._forecast.shortfalls import Shortfall
from .._model.finding import INFO, Finding
from .._model.raw import timestamp
from .state import DrainState, PodDrain


class PodReport(TypedDict):
    namespace: str
    name: str
    uid: str
    node: str
    workload: str
    action: str
    outcome: str
    released_at: str | None
    withdrawn_at: str | None
    evicted_at: str | None
    gone_at: str | None
    manifest: str | None


class WorkloadReport(TypedDict):
    workload: str
    nodes: list[str]
    forecast_outage: str
    seconds_down: float
    is_still_down: bool
    was_preempted: bool
    is_lower_bound: bool  # It was still down when the drain ended, so `seconds_down` is the least.


def _time(moment: float) -> str | None:
    return timestamp(moment) if moment else None


def pod_report(pod_drain: PodDrain, restored: set[str]) -> PodReport:
    move, pod = pod_drain.move, pod_drain.move.pod
    outcome = pod_drain.outcome or ("gone" if pod_drain.gone_at else "restored" if pod.uid in restored else "stayed")
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "uid": pod.uid,
        "node": pod.node,
        "workload": move.workload.key,
        "action": move.method,
        "outcome": outcome,
        "released_at": _time(pod_drain.released_at),
        "withdrawn_at": _time(pod_drain.withdrawn_at),
        "evicted_at": _time(pod_drain.removed_at),
        "gone_at": _time(pod_drain.gone_at),
        "manifest": pod_drain.manifest or None,
    }


def without_spared_jobs(findings: Iterable[Finding], drain_state: DrainState) -> list[Finding]:
    """Drops what the forecast said of Jobs that the drain did not interrupt after all."""
    evicted = (item for item in drain_state.pod_drains.values() if item.outcome and not item.had_finished)
    interrupted = {item.move.pod.key for item in evicted}
    return [
        finding
        for finding in findings
        if (finding.code, finding.severity) != ("job_interrupted", INFO)
        or f"{finding.namespace}/{finding.name}" in interrupted
    ]


def workload_reports(
    drain_state: DrainState, forecast: Sequence[Move], shortfalls: Sequence[Shortfall], now: float
) -> list[WorkloadReport]:
    """Reports on the workloads that served from the nodes or were preempted, beside what was foreseen for each."""
    victims = [victim for move in forecast for victim in move.victims]
    foreseen = {move.workload.uid: "brief" for move in (*forecast, *victims) if move.outage}
    foreseen.update({move.workload.uid: "until_uncordon" for move in forecast if move.down_until_uncordon})
    reports: dict[str, WorkloadReport] = {}
    for uid, workload_drain in drain_state.workload_drains.items():
        nodes = {item.move.pod.node for item in workload_drain.pod_drains if item.move.serves}
        nodes.update(filter(None, [workload_drain.preempted_for]))
        if nodes:
            reports[uid] = {
                "workload": workload_drain.workload.key,
                "nodes": sorted(nodes),
                "forecast_outage": foreseen.get(uid, "none"),
                "seconds_down": round(workload_drain.downtime.seconds(now), 1),
                "is_still_down": bool(workload_drain.downtime.since),
                "was_preempted": bool(workload_drain.preempted_for),
                "is_lower_bound": False,
            }
    for shortfall in shortfalls:
        if not shortfall.ready:
            stayed = WorkloadReport(
                workload=shortfall.workload.key,
                nodes=sorted(shortfall.nodes),
                forecast_outage="",
                seconds_down=0.0,
                is_still_down=True,
                was_preempted=False,
                is_lower_bound=False,
            )
            report = reports.setdefault(shortfall.workload.uid, stayed)
            report.update({"forecast_outage": "until_uncordon", "is_still_down": True})
    return [*reports.values(), *_service_reports(drain_state, now)]


def _service_reports(drain_state: DrainState, now: float) -> Iterator[WorkloadReport]:
    """Reports on each Service that went without an endpoint while its workload kept running."""
    for port, (move, downtime) in drain_state.ports_down.items():
        if downtime.since or downtime.earlier:
            yield {
                "workload": str(port),
                "nodes": [move.pod.node],
                "forecast_outage": "until_uncordon" if move.unschedulable else "brief",
                "seconds_down": max(0.1, round(downtime.seconds(now), 1)),
                "is_still_down": move.unschedulable,
                "was_preempted": False,
                "is_lower_bound": bool(downtime.since),
            }
