"""Damage, and the baseline that tells old damage from new."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.finding import BLOCKER, WARNING, Finding
from .._model.marks import FORMAT
from .._model.pod import Pod
from .._model.policy import Policy
from .._model.raw import Json


class Damage(NamedTuple):
    """The finding's severity is the one that it has where there is no baseline."""

    finding: Finding
    key: str = ""  # names it across restarts of its pods. Empty: no baseline excuses it
    level: int = 1
    pod: Pod | None = None


@dataclass(frozen=True)
class NodeBaseline:
    boot_id: str = ""
    kubelet_version: str = ""
    csi_drivers: list[str] = field(default_factory=list)
    static_pods: list[str] = field(default_factory=list)
    free_disk: dict[str, float] = field(default_factory=dict)  # percent, where it was read


@dataclass(frozen=True)
class Baseline:
    damage: dict[str, int] = field(default_factory=dict)
    nodes: dict[str, NodeBaseline] = field(default_factory=dict)
    open_budgets: list[str] = field(default_factory=list)  # those that an operator manages

    def as_dict(self) -> Json:
        return {"version": FORMAT, **asdict(self)}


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
        mark = cluster.nodes[name].cordon if name in cluster.nodes else None
        if mark:
            baseline.damage.update(mark.damage)
            baseline.nodes[name] = NodeBaseline(mark.boot_id, mark.kubelet_version, mark.csi_drivers, mark.static_pods)
    return baseline


def judged(damages: Iterable[Damage], baseline: Baseline | None, policy: Policy) -> Iterator[Finding]:
    """Against a baseline, what got worse blocks and what was there before does not."""
    for damage in damages:
        finding = damage.finding
        if baseline is not None and damage.key:
            is_old = damage.level <= baseline.damage.get(damage.key, 0)
            message = f"{finding.message} {'It was so before.' if is_old else ''}".rstrip()
            finding = replace(finding, severity=WARNING if is_old else BLOCKER, message=message)
        names = [finding.workload.partition("/")[2]] if finding.workload else []
        yield policy.judge(finding, damage.pod, *names)
