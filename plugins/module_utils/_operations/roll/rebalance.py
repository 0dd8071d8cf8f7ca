# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Notes how widely the workloads are spread when a roll begins, and moves pods back at its end."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._drain import homes
from ..._drain.recovery import undo_all
from ..._forecast.forecast import simulated_cluster_of
from ..._forecast.rebalance import Rebalance, Round, load_on
from ..._kube.kinds import FOR_FORECAST, WORKLOAD_KINDS
from ..._kube.reader import Reader, gc_paused
from ..._model.annotations import HEARTBEAT_EXPIRY, SpreadBaseline
from ..._model.cluster import Cluster
from ..._model.finding import WARNING, Finding, blockers, in_order
from ..._model.home import parse_home
from ..._model.pod import Pod
from ..._model.policy import Policy
from ..._model.raw import Json, timestamp
from ..._model.workload import Workload
from ..._plan.plan import RESUME_PAUSED_WITHIN
from ..._scheduler.cluster import SimulatedCluster
from ..._scheduler.spread import (
    Spread,
    as_baseline,
    from_baseline,
    long_lived_workloads,
    placed_pods,
    spread_of,
    spreads_of,
)
from .. import cordoning
from ..drain import Drainer
from ..drain_plan import DrainRequest
from ..live_facts import add_live_facts
from .home import other_runs
from .session import Session

_MOST_TAINTS = 200
_NO_PLACE = "no node that would spread it more takes a pod that the roll has moved"


def _baseline_in(session: Session, home: Json | None) -> SpreadBaseline | None:
    kept = SpreadBaseline.read(home["metadata"].get("annotations") or {}) if home else None
    return kept if kept and kept.at >= session.api.now() - RESUME_PAUSED_WITHIN else None


def keep_spread(session: Session, resumes: bool) -> None:
    """Keeps today's spread in the roll's home, unless an earlier run of this very roll has."""
    home = session.api.find(homes.home_path(session.home))
    is_under_way = resumes or (home is not None and other_runs(session, parse_home("Lease", home)).since)
    if not (is_under_way and _baseline_in(session, home)):
        cluster = Reader(session.api).read(("Node", "Pod", *WORKLOAD_KINDS))
        homes.set_mark(session.api, session.home, as_baseline(spreads_of(cluster), cluster.now - 1))


def forget_spread(session: Session) -> None:
    homes.remove_mark(session.api, session.home, SpreadBaseline)


@dataclass
class Progress:
    """What the rounds of a rebalance have done so far."""

    moved: int = 0
    most: int | None = None  # As many pods may move as the roll had moved.
    attempts: list[tuple[str, str]] = field(default_factory=list)  # a workload and a zone, for each round
    stopped_by: str = ""  # why no further pod is moved


class RebalanceRequest(NamedTuple):
    policy: Policy
    spared: list[str]  # No pod is taken from these nodes.
    progress: Progress


class Outlook(NamedTuple):
    progress: Progress
    drain: DrainRequest | None  # of the next round
    lost: list[Finding]  # the workloads that are less spread than before


def look_for_round(session: Session, request: RebalanceRequest) -> Outlook | None:
    """Chooses the next round. Returns nothing if there is no baseline, or another run of the roll is to see to it."""
    call, api, progress = session.call, session.api, request.progress
    home = api.find(homes.home_path(session.home))
    baseline = _baseline_in(session, home)
    if home is None or baseline is None or other_runs(session, parse_home("Lease", home)).since:
        return None
    cluster = _read_without_leftovers(session)
    began, spared = timestamp(baseline.at), set(request.spared)

    def may_move(pod: Pod) -> bool:
        node = cluster.nodes.get(pod.node)
        return (
            pod.created >= began
            and node is not None
            and node.ready
            and not node.unschedulable
            and pod.node not in spared
        )

    movable = [
        pod for pod in cluster.pods.values() if may_move(pod) and not (pod.daemon or pod.static or pod.runs_once)
    ]
    most = progress.most = len(movable) if progress.most is None else progress.most
    add_live_facts(call, api, cluster, {pod.node for pod in movable}, request.policy, asks_admission=False)
    with gc_paused():
        simulated, before = simulated_cluster_of(cluster), from_baseline(baseline, long_lived_workloads(cluster))
        rebalance = Rebalance(simulated, before, request.policy, may_move, Counter(progress.attempts))
        chosen = (
            None if progress.stopped_by else rebalance.next_round(most - progress.moved, most // 2 - progress.moved)
        )
    lost = [
        _spread_lost(cluster, workload, before[workload], progress.stopped_by or rebalance.obstacles.get(workload, ""))
        for workload in rebalance.skewed
    ]
    if chosen is None:
        return Outlook(progress, None, lost)
    progress.attempts += {(cluster.workload_of(pod).key, chosen.zone) for pod in chosen.pods}
    policy, avoid = request.policy.moving_only(chosen.pods), list(_rivals(simulated, chosen))
    return Outlook(progress, DrainRequest(sorted(chosen.donors), policy, avoid=avoid, cordons=False), lost)


def _read_without_leftovers(session: Session) -> Cluster:
    """Reads the cluster, once any round that a killed run had begun is ended."""
    cluster = Reader(session.api).read(FOR_FORECAST)
    marked = [name for name, node in cluster.nodes.items() if (node.heartbeat or node.soft_taint) and not node.cordon]
    if not marked:
        return cluster
    deadline = time.monotonic() + 2 * HEARTBEAT_EXPIRY
    undo_all(session.api, cordoning.before_uncordon(session.call, session.api, marked, deadline)[2])
    return Reader(session.api).read(FOR_FORECAST)


def _rivals(simulated: SimulatedCluster, chosen: Round) -> Iterator[str]:
    """Yields the nodes that the scheduler might prefer to the round's targets."""
    yield from (donors := chosen.donors)
    others = (item for item in simulated.node_infos.values() if item.rank and item.name not in donors | chosen.targets)
    yield from (item.name for item in sorted(others, key=load_on)[:_MOST_TAINTS])


def _spread_lost(cluster: Cluster, workload: Workload, before: Spread, obstacle: str) -> Finding:
    now = spread_of(cluster, [pod.node for pod in placed_pods(cluster, workload)])
    message = f"{workload.key} has {now}. Before the roll it had {before}. It stays so: {obstacle or _NO_PLACE}."
    remedy = "Delete one of the pods that are together, at a quiet time."
    return Finding(
        "spread_lost", WARNING, workload.kind, workload.namespace, workload.name, message, remedy, workload.key
    )


def move_round(session: Session, request: DrainRequest) -> tuple[int, str]:
    """Returns how many pods have moved, and why the round has failed if it has."""
    result = Drainer(session.call, session.api, request).drain()
    moved = sum(pod["outcome"] not in ("stayed", "restored") for pod in result.pods)
    return moved, next((cause.message for cause in in_order(blockers(result.findings))), "")
