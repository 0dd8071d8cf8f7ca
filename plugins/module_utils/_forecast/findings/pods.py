# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a simulated drain means for each pod: what it loses, and where it cannot go."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.cluster import Cluster
from ..._model.duration import format_duration
from ..._model.ecosystem import DO_NOT_EVICT, SAFE_VOLUMES
from ..._model.finding import BLOCKER, INFO, WARNING, Finding
from ..._model.policy import Policy, accepted
from ..._model.text import listed
from ..move import AWAIT, STAY, Move
from .emptydir import data_volumes

Note = tuple[str, str, str, str]  # code, severity, message and fix


def about_move(move: Move, policy: Policy, note: Note) -> Finding:
    code, severity, message, remedy = note
    pod, workload = move.pod, move.workload
    finding = Finding(code, severity, "Pod", pod.namespace, pod.name, message, remedy, workload.key, pod.node)
    return policy.judge(finding, pod, workload.name)


def staying(move: Move, policy: Policy) -> Finding:
    message = f"Pod {move.pod.key} stays on {move.pod.node}: a replacement could land there again, cordon or not."
    remedy = "To have it moved, remove its nodeName, or its toleration of node.kubernetes.io/unschedulable."
    return about_move(move, policy, ("pod_returns", WARNING, message, remedy))


def pod_findings(cluster: Cluster, move: Move, policy: Policy) -> Iterator[Finding]:
    if move.method == STAY:
        yield staying(move, policy)
    elif move.method != AWAIT and not move.pod.finished:
        for note in (
            *_losses(cluster, move),
            *_interruptions(move, policy),
            *_placement(move),
            *_outage(cluster, move),
        ):
            yield about_move(move, policy, note)
        if move.permitting_rules and not move.budgets:
            note = ("brief_outage", INFO, f"As allowed, a hand-over moves {move.pod.key}.", "")
            yield accepted(about_move(move, policy, note), move.permitting_rules)


def _losses(cluster: Cluster, move: Move) -> Iterator[Note]:
    pod = move.pod
    if cluster.is_unmanaged(pod):
        message = f"Pod {pod.key} has no controller, so nothing would bring it back."
        remedy = "Put it under a Deployment, or delete it. If allowed, it is saved first."
        yield "unmanaged_pod", BLOCKER, message, remedy
    if volumes := data_volumes(pod):
        where = listed(f"{volume.name} ({volume.mounts[0][1]})" for volume in volumes)
        names = ",".join(volume.name for volume in volumes)
        remedy = f"Move the data to a persistent volume or, if it is scratch, annotate the pod {SAFE_VOLUMES}: {names}."
        yield "emptydir_data", BLOCKER, f"Pod {pod.key} would lose the data in its emptyDir {where}.", remedy


def _interruptions(move: Move, policy: Policy) -> Iterator[Note]:
    pod = move.pod
    if any(pod.annotations.get(key) == value for key, value in DO_NOT_EVICT.items()):
        message = f"Pod {pod.key} is marked as not to be evicted by an autoscaler. The drain evicts it."
        yield "do_not_evict", WARNING, message, "Ask its owner, or guard it with a budget."
    if move.workload.kind == "Job" and pod.phase == "Running" and not move.opened_by and not policy.wait_for_jobs:
        fatal = move.workload.retries_left is not None and move.workload.retries_left <= 0
        effect = "fails the Job, which has no retries left" if fatal else "makes it start again"
        message = f"Pod {pod.key} runs a Job. Evicting it {effect}."
        yield "job_interrupted", WARNING if fatal else INFO, message, "Set wait_for_jobs to give it time to finish."
    grace = pod.spec.grace_period
    if policy.timeout and grace > max(policy.timeout, 30) and policy.on(pod.node).grace_period is None:
        message = f"Pod {pod.key} may take {format_duration(grace)} to stop, which is longer than the timeout."
        yield "long_grace_period", WARNING, message, "Raise timeout, or set grace_period."


def _placement(move: Move) -> Iterator[Note]:
    pod = move.pod
    if move.replacement_spec and move.replacement_spec.spec.unpredictable:
        message = (
            f"Where the replacement of {pod.key} goes cannot be known: {move.replacement_spec.spec.unpredictable}."
        )
        yield "placement_unknown", WARNING, message, "Check by hand that another node can take it."
    if move.victims:
        victims = listed(victim.key for victim in move.victims)
        message = f"The replacement of {pod.key} fits only by preempting {victims} on {move.target}."
        yield "pod_preempts", WARNING, message, "Free room or add a node: preemption does not keep to budgets."
    if not move.unschedulable:
        return
    if move.pinned_reason and not move.down_until_uncordon:
        message = f"The replacement of {pod.key} stays Pending until {pod.node} is back: {move.pinned_reason}."
        yield "pod_waits_for_node", WARNING, message, "Nothing, if the node returns soon: the other pods serve on."
    elif move.fit_error:
        message = f"The replacement of {pod.key} has nowhere to run: {move.fit_error.message}."
        if not pod.ready:
            message += " The pod is not Ready now either."
        elif move.down_until_uncordon:
            message += f" {move.workload.key} would be down until {pod.node} is back."
        yield "pod_unschedulable", BLOCKER if pod.ready else INFO, message, move.fit_error.remedy


def _outage(cluster: Cluster, move: Move) -> Iterator[Note]:
    if not move.outage:
        return
    if not move.unschedulable and not move.opened_by:
        message = f"{move.workload.key} has no Ready pod until {move.pod.name} is replaced."
        message += f" No hand-over: {move.no_handover_reason}."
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
