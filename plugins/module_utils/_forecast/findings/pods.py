# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a simulated drain means for each pod: what is interrupted, and where it cannot go."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.duration import format_duration
from ..._model.finding import BLOCKER, INFO, WARNING, Finding
from ..._model.policy import Policy, accepted
from ..._model.replica_set_owners import REPLICA_SET_OWNERS
from ..._model.text import listed
from ..._scheduler.cluster import SimulatedCluster
from ..._scheduler.scheduler import PINNED_BY_SELECTOR, PINNED_BY_VOLUME
from ..move import AWAIT, STAY, Move, is_lost_to_preemption
from ..protection import protecting_annotation
from .losses import deleted_claims, loss_findings
from .notes import Note, about_move
from .removal import is_lost_with_its_node, never_replaced
from .starting import starting_notes

_DRIVERS_FILTER_FROM = 37


def staying(move: Move, policy: Policy) -> Finding:
    message = f"Pod {move.pod.key} stays on {move.pod.node}: a replacement could land there again, cordon or not."
    remedy = "To have it moved, remove its nodeName, or its toleration of node.kubernetes.io/unschedulable."
    return about_move(move, policy, ("pod_returns", WARNING, message, remedy))


def pod_findings(simulated: SimulatedCluster, move: Move, policy: Policy) -> Iterator[Finding]:
    cluster = simulated.cluster
    if policy.permanent and is_lost_with_its_node(cluster, move):
        yield from loss_findings(cluster, move, policy)
        yield about_move(move, policy, never_replaced(move))
    elif move.method == STAY:
        yield staying(move, policy)
    elif move.awaited_for:
        yield awaited(move, policy)
    elif move.method != AWAIT and not move.pod.finished:
        yield from loss_findings(cluster, move, policy)
        for note in (
            *_interruptions(cluster, move, policy),
            *_uncertainties(cluster, move),
            *_preemption(move),
            *_placement(cluster, move),
            *starting_notes(simulated, move),
            *_outage(cluster, move),
        ):
            yield about_move(move, policy, note)
        if move.permitting_rules and not move.budgets:
            note = ("brief_outage", INFO, f"As allowed, a hand-over moves {move.pod.key}.", "")
            yield accepted(about_move(move, policy, note), move.permitting_rules)


def awaited(move: Move, policy: Policy) -> Finding:
    harms = {
        "job_interrupted": "fail its Job" if move.workload.kind == "Job" else f"cut off {move.workload.key}",
        "do_not_evict": "go against its annotation",
        "emptydir_data": "lose the data in its emptyDir",
    }
    message = (
        f"Pod {move.pod.key} runs once, and an eviction would {harms[move.awaited_for]}. "
        "Its node waits for it to finish."
    )
    longest = format_duration(policy.job_timeout) if policy.job_timeout else "the timeout"
    remedy = f"If it needs more than {longest}, raise pre_upgrade_timeout (timeout, for a module)."
    finding = about_move(move, policy, (move.awaited_for, WARNING, message, remedy))
    return replace(finding, code="job_interrupted")


def _interruptions(cluster: Cluster, move: Move, policy: Policy) -> Iterator[Note]:
    pod = move.pod
    if pod.ready and not move.opened_by and (annotation := protecting_annotation(pod, cluster.now)):
        message = f"Pod {pod.key} is marked as not to be evicted, with {annotation}."
        yield "do_not_evict", BLOCKER, message, "Ask its owner to remove the annotation, or to stop the pod."
    if move.ends_run:
        effect = "fails the Job, which has no retries left" if move.workload.kind == "Job" else "may fail that run"
        message = f"Pod {pod.key} runs once, for {move.workload.key}. Evicting it {effect}."
        yield "job_interrupted", BLOCKER, message, ""  # a rule has accepted it, or the pod would be awaited
    elif pod.runs_once and not move.opened_by:
        cost = ", and uses up a retry" if move.workload.retries else ""
        message = f"Pod {pod.key} runs a Job. Evicting it before it has finished makes it start again{cost}."
        verb = "raise" if policy.wait_for_jobs else "set"
        remedy = f"To give it time to finish, {verb} pre_upgrade_wait_for_jobs (wait_for_jobs, for a module)."
        yield "job_interrupted", INFO, message, remedy
    grace, timeout = pod.spec.grace_period, policy.on(pod.node).timeout
    if timeout and not policy.gives_time and grace > max(timeout, 30) and policy.on(pod.node).grace_period is None:
        message = f"Pod {pod.key} may take {format_duration(grace)} to stop, longer than the drain's timeout."
        remedy = f"If it needs that long, set pre_upgrade_timeout (timeout, for a module) above {grace}s."
        yield "long_grace_period", WARNING, message, remedy


def _uncertainties(cluster: Cluster, move: Move) -> Iterator[Note]:
    if move.replacement_spec is None:
        return
    if doubt := move.replacement_spec.spec.unpredictable or _missing_driver(cluster, move):
        message = f"Where the replacement of {move.pod.key} goes cannot be known: {doubt}."
        yield "placement_unknown", WARNING, message, "Check by hand that another node can take it."


def _missing_driver(cluster: Cluster, move: Move) -> str:
    """Returns a note if the target node lacks a CSI driver of the pod's volumes, or else "".

    A CSIDriver, which is not read, can ask the scheduler to keep pods off the nodes that lack it.
    """
    if cluster.minor < _DRIVERS_FILTER_FROM or not move.target:
        return ""
    for key in move.pod.claims:
        volume = cluster.volumes.get(cluster.claims[key].volume) if key in cluster.claims else None
        here, there = (cluster.csi_nodes.get(name, {}) for name in (move.pod.node, move.target))
        if volume and volume.driver in here and volume.driver not in there:
            return f"{move.target} lacks its CSI driver {volume.driver}"
    return ""


def _preemption(move: Move) -> Iterator[Note]:
    if not move.victims:
        return
    victims = listed(victim.pod.key for victim in move.victims)
    message = f"The replacement of {move.pod.key} fits only by preempting {victims} on {move.target}."
    lost = [victim.pod.key for victim in move.victims if is_lost_to_preemption(victim)]
    if lost:
        message += f" That leaves {listed(lost)} with nowhere to run."
    yield "pod_preempts", BLOCKER if lost else WARNING, message, "Free room or add a node: preemption can ignore PDBs."


def _placement(cluster: Cluster, move: Move) -> Iterator[Note]:
    pod = move.pod
    if not move.unschedulable or deleted_claims(cluster, move):
        return
    if refusal := cluster.admission_refusals.get(pod.owner_uid):
        message = f"The replacement of {pod.key} would be refused, so the pod would not come back: {refusal}."
        remedy = f"Change the pod template of {move.workload.key} until it is admitted, or change that policy."
        yield "admission_refuses", BLOCKER if pod.ready else INFO, message, remedy
    elif move.is_node_helper:
        yield "pod_waits_for_node", INFO, f"Pod {pod.key} serves only {pod.node}, and comes back with it.", ""
    elif move.pinned_reason and not move.down_until_uncordon:
        message = f"The replacement of {pod.key} stays Pending until {pod.node} is back: {move.pinned_reason}."
        yield "pod_waits_for_node", WARNING, message, "Nothing, if the node returns soon: the other pods keep serving."
    elif _only_serves_the_api(cluster, move):
        message = f"{move.workload.key} waits for {pod.node}, the only server, as it can run nowhere else."
        yield "pod_waits_for_node", WARNING, message, "Nothing, if the node returns soon: no Service leads to it."
    elif move.pinned_reason == PINNED_BY_VOLUME and pod.ready:
        message = f"{move.workload.key} would be down until {pod.node} is back: {move.pinned_reason}."
        remedy = "Run a replica on another node, or move the data to a volume that other nodes reach."
        yield "pod_unschedulable", BLOCKER, message, remedy
    elif move.fit_error:
        message = f"The replacement of {pod.key} has nowhere to run: {move.fit_error.message}."
        if not pod.ready:
            message += " The pod is not Ready now either."
        elif move.down_until_uncordon:
            message += f" {move.workload.key} would be down until {pod.node} is back."
        yield "pod_unschedulable", BLOCKER if pod.ready else INFO, message, move.fit_error.remedy


def _only_serves_the_api(cluster: Cluster, move: Move) -> bool:
    """Says whether the pod is a controller that is tied to the only API server, and has no work while that is down."""
    if move.pinned_reason != PINNED_BY_SELECTOR or move.pod.spec.has_ports or _takes_traffic(cluster, move):
        return False
    return [name for name, node in cluster.nodes.items() if node.control_plane] == [move.pod.node]


def _outage(cluster: Cluster, move: Move) -> Iterator[Note]:
    if not move.outage:
        return
    if not move.unschedulable and not move.opened_by:
        message = f"{move.workload.key} has no Ready pod until {move.pod.name} is replaced."
        message += f" No hand-over: {move.no_handover_reason}."
        if move.workload.kind in REPLICA_SET_OWNERS and move.workload.known and move.workload.max_surge == 0:
            # Its authors chose this pause, and every rollout has it too.
            severity = WARNING if _takes_traffic(cluster, move) else INFO
            yield "brief_outage", severity, message, "Choose a quiet time. Or, if two copies can run, let it surge."
        else:
            yield "brief_outage", WARNING, message, "Run a second replica, or remove what prevents the hand-over."
    services = {service.key for service in cluster.services_of(move.pod)}
    for webhook in cluster.webhooks_for("pods", move.pod):
        alone = cluster.endpoints.get(webhook.service, set()) <= {pod.uid for pod in cluster.members(move.workload)}
        if webhook.fails_closed and not webhook.conditional and webhook.service in services and alone:
            message = (
                f"Pod {move.pod.key} is the last endpoint of the webhook {webhook.name}, which fails closed "
                f"and would refuse the pod's own replacement. No hand-over: {move.no_handover_reason}."
            )
            remedy = "Run a second replica, or exempt the webhook's own namespace with a namespaceSelector."
            yield "webhook_deadlock", BLOCKER, message, remedy


def _takes_traffic(cluster: Cluster, move: Move) -> bool:
    return "Service" in cluster.unread or bool(cluster.services_of(move.pod))
