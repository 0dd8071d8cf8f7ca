# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Carries out a forecast: listens, decides, sends, until the nodes are empty or time is up."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .._forecast.forecast import forecast
from .._forecast.handover import release_label
from .._forecast.move import HAND_OVER, STAY, Move, is_drained
from .._kube.api import Api
from .._kube.watch import Watcher, WatchSpec
from .._model.annotations import Released, ReleasedByLabel
from .._model.cluster import Cluster
from .._model.codes import POD_CODES
from .._model.controller import AnsibleController
from .._model.endpoints import endpoints_of
from .._model.errors import UserError
from .._model.finding import Finding, blockers
from .._model.pod import Pod
from .._model.policy import Policy
from .._model.raw import Json
from . import pod_requests, scopes
from .diagnosis import Diagnosis
from .failure import DrainError, refusal_finding, refused_handover, timeout_findings
from .pod_requests import FATAL, NO_ANSWER, WEBHOOK, Refusal, classify
from .progress import Progress
from .ready_counts import is_routed
from .state import ADOPT, PUT_BACK, RELEASE, REMOVE, WITHDRAW, DrainState, PodDrain, WorkloadDrain
from .steps import Decision, DrainStep, Request

_TICK = 0.2
_LEAST_TICK = 0.005  # lets a burst of events arrive as one
_OVERTIME_POLL = 5  # seconds
_SENDERS = 8
_FORECAST_EVERY = 2.0


def _mark_of(cluster: Cluster, move: Move, ready: int) -> Released:
    owner, label = move.workload, release_label(cluster, move)
    facts = (move.pod.labels[label], owner.name, owner.uid, owner.generation, ready, owner.template_digest)
    if (owner.kind, label) == (Released.kind, Released.label):
        return Released(*facts)
    return ReleasedByLabel(*facts, kind=owner.kind, label=label)


class Drain:
    def __init__(
        self,
        api: Api,
        cluster: Cluster,
        versions: Mapping[str, str],
        nodes: list[str],
        drain_state: DrainState,
        policy: Policy,
        controller: AnsibleController,
    ) -> None:
        self._api, self._cluster, self._versions, self._nodes = api, cluster, versions, nodes
        self._drain_state, self._policy, self._controller = drain_state, policy, controller
        self._after_forecast: Callable[[], None] = lambda: None
        self._watcher = Watcher(api, cluster)
        self._diagnosis = Diagnosis(api, cluster)
        self._started, self._started_at = time.monotonic(), api.now()
        self._next_forecast_at = 0.0
        self._followed: set[WorkloadDrain] = set()
        self._services: set[str] = set()
        self._wide = False
        self._cordoned: set[str] = set()
        self._seen: set[str] = set(drain_state.pod_drains)
        self._unforeseen: list[Finding] = []

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def _now(self) -> float:
        """The API's own estimate of the server's time can jump by a second, which would cut a delay short."""
        return self._started_at + self._elapsed

    def run(
        self,
        deadline: float,
        after_forecast: Callable[[], None],
        once_all_stop: Callable[[], None],
        in_overtime: Callable[[], None],
    ) -> None:
        """Raises DrainError or CancelledError. By then no request is still on its way.

        `in_overtime` is called now and then once the drain has outlasted its first deadline, and may raise too.
        """
        self._after_forecast, next_call = after_forecast, deadline
        progress = Progress(self._controller, self._nodes, self._drain_state)
        senders = ThreadPoolExecutor(_SENDERS)
        try:
            self._follow(first=True)
            while True:
                self._controller.check()
                began = time.monotonic()
                step = self._decide()
                if step.all_pods_stop and not self._watcher.problem:
                    once_all_stop()
                    if step.done:
                        return
                if began > deadline and (not step.requests or began > deadline + 2):
                    raise self._timeout(step)
                if hopeless := self._diagnosis.leader_findings(step.waits):
                    raise DrainError("a hand-over cannot finish", hopeless)
                if not self._watcher.problem:  # with a watch down, a sibling may have failed unseen
                    self._dispatch(step, senders)
                progress.update(step, self._watcher.problem)
                time.sleep(max(_LEAST_TICK, min(time.monotonic() - began, _TICK)))
                self._watcher.apply_events(_TICK)
                if self._policy.gives_time and any(wait.only_needs_time for wait in step.waits):
                    deadline += time.monotonic() - began
                    if began > next_call:
                        next_call = began + _OVERTIME_POLL
                        in_overtime()
        finally:
            self._watcher.close()
            senders.shutdown(cancel_futures=True)

    def _timeout(self, step: DrainStep) -> DrainError:
        problem = self._watcher.problem
        waits = step.waits if problem else self._diagnosis.explained(step.waits)
        findings = timeout_findings(self._cluster, waits, self._policy, self._nodes, problem)
        return DrainError("the timeout ran out", [*findings, *self._unforeseen])

    def _dispatch(self, step: DrainStep, senders: ThreadPoolExecutor) -> None:
        for request in step.requests:
            request.pod_drain.sent = request.action
            senders.submit(self._send, request, self._prepare(request))
        for workload_drain, pod in step.stuck_pending:
            workload_drain.discarded.add(pod.uid)
            senders.submit(pod_requests.discard, self._api, pod)

    def _follow(self, *, first: bool = False) -> None:
        cluster, workload_drains = self._cluster, self._drain_state.workload_drains.values()
        new = [workload_drain for workload_drain in workload_drains if workload_drain not in self._followed]
        wanted = scopes.pod_scopes(cluster, self._nodes, new)
        if first:
            self._wide = scopes.is_wide(self._nodes, wanted)
            wanted = [WatchSpec("Pod")] if self._wide else wanted + scopes.node_scopes(cluster, self._nodes)
            wanted += [WatchSpec(kind) for kind in scopes.whole_kinds(cluster, workload_drains)]
        elif self._wide:
            wanted = []
        services = {
            service for workload_drain in workload_drains for service in workload_drain.services
        } - self._services
        for scope in (*wanted, *scopes.endpoint_scopes(cluster, services)):
            self._watcher.follow(scope, self._versions[scope.kind] if first else "")
        self._followed.update(new)
        self._services |= services

    def _decide(self) -> DrainStep:
        now = self._now
        self._check_cordons()
        for uid, pod_drain in self._drain_state.pod_drains.items():
            if not pod_drain.gone_at:
                self._observe(pod_drain, uid, now)
        for workload_drain in self._drain_state.workload_drains.values():
            if workload_drain.ready:
                members = self._cluster.members(workload_drain.workload)
                workload_drain.downtime.note(any(pod.healthy for pod in members), now)
            if workload_drain.services:
                self._note_routed(workload_drain, now)
        for port, (_, downtime) in self._drain_state.ports_down.items():
            downtime.note(any(endpoints_of(self._cluster, port)), now)
        arrived = {p.uid for name in self._nodes for p in self._cluster.pods_on(name) if is_drained(p, self._policy)}
        if arrived - self._seen:
            self._seen |= arrived
            self._forecast_again()
        step = Decision(self._cluster, self._drain_state, self._policy, now, self._elapsed).step()
        for workload_drain in step.replacement_ready:
            workload_drain.replacement_ready = True
        if step.stuck and self._elapsed >= self._next_forecast_at:
            self._forecast_again()
        return step

    def _note_routed(self, workload_drain: WorkloadDrain, now: float) -> None:
        for pod in self._cluster.members(workload_drain.workload):
            if is_routed(self._cluster, workload_drain, pod):
                workload_drain.routed_at.setdefault(pod.uid, now)

    def _check_cordons(self) -> None:
        """Raises if someone has lifted a cordon, as the pods that were moved would come straight back."""
        for name in self._cluster.nodes.keys() & self._nodes:
            if self._cluster.nodes[name].unschedulable:
                self._cordoned.add(name)
            elif name in self._cordoned:
                raise UserError(f"Someone lifted the cordon of {name} during the drain.")

    def _observe(self, pod_drain: PodDrain, uid: str, now: float) -> None:
        pod = self._cluster.pods.get(uid)
        if pod is None:
            pod_drain.gone_at = now
        if (pod is None or pod.deletion_due) and pod_drain.in_doubt == REMOVE:
            self._removed(pod_drain, bypass=False)
        if pod and pod_drain.in_doubt == (RELEASE if pod.released else ADOPT):
            pod_drain.in_doubt, pod_drain.refusal = "", None
        if pod and pod_drain.in_doubt == WITHDRAW and pod.is_withdrawn:
            pod_drain.in_doubt, pod_drain.refusal = "", None
        if pod and pod.released:
            if not pod_drain.move.is_withdrawn_first:
                pod_drain.released_at = pod_drain.released_at or now
            services = self._drain_state.workload_drains[pod_drain.move.workload.uid].services
            is_out = pod.is_withdrawn and not any(uid in self._cluster.endpoints.get(key, ()) for key in services)
            pod_drain.withdrawn_at = (pod_drain.withdrawn_at or now) if is_out else 0

    def _forecast_again(self) -> None:
        """Forecasts again, for pods that are new on the node or cannot go the way that was planned."""
        began = self._elapsed
        result = forecast(self._cluster, [name for name in self._nodes if name in self._cluster.nodes], self._policy)
        self._unforeseen = blockers(result.findings)
        new = {move.pod.key for move in result.moves if move.pod.uid not in self._drain_state.pod_drains}
        refused = {finding.workload for finding in self._unforeseen}
        self._drain_state.take([self._as_permitted(move, refused) for move in result.moves])
        moves = [pod_drain.move for pod_drain in self._drain_state.pod_drains.values()]
        staying = {move.pod.key for move in moves if move.method == STAY}
        destructive = [
            f for f in self._unforeseen if f.code in POD_CODES and f"{f.namespace}/{f.name}" in new - staying
        ]
        if destructive:
            raise DrainError("a pod that must not be evicted has arrived", destructive)
        self._after_forecast()
        self._next_forecast_at = self._elapsed + max(_FORECAST_EVERY, 10 * (self._elapsed - began))
        self._follow()

    def _as_permitted(self, move: Move, refused: set[str]) -> Move:
        """Returns the move, or its earlier or unplanned form if it is refused or brings an unannounced outage.

        A forecast goes on past a blocker as if allowed to, but the drain must not.
        """
        known = self._drain_state.pod_drains.get(move.pod.uid)
        unannounced = move.outage and (move.workload.rolling_out or (known and known.move.method == HAND_OVER))
        if move.workload.key in refused or unannounced:
            return known.move if known else move.fresh()
        return move

    def _prepare(self, request: Request) -> Callable[[], Json | None]:
        """Reads the cluster now, on its own thread, so that the sender need not."""
        pod_drain, api = request.pod_drain, self._api
        pod = self._cluster.pods[pod_drain.move.pod.uid]
        if request.action == REMOVE:
            pod_drain.had_finished = pod.finished
            grace = self._policy.on(pod.node).grace_period
            return partial(
                pod_requests.remove, api, pod, grace, bypass=request.bypass, look_first=pod_drain.attempts > 0
            )
        if request.action == WITHDRAW:
            # With no replacement to wait for, the pod is needed again only if its workload has no Ready pod left.
            return self._withdrawal(request, pod, pod.released or _mark_of(self._cluster, pod_drain.move, ready=1))
        if pod.released:
            return partial(
                pod_requests.put_back if request.action == PUT_BACK else pod_requests.adopt, api, pod, pod.released
            )
        workload_drain = self._drain_state.workload_drains[pod_drain.move.workload.uid]
        return partial(pod_requests.release, api, pod, _mark_of(self._cluster, pod_drain.move, workload_drain.ready))

    def _withdrawal(self, request: Request, pod: Pod, mark: Released) -> Callable[[], Json]:
        keys, delay = request.pod_drain.move.withdrawn_labels, self._policy.traffic_delay
        mark = pod_requests.withdrawn_mark(self._api, pod, mark, keys, delay)
        sibling = pod_requests.sibling_under_budget(self._cluster, pod)
        asks_first = (bool(self._cluster.budgets_of(pod)) or not pod.released) and not request.bypass
        return partial(pod_requests.withdraw, self._api, pod, mark, asks_first=asks_first, sibling=sibling)

    def _send(self, request: Request, call: Callable[[], Json | None]) -> None:
        try:
            self._watcher.post(partial(self._succeeded, request, call()))
        except UserError as error:
            self._watcher.post(partial(self._refused, request, classify(error)))
        except Exception as error:
            self._watcher.post(partial(self._refused, request, Refusal(FATAL, repr(error), 0)))

    def _succeeded(self, request: Request, reply: Json | None) -> None:
        pod_drain = request.pod_drain
        pod_drain.sent, pod_drain.in_doubt, pod_drain.refusal = "", "", None
        if request.action == REMOVE:
            self._removed(pod_drain, bypass=request.bypass)
        elif reply and pod_drain.move.pod.uid in self._cluster.pods:
            self._cluster.put("Pod", reply)
        if request.action == ADOPT:
            pod_drain.released_at = 0

    def _removed(self, pod_drain: PodDrain, *, bypass: bool) -> None:
        pod_drain.outcome = "handed_over" if pod_drain.released_at else "deleted" if bypass else "evicted"
        pod_drain.in_doubt, pod_drain.refusal, pod_drain.removed_at = "", None, self._now

    def _refused(self, request: Request, refusal: Refusal) -> None:
        pod_drain = request.pod_drain
        is_in_doubt = refusal.cause == NO_ANSWER and request.action != PUT_BACK  # the pod shows that one
        pod_drain.sent, pod_drain.in_doubt = "", request.action if is_in_doubt else ""
        is_optional = request.action == WITHDRAW or (request.action == RELEASE and pod_drain.move.is_optional)
        if is_optional and refusal.cause in (WEBHOOK, FATAL):
            self._drain_state.workload_drains[pod_drain.move.workload.uid].patch_refusal = refusal.message
            return
        pod_drain.refusal, pod_drain.refused_on = refusal, request.budget_version
        pod_drain.retry_at, pod_drain.attempts = self._elapsed + refusal.retry_in, pod_drain.attempts + 1
        if request.action == RELEASE and refusal.is_denial:
            raise DrainError("a hand-over was refused", [refused_handover(pod_drain, refusal)])
        if refusal.cause == FATAL:
            raise DrainError("the API server refused", [refusal_finding(pod_drain, refusal)])
