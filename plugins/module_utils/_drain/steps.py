"""One decision of a drain: given the cluster as it is now, what to send and what is being waited for. No I/O."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .._admission.budgets import ignores_budgets
from .._forecast.move import AWAIT, DELETE, HAND_OVER, STAY
from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.policy import Policy
from .._model.raw import epoch
from .journey import ADOPT, CRITICAL, HANDOVERS, RELEASE, REMOVE, WEBHOOKS, Convoy, Itinerary, Journey
from .pod_requests import BUDGET, STALE, WEBHOOK
from .quota_gate import QuotaGate
from .strength import Strength, parked_pod, strength_of, why_short

_OVERDUE = 15  # seconds past its grace period after which a pod no longer holds up the next stage
_OPERATOR_PATIENCE = 60


class Request(NamedTuple):
    action: str
    journey: Journey
    bypass: bool = False  # delete, and not evict
    budget_version: str = ""


class Wait(NamedTuple):
    code: str  # the finding that it becomes if time runs out. Empty if it only waits its turn
    convoy: Convoy
    pod: Pod | None
    text: str


@dataclass
class Step:
    requests: list[Request] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    proven: list[Convoy] = field(default_factory=list)
    parked: list[tuple[Convoy, Pod]] = field(default_factory=list)  # Pending pods to evict, for fresh ones
    stuck: bool = False  # some pod cannot go the way that was forecast

    @property
    def done(self) -> bool:
        return not self.requests and not self.waits


class Decision:
    def __init__(self, cluster: Cluster, itinerary: Itinerary, policy: Policy, now: float, elapsed: float) -> None:
        self._cluster, self._policy, self._now, self._elapsed = cluster, policy, now, elapsed
        self._strengths = {convoy: strength_of(cluster, convoy, now) for convoy in itinerary.convoys.values()}
        journeys = [(convoy, journey) for convoy in self._strengths for journey in convoy.journeys]
        # Evictions under one budget conflict in the server, which then sleeps: send one at a time.
        self._contended = {b.key for _, journey in journeys if journey.sent == REMOVE for b in journey.move.budgets}
        self._refilling = {
            budget.key
            for convoy, journey in journeys
            if journey.how and self._is_refilling(self._strengths[convoy])
            for budget in journey.move.budgets
        }
        self._stage = min((j.stage for convoy, j in journeys if not self._is_clear(convoy, j)), default=CRITICAL)
        under_way = any(journey.has_set_out and not journey.gone_at for _, journey in journeys)
        self._is_still = not under_way and not any(map(self._is_refilling, self._strengths.values()))
        self._quota_gate = QuotaGate(cluster, self._strengths)
        self._step = Step()

    def step(self) -> Step:
        for convoy, strength in self._strengths.items():
            waits = len(self._step.waits) + len(self._step.requests)
            for journey in convoy.journeys:
                strength = self._advance(convoy, journey, strength)
            idle = waits == len(self._step.waits) + len(self._step.requests)
            if strength.total < strength.goal and (idle or strength.starting):
                text = f"{strength.total} of {strength.goal} pods are Ready; {why_short(self._cluster, strength)}"
                self._step.waits.append(Wait("workload_not_recovered", convoy, None, text))
                if parked := parked_pod(convoy, strength):
                    self._step.parked.append((convoy, parked))
        self._await_volumes()
        return self._step

    @staticmethod
    def _is_refilling(strength: Strength) -> bool:
        return strength.serving < strength.goal and not any(pod.unschedulable for pod in strength.starting)

    def _is_offline(self, pod: Pod) -> bool:
        node = self._cluster.nodes.get(pod.node)
        return node is None or not node.ready

    def _is_clear(self, convoy: Convoy, journey: Journey) -> bool:
        """Whether later stages may start. A pod that is refused holds up no other: it may be waiting for them."""
        pod, strength = self._cluster.pods.get(journey.move.pod.uid), self._strengths[convoy]
        if journey.move.method == STAY or (journey.stage == HANDOVERS and convoy.proven):
            return True
        if pod is None or pod.deletion_due:
            if journey.stage <= WEBHOOKS:
                return not self._is_refilling(strength)
            return pod is None or self._is_offline(pod) or self._now > epoch(pod.deletion_due) + _OVERDUE
        refused = any(j.refusal and j.refusal.cause in (BUDGET, WEBHOOK) and not j.how for j in convoy.journeys)
        if refused and not any(budget.key in self._refilling for budget in journey.move.budgets):
            return True
        return journey.stage > HANDOVERS and any(new.unschedulable for new in strength.starting)

    def _wait(self, code: str, convoy: Convoy, pod: Pod, text: str) -> None:
        self._step.waits.append(Wait(code, convoy, pod, text))

    def _advance(self, convoy: Convoy, journey: Journey, strength: Strength) -> Strength:
        """Returns the workload's strength once this pod's request, if any, takes effect."""
        pod = self._cluster.pods.get(journey.move.pod.uid)
        if pod is None or journey.move.method == STAY:
            return strength
        if pod.deletion_due or journey.how or journey.move.method == AWAIT:
            if not self._is_offline(pod):
                self._wait("pod_terminating", convoy, pod, self._why_terminating(pod))
        elif journey.sent:
            self._wait("", convoy, pod, "the API server's answer")
        elif journey.in_doubt == REMOVE:
            self._remove(convoy, journey, pod)
        elif pod.released:
            return self._end_handover(convoy, journey, pod, strength)
        elif journey.stage > self._stage:
            self._wait("", convoy, pod, "the pods that go before it")
        elif journey.move.method == HAND_OVER:
            return self._begin_handover(convoy, journey, pod, strength)
        else:
            return self._evict(convoy, journey, pod, strength)
        return strength

    def _why_terminating(self, pod: Pod) -> str:
        if pod.finalizers and (pod.finished or self._now > epoch(pod.deletion_due) or not pod.ready):
            return f"it is held in Terminating by the finalizer {', '.join(pod.finalizers)}"
        if pod.deletion_due and self._now > epoch(pod.deletion_due) + 2:
            return f"it is Terminating past its grace period, and the kubelet on {pod.node} has not confirmed its end"
        held = f", and has the finalizer {', '.join(pod.finalizers)}" if pod.finalizers else ""
        return f"it is Terminating within its grace period{held}"

    def _begin_handover(self, convoy: Convoy, journey: Journey, pod: Pod, strength: Strength) -> Strength:
        # A release whose reply was lost is sent again whatever has happened since, or its outcome would stay unknown.
        if not journey.in_doubt and self._holds_handover_back(convoy, journey, pod, strength):
            return strength
        if self._is_due(convoy, journey, pod):
            self._step.requests.append(Request(RELEASE, journey))
            if pod.uid not in strength.standing_in:
                self._quota_gate.expect(journey.move)
                return strength._replace(serving=strength.serving - 1, standing_in=[*strength.standing_in, pod.uid])
        return strength

    def _holds_handover_back(self, convoy: Convoy, journey: Journey, pod: Pod, strength: Strength) -> bool:
        workload = strength.workload
        under_way = sum(self._is_in_handover(other, strength) for other in convoy.journeys if other is not journey)
        changed = workload.generation != journey.move.workload.generation or strength.goal == 0
        if workload.rolling_out or changed or not pod.ready or self._is_offline(pod):
            self._step.stuck = True
            self._wait("drain_timeout", convoy, pod, "its Deployment or the pod has changed, and is to settle first")
        elif under_way >= workload.max_surge or strength.total < strength.goal:
            self._wait("", convoy, pod, "its turn within maxSurge")
        elif refusal := self._quota_gate.refusal(journey.move):
            self._wait("handover_failed", convoy, pod, f"its successor cannot be created yet: {refusal}")
            self._step.stuck |= self._is_still
        else:
            return False
        return True

    def _is_in_handover(self, journey: Journey, strength: Strength) -> bool:
        """Until the server has agreed to its eviction, which it may yet refuse."""
        pod = self._cluster.pods.get(journey.move.pod.uid)
        if pod is None or pod.deletion_due or journey.how:
            return False
        return pod.released is not None or pod.uid in strength.standing_in

    def _end_handover(self, convoy: Convoy, journey: Journey, pod: Pod, strength: Strength) -> Strength:
        assert pod.released is not None
        workload = strength.workload
        # A released pod would outlive a rollout or a scale to zero, so either ends the hand-over now.
        changed = workload.generation != pod.released.generation and not workload.deleting
        changed = changed and workload.uid in self._cluster.workloads
        spare = strength.can_spare(pod.uid)
        if changed and (not spare or journey.refusal or workload.replicas == 0):
            if journey.in_doubt != ADOPT or self._is_due(convoy, journey, pod):
                self._step.requests.append(Request(ADOPT, journey))
        elif spare:
            self._step.proven.append(convoy)
            if self._remove(convoy, journey, pod):
                return strength._replace(standing_in=[uid for uid in strength.standing_in if uid != pod.uid])
        else:
            self._wait(
                "handover_failed", convoy, pod, f"its successor is not serving; {why_short(self._cluster, strength)}"
            )
        return strength

    def _evict(self, convoy: Convoy, journey: Journey, pod: Pod, strength: Strength) -> Strength:
        move = journey.move
        counts = pod.ready and move.serves
        if move.workload.kind == "Job" and not pod.finished and self._elapsed < self._policy.wait_for_jobs:
            self._wait("drain_timeout", convoy, pod, "its Job is given time to finish")
        elif counts and strength.total - 1 < self._floor(convoy, journey, strength):
            self._step.stuck |= not strength.starting and not any(other.how for other in convoy.journeys)
            short = strength.total < strength.goal
            self._wait("" if short else "drain_timeout", convoy, pod, "another of its workload's pods to be Ready")
        elif self._remove(convoy, journey, pod) and counts:
            return strength._replace(serving=strength.serving - 1, goal=strength.goal - move.stranded)
        return strength

    def _floor(self, convoy: Convoy, journey: Journey, strength: Strength) -> int:
        """The Ready pods that must be left once this one goes."""
        move, workload = journey.move, strength.workload
        by_budget = bool(move.budgets) and not self._bypasses(journey) and not workload.ordered
        paced = 0 if by_budget else strength.goal - (1 if workload.ordered else workload.pace(strength.goal))
        if self._is_still:
            # Nothing else is moving, so Pending replacements need this pod's room. Do not wait for them.
            paced -= sum(bool(j.gone_at and j.move.deferred and j.move.target) for j in convoy.journeys)
        return max(paced, 0 if move.outage or strength.goal == 0 else 1)

    def _bypasses(self, journey: Journey) -> bool:
        move, policy = journey.move, self._policy
        names = (move.workload.name, *(budget.name for budget in move.budgets))
        if len(move.budgets) > 1:
            return bool(policy.allowing("budget_overlap", move.pod, *names))
        if move.method == DELETE or policy.on(move.pod.node).disable_eviction:
            return True
        # The gentlest way past an allowed budget that its operator holds is to give the operator a while.
        waited = self._elapsed > min(_OPERATOR_PATIENCE, (policy.timeout or 0) / 2)
        return bool(move.holder and waited and journey.refusal and policy.allowing("budget_blocks", move.pod, *names))

    def _remove(self, convoy: Convoy, journey: Journey, pod: Pod) -> bool:
        bypass = self._bypasses(journey)
        budgets = [] if bypass or ignores_budgets(pod) else self._cluster.budgets_of(pod)
        keys = {budget.key for budget in budgets}
        version = "/".join(budget.version for budget in budgets)
        is_open = all(budget.reported_allowed > 0 for budget in budgets)
        awaits_refill = not is_open and pod.ready and bool(keys & self._refilling)
        if not journey.in_doubt and (keys & self._contended or awaits_refill):
            self._wait("", convoy, pod, f"budget {budgets[0].name} to refill")
            return False
        was_closed = journey.refusal is not None and journey.refusal.cause in (BUDGET, STALE)
        reopened = was_closed and is_open and version != journey.refused_on
        if not reopened and not self._is_due(convoy, journey, pod):
            return False
        self._contended |= keys
        self._step.requests.append(Request(REMOVE, journey, bypass, version))
        return True

    def _is_due(self, convoy: Convoy, journey: Journey, pod: Pod) -> bool:
        """Whether a request that was refused may be sent again. If not, says what refused it."""
        refusal = journey.refusal
        if refusal is None or self._elapsed >= journey.retry_at:
            return True
        refilling = any(budget.key in self._refilling for budget in journey.move.budgets)
        self._step.stuck |= refusal.cause == BUDGET and not (journey.move.holder or pod.released or refilling)
        self._wait("budget_blocks" if refusal.cause == BUDGET else "drain_timeout", convoy, pod, refusal.message)
        return False

    def _await_volumes(self) -> None:
        """A disk that is still attached when the node goes down keeps its new pod waiting for minutes."""
        cluster = self._cluster
        left: dict[tuple[str, str], tuple[Convoy, Pod]] = {}  # by node and volume
        for convoy in self._strengths:
            for journey in convoy.journeys:
                pod = journey.move.pod
                if journey.gone_at and not self._is_offline(pod):
                    left.update({(pod.node, volume): (convoy, pod) for volume in journey.volumes})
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
