# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Where requests may be lost although every workload keeps a Ready pod."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.data_plane import METALLB_OBEYS_EXCLUSION_FROM
from ..._model.finding import INFO, WARNING, Finding
from ..._model.policy import Policy
from ..handover import why_no_handover
from ..move import DELETE, EVICT, HAND_OVER, Move
from ..withdrawal import withdrawal_of
from .notes import about_move

PRE_STOP = "Give its server a preStop hook, such as lifecycle: {preStop: {sleep: {seconds: 5}}}."


def traffic_findings(cluster: Cluster, moves: Iterable[Move], policy: Policy) -> Iterator[Finding]:
    """Gives one finding for each workload that stops a pod while it is still in its Services."""
    stopping = (move for move in moves if move.method in (EVICT, DELETE, HAND_OVER) and not move.withdrawn_labels)
    for move in {move.workload: move for move in stopping if cluster.services and not move.outage}.values():
        withdrawal = withdrawal_of(cluster, move, policy)
        if any(withdrawal) and not all(service.is_headless for service in cluster.services_of(move.pod)):
            reason = move.no_handover_reason or why_no_handover(cluster, move, policy) or withdrawal.obstacle
            yield requests_at_risk(move, policy, withdrawal.obstacle if move.method == HAND_OVER else reason)


def balancer_findings(cluster: Cluster, nodes: Iterable[str], policy: Policy) -> Iterator[Finding]:
    """Warns of a load balancer that would keep these nodes although the drain excludes them."""
    if not policy.traffic_delay or policy.only_pods is not None:
        return
    for speaker, version in cluster.old_metallb_speakers:
        if any(pod.owner_uid == speaker.uid for name in nodes for pod in cluster.pods_on(name)):
            reason = f"MetalLB {version} ignores the label that takes a node out of the load balancers"
            message = f"{reason}, so a drained node announces its addresses until it goes down."
            remedy = f"Upgrade MetalLB to {METALLB_OBEYS_EXCLUSION_FROM} or later."
            subject = (speaker.kind, speaker.namespace, speaker.name)
            finding = Finding("requests_at_risk", WARNING, *subject, message, remedy, speaker.key)
            yield policy.judge(replace(finding, reason=reason))


def requests_at_risk(move: Move, policy: Policy, reason: str) -> Finding:
    message = (
        f"The server of {move.workload.key} has no preStop hook, and cannot leave its Services before it stops: "
        f"{reason}."
    )
    return replace(about_move(move, policy, ("requests_at_risk", INFO, message, PRE_STOP)), reason=reason)
