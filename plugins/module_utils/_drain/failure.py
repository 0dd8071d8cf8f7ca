# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Why a drain that had started could not finish."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._forecast.findings.pods import awaited
from .._forecast.move import Move
from .._model.annotations import HANDOVER_SETTING
from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.finding import BLOCKER, Finding
from .._model.policy import Policy
from .pod_requests import Refusal
from .state import PodDrain
from .steps import Wait

_RAISE_TIMEOUT = "raise pre_upgrade_timeout (timeout, for a module)"
_REMEDIES = {
    "handover_failed": "Fix what keeps the new pod from starting. The old one has served throughout. "
    f"If it cannot get Ready beside the old one, annotate its workload {HANDOVER_SETTING}=never, or set "
    "safeupgrade_handover: never (handover: never, for a module).",
    "job_interrupted": f"Drain again once it has finished, or {_RAISE_TIMEOUT}.",
    "workload_not_recovered": f"Fix what keeps the new pod from starting, or {_RAISE_TIMEOUT}.",
    "pod_terminating": f"Fix the finalizer's controller or the kubelet, or {_RAISE_TIMEOUT}. Nothing was forced.",
    "volume_attached": f"Check the CSI driver on the node, or {_RAISE_TIMEOUT}.",
    "budget_blocks": "Find out why the PodDisruptionBudget still allows no disruption: it may be guarding data.",
    "drain_timeout": f"Remove that cause, or {_RAISE_TIMEOUT}.",
}
_WITHIN_GRACE = (
    f"Drain again once it has stopped, or {_RAISE_TIMEOUT} above its terminationGracePeriodSeconds. "
    "To give pods less time, set drain_grace_period (grace_period, for a module)."
)


class DrainError(UserError):
    def __init__(self, message: str, findings: list[Finding]) -> None:
        super().__init__(message)
        self.findings = findings


def refusal_finding(pod_drain: PodDrain, refusal: Refusal) -> Finding:
    pod, workload = pod_drain.move.pod, pod_drain.move.workload.key
    message = f"Pod {pod.key} could not be moved: {refusal.message}"
    remedy = "Remove that cause and drain again."
    return Finding("request_refused", BLOCKER, "Pod", pod.namespace, pod.name, message, remedy, workload, pod.node)


def impossible_handover(move: Move, message: str) -> Finding:
    pod, workload = move.pod, move.workload
    remedy = (
        f"Turn the hand-over off: kubectl -n {pod.namespace} annotate {workload.kind.lower()} {workload.name} "
        f"{HANDOVER_SETTING}=never. For all workloads, set safeupgrade_handover: never (handover: never, for a "
        "module). The pod is then evicted, so a single replica is down until its replacement is Ready, and a "
        "PodDisruptionBudget that needs it blocks the drain."
    )
    return Finding("handover_failed", BLOCKER, "Pod", pod.namespace, pod.name, message, remedy, workload.key, pod.node)


def refused_handover(pod_drain: PodDrain, refusal: Refusal) -> Finding:
    message = f"A hand-over must change the labels of {pod_drain.move.pod.key}, which is refused: {refusal.message}"
    return impossible_handover(pod_drain.move, message)


def describe_wait(wait: Wait) -> str:
    if wait.pod is None:
        return f"{wait.workload_drain.workload.key}: {wait.text}"
    return f"pod {wait.pod.key}{':' if wait.code else ' is waiting for'} {wait.text}"


def timeout_findings(
    cluster: Cluster, waits: Sequence[Wait], policy: Policy, nodes: list[str], problem: str
) -> list[Finding]:
    """Returns a blocker for each wait. Pods that only waited their turn are left out, unless there are no others."""
    if problem:
        message = f"The cluster could not be watched: {problem}"
        return [Finding("drain_timeout", BLOCKER, "Node", "", nodes[0], message, "Drain again once it answers.")]
    findings = []
    for wait in [wait for wait in waits if wait.code] or waits:
        code, workload, pod = wait.code or "drain_timeout", wait.workload_drain.workload, wait.pod
        text = describe_wait(wait).rstrip(".")
        budgets = cluster.budgets_of(pod) if pod and code == "budget_blocks" else []
        if budgets:
            kind, name = "PodDisruptionBudget", budgets[0].name
        elif pod:
            kind, name = "Pod", pod.name
        else:
            kind, name = workload.kind, workload.name
        message = f"{text[0].upper()}{text[1:]}."
        finding = Finding(
            code,
            BLOCKER,
            kind,
            workload.namespace,
            name,
            message,
            _WITHIN_GRACE if code == "pod_terminating" and wait.only_needs_time else _REMEDIES[code],
            workload.key,
            pod.node if pod else "",
        )
        if code == "job_interrupted":
            move = next(item.move for item in wait.workload_drain.pod_drains if item.move.awaited_for)
            finding = replace(finding, rule=awaited(move, policy).rule)
        findings.append(replace(finding, rule=policy.judge(finding).rule) if budgets else finding)
    return findings
