# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What interrupted runs left in the cluster, and its undoing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from .._kube.api import Api
from .._kube.errors import ApiError
from .._kube.reader import parallel_map
from .._model.annotations import Finished
from .._model.cluster import Cluster
from .._model.home import NAMESPACE as HOME_NAMESPACE
from .._model.home import Home
from .._model.node import Node
from .._model.ownership import Ownership, describe
from .._model.pod import Pod
from . import node_writes, relaxing
from .homes import remove_home
from .identity import is_beating
from .lock import LOCK_NAME, LOCK_NAMESPACE, LOCK_PATH, delete_lock, live_holder
from .undo import DEFAULT_DELAY, end_handovers, released_pods


class Leftover(NamedTuple):
    what: str
    kind: str
    namespace: str
    name: str
    detail: str
    live: bool  # a run is still at work on it
    undo: Callable[[], object] | Pod  # hand-overs are ended together


def live_runs(api: Api, cluster: Cluster) -> set[str]:
    return {n.heartbeat.run for n in cluster.nodes.values() if n.heartbeat and is_beating(n.heartbeat, api.now())}


def _is_live(node: Node | None, runs: set[str]) -> bool:
    return node is not None and node.heartbeat is not None and node.heartbeat.run in runs


def drain_leftovers(
    api: Api, cluster: Cluster, nodes: Sequence[str] | None, ownership: Ownership, *, has_pods: bool = False
) -> Iterator[Leftover]:
    """Yields the hand-overs and cordons on these nodes, or on all.

    It also yields every soft taint and the lock, which belong to no one node.
    """
    runs = live_runs(api, cluster)
    is_clear = has_pods and not any(pod.released for pod in cluster.pods.values())
    for pod in () if is_clear else released_pods(api, nodes):
        live = _is_live(cluster.nodes.get(pod.node), runs)
        yield Leftover("handover", "Pod", pod.namespace, pod.name, f"in hand-over on {pod.node}", live, pod)
    for name, node in sorted(cluster.nodes.items()):
        if node_writes.has_cordon_marks(node) and (nodes is None or name in nodes):
            mark = node.cordon
            detail = (
                f"{mark.phase} since {mark.at}, by {mark.by}"
                if mark
                else "marked, though this collection did not cordon it"
            )
            if mark and not mark.manual and mark.phase == "drained":
                state = "" if node.ready else " and is NOT READY"
                detail += f". It was not verified after its work{state}, and once it is uncordoned a rerun may skip it"
            live = _is_live(node, runs) or ownership.is_anothers(node)
            yield Leftover("cordon", "Node", "", name, detail, live, partial(node_writes.uncordon, api, name))
        if node.soft_taint:
            undo = partial(node_writes.set_soft_taint, api, name, None)
            yield Leftover("soft_taint", "Node", "", name, "softly tainted", node.soft_taint.run in runs, undo)
    try:
        lease = api.find(LOCK_PATH)
    except ApiError:  # a reader need not be allowed to see it
        lease = None
    if lease:
        live = bool(live_holder(lease, api.now()))
        yield Leftover("lock", "Lease", LOCK_NAMESPACE, LOCK_NAME, "held", live, partial(delete_lock, api, lease))


def roll_leftovers(
    api: Api, cluster: Cluster, nodes: Sequence[str] | None, ownership: Ownership, homes: Sequence[Home]
) -> Iterator[Leftover]:
    holds_a_node = any(map(ownership.is_anothers, cluster.nodes.values()))
    rolling = (
        holds_a_node or any(ownership.live_runs(home, api.now()) for home in homes) or bool(live_runs(api, cluster))
    )
    for name in sorted(nodes or cluster.nodes):
        node = cluster.nodes[name]
        if node.roll:
            holder = f"held by {describe(node.roll.holder)}" if node.roll.holder else "left by a roll that stopped"
            detail = f"{holder}, with the cluster's health as it was at {node.roll.since}"
            forget = partial(node_writes.remove_record, api, node)
            yield Leftover("roll_record", "Node", "", name, detail, ownership.is_anothers(node), forget)
        if node.finished:
            undo = partial(node_writes.remove_mark, api, name, Finished)
            yield Leftover("finished_mark", "Node", "", name, "finished in a roll that has not ended", rolling, undo)
    for home in homes if nodes is None else ():
        yield from _home_leftovers(api, home, ownership)
    for _, budget in sorted(cluster.budgets.items()):
        if budget.relaxed and (nodes is None or set(nodes) & set(budget.relaxed.nodes)):
            detail = f"relaxed from {relaxing.original_rule(budget.relaxed)}"
            restore = partial(relaxing.restore, api, budget, nodes)
            yield Leftover(
                "relaxed_budget", "PodDisruptionBudget", budget.namespace, budget.name, detail, False, restore
            )


def _home_leftovers(api: Api, home: Home, ownership: Ownership) -> Iterator[Leftover]:
    """Yields one for each mark. They are undone together."""
    live = ownership.live_runs(home, api.now())
    since = home.running.since if home.running else {}
    details = [("running", f"a roll began at {at}, as {describe(run)}") for run, at in since.items()]
    if home.pause:
        details.append(("pause", f"a pause was asked for at {home.pause.at}"))
    if home.status:
        details.append(("status", f"the status of the roll {home.status.roll}, which is not complete"))
    if home.alerts:
        details.append(("alerts", "the alerts from before a roll that is not complete"))
    namespace = HOME_NAMESPACE if home.kind == "Lease" else ""
    for what, detail in details or [("status", "the state of a roll that is not complete")]:
        yield Leftover(what, home.kind, namespace, home.name, detail, bool(live), partial(remove_home, api, home))


def undo_all(api: Api, leftovers: Sequence[Leftover], traffic_delay: float = DEFAULT_DELAY) -> dict[str, str]:
    """Ends the hand-overs first, or a replacement could land beside the pod that it was to replace."""
    outcomes = end_handovers(api, [item.undo for item in leftovers if isinstance(item.undo, Pod)], traffic_delay)
    parallel_map(lambda undo: undo(), [item.undo for item in leftovers if not isinstance(item.undo, Pod)])
    return outcomes
