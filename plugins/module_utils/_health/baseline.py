# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The baseline, which tells a problem that was there before from a new one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from .._model.annotations import FORMAT, RollRecord, short_digest
from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.finding import BLOCKER, INFO, WARNING, Finding
from .._model.policy import Policy
from .._model.raw import Json
from .issue import HealthIssue


@dataclass(frozen=True)
class NodeBaseline:
    boot_id: str = ""
    kubelet_version: str = ""
    csi_drivers: list[str] = field(default_factory=list)
    static_pods: list[str] = field(default_factory=list)
    free_disk: dict[str, float] = field(default_factory=dict)  # percent, where it was read
    allocatable: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Baseline:
    damage: dict[str, int] = field(default_factory=dict)  # the level of each issue, by its key
    nodes: dict[str, NodeBaseline] = field(default_factory=dict)
    open_budgets: list[str] = field(default_factory=list)  # those that an operator manages

    def as_dict(self) -> Json:
        return {"version": FORMAT, **asdict(self)}

    def as_record(self, node: str, holder: str, since: str) -> RollRecord:
        issues = {short_digest(key): level for key, level in self.damage.items()}
        free_disk = self.nodes[node].free_disk if node in self.nodes else {}
        return RollRecord(holder, since, known_issues=issues, open_budgets=self.open_budgets, free_disk=free_disk)


def parse_baseline(raw: Any) -> Baseline | None:
    if not raw:
        return None
    raw = raw.get("baseline", raw)  # the whole registered result will do too
    if isinstance(raw, dict) and str(raw.get("version", FORMAT)) != str(FORMAT):
        raise UserError(f"baseline: it has format {raw['version']}, and this version reads {FORMAT}. Take a new one.")
    try:
        nodes = {name: NodeBaseline(**facts) for name, facts in raw["nodes"].items()}
        return Baseline({key: int(level) for key, level in raw["damage"].items()}, nodes, list(raw["open_budgets"]))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise UserError("baseline: this is not the `baseline` that cluster_health_check returns.") from None


def recorded_on(cluster: Cluster, names: Iterable[str]) -> Baseline:
    """What the nodes that we have cordoned were like beforehand."""
    baseline = Baseline()
    for name in names:
        node = cluster.nodes.get(name)
        if node and node.cordon:
            mark = node.cordon
            free_disk = node.roll.free_disk if node.roll else {}
            baseline.damage.update(mark.damage)
            baseline.nodes[name] = NodeBaseline(
                mark.boot_id, mark.kubelet_version, mark.csi_drivers, mark.static_pods, free_disk, mark.allocatable
            )
    return baseline


def judged(issues: Iterable[HealthIssue], baseline: Baseline | None, policy: Policy) -> Iterator[Finding]:
    """Against a baseline, what got worse blocks and what was there before does not."""
    for issue in issues:
        finding = issue.finding
        if baseline is not None and issue.key:
            if issue.level <= baseline.damage.get(issue.key, 0):
                severity = INFO if finding.severity == INFO else WARNING
                finding = replace(finding, severity=severity, message=f"{finding.message} It was so before.")
            else:
                finding = replace(finding, severity=BLOCKER)
        names = [finding.workload.partition("/")[2]] if finding.workload else []
        yield policy.judge(finding, issue.pod, *names)
