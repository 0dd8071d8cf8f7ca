# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""How widely a workload's pods are spread over zones and nodes, and how that compares with an earlier time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .._model.annotations import SpreadBaseline, short_digest
from .._model.cluster import Cluster
from .._model.index import PodIndex
from .._model.pod import Pod
from .._model.text import counted
from .._model.workload import Workload

_DIGEST = 8  # characters
_MOST_WORKLOADS = 15_000  # An object's annotations cannot pass 256 KiB.


class Spread(NamedTuple):
    pods: int
    zones: int
    most_in_a_zone: int
    nodes: int
    most_on_a_node: int

    def __str__(self) -> str:
        zones = f" in {counted(self.zones, 'zone')}, up to {self.most_in_a_zone} in one, and" if self.zones else ""
        return (
            f"{counted(self.pods, 'pod')}{zones} on {counted(self.nodes, 'node')}, up to {self.most_on_a_node} on one"
        )


class Skew(NamedTuple):
    """The fewest moves that would spread a workload as widely as before."""

    over_zones: int
    over_nodes: int


def placed_pods(cluster: Cluster, workload: Workload, index: PodIndex | None = None) -> list[Pod]:
    members = cluster.members(workload, index)
    return [
        pod for pod in members if pod.node in cluster.nodes and not (pod.finished or pod.deletion_due or pod.released)
    ]


def _counts(cluster: Cluster, nodes: Sequence[str]) -> tuple[list[int], list[int]]:
    zones = Counter(filter(None, (cluster.nodes[name].zone for name in nodes)))
    return list(zones.values()), list(Counter(nodes).values())


def spread_of(cluster: Cluster, nodes: Sequence[str]) -> Spread:
    """Takes the node of each pod."""
    by_zone, by_node = _counts(cluster, nodes)
    return Spread(len(nodes), len(by_zone), max(by_zone, default=0), len(by_node), max(by_node, default=0))


def skew_of(cluster: Cluster, nodes: Sequence[str], before: Spread) -> Skew:
    """Where the workload has been scaled, the pods that it has gained or lost may be anywhere."""
    gained, lost = max(0, len(nodes) - before.pods), max(0, before.pods - len(nodes))

    def moves(counts: list[int], domains: int, most: int) -> int:
        too_many = sum(max(0, count - most - gained) for count in counts) if domains > 1 else 0
        return max(too_many, domains - lost - len(counts))

    by_zone, by_node = _counts(cluster, nodes)
    return Skew(
        moves(by_zone, before.zones, before.most_in_a_zone), moves(by_node, before.nodes, before.most_on_a_node)
    )


def long_lived_workloads(cluster: Cluster) -> list[Workload]:
    one_of_each = (next(iter(pods)) for pods in cluster.index.by_owner.values() if pods)
    pods = (pod for pod in one_of_each if not (pod.daemon or pod.static or pod.runs_once))
    return list(dict.fromkeys(map(cluster.workload_of, pods)))


def spreads_of(cluster: Cluster) -> dict[Workload, Spread]:
    """Returns the spread of each workload that is on more than one node."""
    places = ((item, [pod.node for pod in placed_pods(cluster, item)]) for item in long_lived_workloads(cluster))
    return {workload: spread_of(cluster, nodes) for workload, nodes in places if len(set(nodes)) > 1}


def keeps_to_zones(cluster: Cluster, pod: Pod) -> bool:
    """Says whether the pod is of a workload in several zones that asks for that, or that may have a quorum."""
    workload = cluster.workload_of(pod)
    if not (pod.spec.prefers_zones_apart or workload.kind == "StatefulSet"):
        return False
    return spread_of(cluster, [member.node for member in placed_pods(cluster, workload)]).zones > 1


def _digest(workload: Workload) -> str:
    return short_digest(workload.key)[:_DIGEST]


def as_baseline(spreads: Mapping[Workload, Spread], now: float) -> SpreadBaseline:
    """If there are too many, it keeps the stateful workloads and the small ones, which one failure hurts most."""
    digests: dict[str, list[str]] = {}
    ordered = sorted(spreads, key=lambda workload: (workload.kind == "Deployment", spreads[workload].pods))
    for workload in ordered[:_MOST_WORKLOADS]:
        digests.setdefault(",".join(map(str, spreads[workload])), []).append(_digest(workload))
    return SpreadBaseline(int(now), {counts: "".join(alike) for counts, alike in digests.items()})


def _entries(baseline: SpreadBaseline) -> Iterator[tuple[str, Spread]]:
    for counts, digests in baseline.workloads.items():
        spread = Spread(*map(int, counts.split(",")))
        yield from ((digests[start : start + _DIGEST], spread) for start in range(0, len(digests), _DIGEST))


def from_baseline(baseline: SpreadBaseline, workloads: Iterable[Workload]) -> dict[Workload, Spread]:
    known = dict(_entries(baseline))
    return {workload: known[digest] for workload in workloads if (digest := _digest(workload)) in known}
