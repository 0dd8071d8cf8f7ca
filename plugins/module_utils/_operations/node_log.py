# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What happened to one node in a run. Its fields are those of the record."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .._drain.results import WorkloadReport
from .._model.duration import format_duration
from .._model.finding import Finding
from .._model.raw import Json, epoch
from .._report.findings import LOSSES
from .drain import DrainResult


@dataclass
class NodeLog:
    versions_before: dict[str, str] | None = None
    versions_after: dict[str, str] | None = None
    left_at: str | None = None
    returned_at: str | None = None
    pods: list[Json] = field(default_factory=list)
    workloads: list[WorkloadReport] = field(default_factory=list)
    rules_used: list[Json] = field(default_factory=list)
    losses: list[dict[str, str]] = field(default_factory=list)

    def note_drain(self, node: str, drain: DrainResult) -> None:
        """Adds to what is noted, since a canary that fails is drained a second time."""
        pods = [pod for pod in drain.pods if pod["node"] == node and pod["outcome"] != "stayed"]
        self.versions_before = self.versions_before or drain.versions.get(node)
        self.pods += [
            {"namespace": pod["namespace"], "name": pod["name"], "workload": pod["workload"], "outcome": pod["outcome"]}
            for pod in pods
        ]
        self.workloads += [item for item in drain.workloads if node in item["nodes"]]
        gone = {(pod["namespace"], pod["name"]) for pod in pods if pod["outcome"] != "restored"}
        for finding in drain.findings:
            if (finding.namespace, finding.name) in gone and (what := _loss_in(finding)):
                self.losses.append({"pod": f"{finding.namespace}/{finding.name}", "what": what})
        self.note_rules(node, drain.findings)

    def note_rules(self, node: str, findings: Iterable[Finding]) -> None:
        allowed = (finding.as_dict() for finding in findings if finding.allowed_by and finding.node in (node, ""))
        self.rules_used += [{"rule": item["rule"], "accepted": item["message"]} for item in allowed]

    def outage_lines(self, node: str) -> Iterator[str]:
        has_span = self.left_at and self.returned_at
        span = f", for {format_duration(epoch(self.returned_at or '') - epoch(self.left_at or ''))}" if has_span else ""
        for item in self.workloads:
            subject = (
                f"Down: {item['workload']} {'was preempted, and ' if item['was_preempted'] else ''}had no Ready pod"
            )
            if item["is_still_down"]:
                yield f"{subject} while {node} was out{span}."
            elif item.get("is_lower_bound"):
                yield f"{subject} from the drain of {node} on, and still had none when that drain ended."
            elif item["seconds_down"]:
                yield f"{subject} for {item['seconds_down']:g}s."

    def loss_lines(self, node: str) -> Iterator[str]:
        for item in self.workloads:
            if item["was_preempted"] and not (item["is_still_down"] or item["seconds_down"]):
                yield f"Preempted: a pod of {item['workload']}, for one from {node}."
        yield from (f"Lost: pod {item['pod']} lost {item['what']}." for item in self.losses)


def _loss_in(finding: Finding) -> str:
    if finding.would_block:
        return LOSSES.get(finding.code, "")
    return "its run, which its Job has to repeat" if finding.code == "job_interrupted" else ""
