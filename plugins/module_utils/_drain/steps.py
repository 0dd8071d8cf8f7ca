# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""One decision of a drain: given the cluster as it is now, what to send and what is being waited for. No I/O."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .._admission.budgets import budget_status_of, ignores_budgets
from .._forecast.move import AWAIT, DELETE, HAND_OVER, STAY
from .._model.budget import Budget
from .._model.cluster import Cluster
from .._model.endpoints import endpoints_of, is_endpoint, ports_of
from .._model.network import ServicePort
from .._model.pod import Pod
from .._model.policy import Policy
from .._model.raw import epoch
from .pod_requests import BUDGET, STALE, WEBHOOK
from .quota_gate import QuotaGate
from .ready_counts import ReadyCounts, ready_counts_of, stuck_pending_pod, why_short
from .state import (
    ADOPT,
    CRITICAL,
    HANDOVERS,
    PUT_BACK,
    RELEASE,
    REMOVE,
    WEBHOOKS,
    WITHDRAW,
    DrainState,
    PodDrain,
    WorkloadDrain,
)

_OVERDUE = 15  # seconds past its grace period after which a pod no longer holds up the next stage
_OPERATOR_WAIT = 60


class Request(NamedTuple):
    action: str
    pod_drain: PodDrain
    bypass: bool = False  # delete, and not evict
    budget_version: str = ""


class Wait(NamedTuple):
    code: str  # the finding that it becomes if time runs out. Empty if it only waits its turn
    workload_drain: WorkloadDrain
    pod: Pod | None
    text: str
    only_needs_time: bool = False  # The pod is finishing, and has yet to use up the time that it may take.


@dataclass
class DrainStep:
    requests: list[Request] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    replacement_ready: list[WorkloadDrain] = field(default_factory=list)
    stuck_pending: list[tuple[WorkloadDrain, Pod]] = field(default_factory=list)  # to evict, for fresh ones
    stuck: bool = False  # some pod cannot go the way that was forecast

    @property
    def done(self) -> bool:
        return not self.requests and not self.waits

    @property
    def all_pods_stop(self) -> bool:
        """Every pod has gone or is stopping, so that no traffic needs the nodes any more."""
        return not self.requests and all(wait.code in ("pod_terminating", "volume_attached") for wait in self.waits)


class Decision:
    def __init__(self, cluster: Cluster, drain_state: DrainState, policy: Policy, now: float, elapsed: float) -> None:
        self._cluster, self._policy, self._now, self._elapsed = cluster, policy, now, elapsed
        self._counts: dict[WorkloadDrain, ReadyCounts] = {}
        # Evictions under one budget conflict in the server, which then sleeps: send one at a time.
        self._contended: set[str] = set()
        self._refilling: set[str] = set()  # budgets that wait for the replacement of a pod that was evicted
        self._lagging: set[str] = set()  # budgets whose status may still count a pod that was withdrawn first
        self._evicted = {uid for uid, pod_drain in drain_state.pod_drains.items() if pod_drain.outcome}
        self._going = {uid for uid, pod_drain in drain_state.pod_drains.items() if pod_drain.is_leaving}
        for workload_drain in drain_state.workload_drains.values():
            counts = self._counts[workload_drain] = ready_counts_of(cluster, workload_drain, now)
            for pod_drain in workload_drain.pod_drains:
                budgets = {budget.key for budget in pod_drain.move.budgets}
                is_first, pod = pod_drain.move.is_withdrawn_first, cluster.pods.get(pod_drain.move.pod.uid)
                is_out = is_first and pod is not None and pod.is_withdrawn
                if pod_drain.sent == REMOVE or (is_first and WITHDRAW in (pod_drain.sent, pod_drain.in_doubt)):
                    self._contended |= budgets
                if is_out:
                    self._lagging |= budgets
                if (pod_drain.outcome or is_out) and self._is_refilling(counts):
                    self._refilling |= budgets
        self._stage = CRITICAL
        under_way = False
        for workload_drain in self._counts:
            for pod_drain in workload_drain.pod_drains:
                if not self._is_clear(workload_drain, pod_drain):
                    self._stage = min(self._stage, pod_drain.stage)
                if (pod_drain.started or pod_drain.withdrawn_at) and not pod_drain.gone_at:
                    under_way = True
        self._is_still = not under_way and not any(map(self._is_refilling, self._counts.values()))
        self._quota_gate = QuotaGate(cluster, self._counts, now)
        self._step = DrainStep()

    def step(self) -> DrainStep:
        for workload_drain, counts in self._counts.items():
            waits = len(self._step.waits) + len(self._step.requests)
            for pod_drain in workload_drain.pod_drains:
                counts = self._advance(workload_drain, pod_drain, counts)
            idle = waits == len(self._step.waits) + len(self._step.requests)
            if counts.total < counts.desired and (idle or counts.starting):
                text = f"{counts.total} of {counts.desired} pods are Ready; {why_short(self._cluster, counts)}"
                self._step.waits.append(Wait("workload_not_recovered", workload_drain, None, text))
                if stuck_pending := stuck_pending_pod(workload_drain, counts):
                    self._step.stuck_pending.append((workload_drain, stuck_pending))
        self._await_volumes()
        return self._step

    @staticmethod
    def _is_refilling(counts: ReadyCounts) -> bool:
        return counts.serving < counts.desired and not any(pod.unschedulable for pod in counts.starting)

    def _is_offline(self, pod: Pod) -> bool:
        node = self._cluster.nodes.get(pod.node)
        return node is None or not node.ready

    def _is_clear(self, workload_drain: WorkloadDrain, pod_drain: PodDrain) -> bool:
        """Says whether the pod lets later stages start. A refused pod holds up no other, as it may wait for them."""
        pod, counts = self._cluster.pods.get(pod_drain.move.pod.uid), self._counts[workload_drain]
        if pod_drain.move.method == STAY or (pod_drain.stage == HANDOVERS and workload_drain.replacement_ready):
            return True
        if pod is None or pod.deletion_due:
            if pod_drain.stage <= WEBHOOKS:
                return not self._is_refilling(counts)
            return pod is None or self._is_offline(pod) or self._now > epoch(pod.deletion_due) + _OVERDUE
        refusals = [other.refusal for other in workload_drain.pod_drains if other.refusal and not other.outcome]
        refused = any(refusal.cause in (BUDGET, WEBHOOK) for refusal in refusals)
        if refused and not any(budget.key in self._refilling for budget in pod_drain.move.budgets):
            return True
        return pod_drain.stage > HANDOVERS and any(new.unschedulable for new in counts.starting)

    def _wait(self, code: str, workload_drain: WorkloadDrain, pod: Pod, text: str) -> None:
        self._step.waits.append(Wait(code, workload_drain, pod, text))

    def _advance(self, workload_drain: WorkloadDrain, pod_drain: PodDrain, counts: ReadyCounts) -> ReadyCounts:
        """Returns the workload's Ready counts once this pod's request, if any, takes effect."""
        pod = self._cluster.pods.get(pod_drain.move.pod.uid)
        if pod is None or pod_drain.move.method == STAY:
            return counts
        if pod.deletion_due or pod_drain.outcome or pod_drain.move.method == AWAIT:
            if not self._is_offline(pod):
                self._await_end(workload_drain, pod)
        elif pod_drain.sent:
            self._wait("", workload_drain, pod, "the API server's answer")
        elif pod_drain.in_doubt in (REMOVE, WITHDRAW):
            self._remove(workload_drain, pod_drain, pod, pod_drain.in_doubt)
        elif pod.is_withdrawn:
            self._end_withdrawal(workload_drain, pod_drain, pod, counts)
        elif pod.released:
            return self._end_handover(workload_drain, pod_drain, pod, counts)
        elif pod_drain.stage > self._stage:
            self._wait("", workload_drain, pod, "the pods that go before it")
        elif pod_drain.move.method == HAND_OVER and not (pod_drain.move.is_optional and workload_drain.patch_refusal):
            return self._begin_handover(workload_drain, pod_drain, pod, counts)
        else:
            return self._evict(workload_drain, pod_drain, pod, counts)
        return counts

    def _await_end(self, workload_drain: WorkloadDrain, pod: Pod) -> None:
        left = epoch(pod.deletion_due) - self._now if pod.deletion_due else 0
        is_within_grace = False
        if pod.finalizers and (pod.finished or left < 0):
            text = f"it is held in Terminating by the finalizer {', '.join(pod.finalizers)}"
        elif left < -2:
            text = f"it is Terminating past its grace period, and the kubelet on {pod.node} has not confirmed its end"
        else:
            is_within_grace = bool(pod.deletion_due)
            until = f", which ends at {pod.deletion_due}" if pod.deletion_due else ""
            text = f"it is still stopping, within its grace period{until}"
        self._step.waits.append(Wait("pod_terminating", workload_drain, pod, text, is_within_grace))

    def _begin_handover(
        self, workload_drain: WorkloadDrain, pod_drain: PodDrain, pod: Pod, counts: ReadyCounts
    ) -> ReadyCounts:
        # A release whose reply was lost is sent again whatever has happened since, or its outcome would stay unknown.
        if not pod_drain.in_doubt and self._holds_handover_back(workload_drain, pod_drain, pod, counts):
            return counts
        if self._is_due(workload_drain, pod_drain, pod):
            self._step.requests.append(Request(RELEASE, pod_drain))
            if pod.uid not in counts.in_handover:
                self._quota_gate.expect(pod_drain.move)
                return counts._replace(serving=counts.serving - 1, in_handover=[*counts.in_handover, pod.uid])
        return counts

    def _holds_handover_back(
        self, workload_drain: WorkloadDrain, pod_drain: PodDrain, pod: Pod, counts: ReadyCounts
    ) -> bool:
        workload = counts.workload
        under_way = sum(
            self._is_in_handover(other, counts) for other in workload_drain.pod_drains if other is not pod_drain
        )
        changed = workload.template_digest != pod_drain.move.workload.template_digest or counts.desired == 0
        if workload.rolling_out or changed or not pod.ready or self._is_offline(pod):
            self._step.stuck = True
            text = f"its {workload.kind} or the pod has changed, and is to settle first"
            self._wait("drain_timeout", workload_drain, pod, text)
        elif under_way >= workload.max_surge or counts.total < counts.desired:
            self._wait("", workload_drain, pod, "its turn within maxSurge")
        elif refusal := self._quota_gate.refusal(pod_drain.move):
            self._wait("handover_failed", workload_drain, pod, f"its replacement cannot be created yet: {refusal}")
            self._step.stuck |= self._is_still
        else:
            return False
        return True

    def _is_in_handover(self, pod_drain: PodDrain, counts: ReadyCounts) -> bool:
        """Says whether the pod is in hand-over, which lasts until the server agrees to its eviction: it may refuse."""
        pod = self._cluster.pods.get(pod_drain.move.pod.uid)
        if pod is None or pod.deletion_due or pod_drain.outcome or pod.is_withdrawn:
            return False
        return pod.released is not None or pod.uid in counts.in_handover

    def _end_handover(
        self, workload_drain: WorkloadDrain, pod_drain: PodDrain, pod: Pod, counts: ReadyCounts
    ) -> ReadyCounts:
        if pod.released is None:
            raise AssertionError("pod.released is not set")
        workload = counts.workload
        # A released pod would outlive a rollout or a scale to zero, so either ends the hand-over now.
        changed = pod.released.is_outdated(workload.generation, workload.template_digest) and not workload.deleting
        changed = changed and workload.uid in self._cluster.workloads
        spare = counts.can_spare(pod.uid)
        if changed and (not spare or pod_drain.refusal or workload.replicas == 0):
            if pod_drain.in_doubt != ADOPT or self._is_due(workload_drain, pod_drain, pod):
                self._step.requests.append(Request(ADOPT, pod_drain))
        elif spare:
            self._step.replacement_ready.append(workload_drain)
            action = WITHDRAW if pod_drain.move.withdrawn_labels and not workload_drain.patch_refusal else REMOVE
            if self._remove(workload_drain, pod_drain, pod, action):
                return counts._replace(in_handover=[uid for uid in counts.in_handover if uid != pod.uid])
        else:
            text = f"its replacement is not serving yet; {why_short(self._cluster, counts)}"
            self._wait("handover_failed", workload_drain, pod, text)
        return counts

    def _end_withdrawal(
        self, workload_drain: WorkloadDrain, pod_drain: PodDrain, pod: Pod, counts: ReadyCounts
    ) -> None:
        to_keep = min(counts.desired, pod.released.ready) if pod.released else counts.desired
        if counts.total < to_keep and pod.ready:  # another pod has failed since
            if self._is_due(workload_drain, pod_drain, pod):
                self._step.requests.append(Request(PUT_BACK, pod_drain))
        elif pod_drain.withdrawn_at and self._now >= pod_drain.withdrawn_at + self._policy.traffic_delay:
            self._remove(workload_drain, pod_drain, pod)
        else:
            self._wait("", workload_drain, pod, "the proxies to stop sending to it")

    def _evict(self, workload_drain: WorkloadDrain, pod_drain: PodDrain, pod: Pod, counts: ReadyCounts) -> ReadyCounts:
        move = pod_drain.move
        serves = pod.ready and move.serves
        if move.awaited_for and not pod.finished:
            is_in_time = self._elapsed < self._policy.job_timeout
            self._step.waits.append(
                Wait("job_interrupted", workload_drain, pod, "it runs once, and has yet to finish", is_in_time)
            )
        elif pod.runs_once and not pod.finished and self._elapsed < self._policy.wait_for_jobs:
            self._step.waits.append(Wait("drain_timeout", workload_drain, pod, "its Job is given time to finish", True))
        elif serves and counts.total - 1 < self._floor(workload_drain, pod_drain, counts):
            self._step.stuck |= not counts.starting and not any(other.outcome for other in workload_drain.pod_drains)
            code = "" if counts.total < counts.desired else "drain_timeout"
            self._wait(code, workload_drain, pod, "another of its workload's pods to be Ready")
        elif serves and (port := self._port_to_keep(pod_drain, pod)):
            self._step.stuck |= self._is_still
            self._wait("drain_timeout" if self._is_still else "", workload_drain, pod, f"another endpoint of {port}")
        elif self._begin_eviction(workload_drain, pod_drain, pod, counts) and serves:
            return counts._replace(serving=counts.serving - 1, desired=counts.desired - move.unschedulable)
        return counts

    def _port_to_keep(self, pod_drain: PodDrain, pod: Pod) -> ServicePort | None:
        """Returns a port of a Service that would be left with no Ready endpoint, and was not foreseen to."""
        cluster = self._cluster
        for port in ports_of(cluster, pod):
            if is_endpoint(cluster, pod, port) and port not in pod_drain.move.ports_down:
                others = (other.uid for other in endpoints_of(cluster, port) if other is not pod)
                if all(uid in self._going for uid in others):
                    return port
        return None

    def _begin_eviction(
        self, workload_drain: WorkloadDrain, pod_drain: PodDrain, pod: Pod, counts: ReadyCounts
    ) -> bool:
        """Withdraws the pod where that was forecast and still works, and otherwise evicts it at once."""
        move = pod_drain.move
        if move.is_withdrawn_first and pod.ready and not workload_drain.patch_refusal and not self._is_offline(pod):
            if not self._quota_gate.refusal(move):
                is_sent = self._remove(workload_drain, pod_drain, pod, WITHDRAW)
                self._quota_gate.expect(move, int(is_sent))
                return is_sent
            is_leaving = any(other.withdrawn_at and not other.gone_at for other in workload_drain.pod_drains)
            if is_leaving or self._is_refilling(counts):
                self._wait("", workload_drain, pod, "the quota that another of its workload's pods will free")
                return False
        return self._remove(workload_drain, pod_drain, pod)

    def _floor(self, workload_drain: WorkloadDrain, pod_drain: PodDrain, counts: ReadyCounts) -> int:
        """Returns how many Ready pods must be left once this one goes."""
        move, workload = pod_drain.move, counts.workload
        by_budget = bool(move.budgets) and not self._bypasses(pod_drain) and not workload.ordered
        paced = 0 if by_budget else counts.desired - (1 if workload.ordered else workload.pace(counts.desired))
        if self._is_still:
            # Nothing else is moving, so Pending replacements need this pod's room. Do not wait for them.
            gone = [other.move for other in workload_drain.pod_drains if other.gone_at]
            paced -= sum(1 for other in gone if other.deferred and other.target)
        return max(paced, 0 if move.outage or counts.desired == 0 else 1)

    def _bypasses(self, pod_drain: PodDrain) -> bool:
        move, policy = pod_drain.move, self._policy
        names = (move.workload.name, *(budget.name for budget in move.budgets))
        if len(move.budgets) > 1:
            return bool(policy.allowing("budget_overlap", move.pod, *names))
        if move.method == DELETE or policy.on(move.pod.node).disable_eviction:
            return True
        # The gentlest way past an allowed budget that its operator holds is to give the operator a while.
        waited = self._elapsed > min(_OPERATOR_WAIT, (policy.timeout or 0) / 2)
        return bool(
            move.opened_by and waited and pod_drain.refusal and policy.allowing("budget_blocks", move.pod, *names)
        )

    def _remove(self, workload_drain: WorkloadDrain, pod_drain: PodDrain, pod: Pod, action: str = REMOVE) -> bool:
        bypass = self._bypasses(pod_drain)
        budgets = [] if bypass or ignores_budgets(pod) else self._cluster.budgets_of(pod)
        keys = {budget.key for budget in budgets}
        version = "/".join(budget.version for budget in budgets)
        is_open = all(budget.reported_allowed > 0 for budget in budgets)
        awaits_refill = not is_open and pod.ready and bool(keys & self._refilling)
        is_spent = pod.ready and any(map(self._is_spent, budgets))
        if not pod_drain.in_doubt and (keys & self._contended or awaits_refill or is_spent):
            self._wait("", workload_drain, pod, f"PDB {budgets[0].name} to allow another eviction")
            return False
        was_closed = pod_drain.refusal is not None and pod_drain.refusal.cause in (BUDGET, STALE)
        reopened = was_closed and is_open and version != pod_drain.refused_on
        if not reopened and not self._is_due(workload_drain, pod_drain, pod):
            return False
        if action == REMOVE or not pod.released:
            self._contended |= keys
        self._step.requests.append(Request(action, pod_drain, bypass, version))
        self._going.add(pod.uid)
        return True

    def _is_spent(self, budget: Budget) -> bool:
        """Counts the budget here while its status lags, because the dry run before a withdrawal charges nothing."""
        if budget.key not in self._lagging:
            return False
        pods = self._cluster.index.select(budget.namespace, budget.selector)
        healthy = sum(pod.healthy and pod.uid not in self._evicted for pod in pods)
        return budget_status_of(self._cluster, budget).allowed(healthy) == 0

    def _is_due(self, workload_drain: WorkloadDrain, pod_drain: PodDrain, pod: Pod) -> bool:
        """Says whether a request that was refused may be sent again. If not, notes a wait on what refused it."""
        refusal = pod_drain.refusal
        if refusal is None or self._elapsed >= pod_drain.retry_at:
            return True
        refilling = any(budget.key in self._refilling for budget in pod_drain.move.budgets)
        self._step.stuck |= refusal.cause == BUDGET and not (pod_drain.move.opened_by or pod.released or refilling)
        code = "budget_blocks" if refusal.cause == BUDGET else "drain_timeout"
        self._wait(code, workload_drain, pod, refusal.message)
        return False

    def _await_volumes(self) -> None:
        """Notes a wait for each volume that is still attached to the node that its pod has left.

        A disk that is still attached when the node goes down keeps its new pod waiting for minutes.
        """
        cluster = self._cluster
        left: dict[tuple[str, str], tuple[WorkloadDrain, Pod]] = {}  # by node and volume
        for workload_drain in self._counts:
            for pod_drain in workload_drain.pod_drains:
                pod = pod_drain.move.pod
                if pod_drain.gone_at and not self._is_offline(pod):
                    left.update({(pod.node, volume): (workload_drain, pod) for volume in pod_drain.volumes})
        if not left:
            return
        for attachment in cluster.attachments.values():
            place = (attachment.node, attachment.volume)
            if place in left and not _is_in_use(cluster, *place):
                text = f"its volume {attachment.volume} is still attached to {attachment.node}"
                self._wait("volume_attached", *left[place], text)


def _is_in_use(cluster: Cluster, node: str, volume: str) -> bool:
    claims = (cluster.claims.get(key) for pod in cluster.pods_on(node) for key in pod.claims)
    return any(claim and claim.volume == volume for claim in claims)
