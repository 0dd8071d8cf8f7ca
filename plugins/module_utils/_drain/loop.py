"""Carries out a forecast: listens, decides, sends, until the nodes are empty or time is up."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .._forecast.forecast import forecast
from .._forecast.move import HAND_OVER, STAY, Move, is_drained
from .._kube.api import Api
from .._kube.watch import Feed, Scope
from .._model.cluster import Cluster
from .._model.controller import Controller
from .._model.errors import UserError
from .._model.finding import Finding, blockers
from .._model.marks import HASH_LABEL, Released
from .._model.policy import Policy
from .._model.raw import Json
from . import pod_requests, scopes
from .failure import DrainError, refusal_finding, timeout_findings
from .journey import ADOPT, RELEASE, REMOVE, Convoy, Itinerary, Journey
from .pod_requests import FATAL, NO_ANSWER, Refusal, classify
from .progress import Progress
from .steps import Decision, Request, Step
from .strength import is_routed

_TICK = 0.2
_LEAST_TICK = 0.005  # lets a burst of events arrive as one
_SENDERS = 8
_RETHINK_EVERY = 2.0
_HARMS = ("unmanaged_pod", "emptydir_data", "webhook_deadlock")


class Drain:
    def __init__(
        self,
        api: Api,
        cluster: Cluster,
        versions: Mapping[str, str],
        nodes: list[str],
        itinerary: Itinerary,
        policy: Policy,
        controller: Controller,
    ) -> None:
        self._api, self._cluster, self._versions, self._nodes = api, cluster, versions, nodes
        self._itinerary, self._policy, self._controller = itinerary, policy, controller
        self._after_forecast: Callable[[], None] = lambda: None
        self._feed = Feed(api, cluster)
        self._started = time.monotonic()
        self._rethink_at = 0.0
        self._followed: set[Convoy] = set()
        self._services: set[str] = set()
        self._wide = False
        self._cordoned: set[str] = set()
        self._seen: set[str] = set(itinerary.journeys)
        self._unforeseen: list[Finding] = []

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def run(self, deadline: float, after_forecast: Callable[[], None]) -> None:
        """Raises DrainError or CancelledError. By then no request is still on its way."""
        self._after_forecast = after_forecast
        progress = Progress(self._controller, self._nodes, self._itinerary)
        senders = ThreadPoolExecutor(_SENDERS)
        try:
            self._follow(first=True)
            while True:
                self._controller.check()
                began = time.monotonic()
                step = self._decide()
                if step.done and not self._feed.trouble:
                    return
                if began > deadline and (not step.requests or began > deadline + 2):
                    waits = timeout_findings(self._cluster, step.waits, self._policy, self._nodes, self._feed.trouble)
                    raise DrainError("the timeout ran out", [*waits, *self._unforeseen])
                if not self._feed.trouble:  # with a watch down, a sibling may have failed unseen
                    self._dispatch(step, senders)
                progress.update(step, self._feed.trouble)
                time.sleep(max(_LEAST_TICK, min(time.monotonic() - began, _TICK)))
                self._feed.pump(_TICK)
        finally:
            self._feed.close()
            senders.shutdown(cancel_futures=True)

    def _dispatch(self, step: Step, senders: ThreadPoolExecutor) -> None:
        for request in step.requests:
            request.journey.sent = request.action
            senders.submit(self._send, request, self._prepare(request))
        for convoy, pod in step.parked:
            convoy.discarded.add(pod.uid)
            senders.submit(pod_requests.discard, self._api, pod)

    def _follow(self, *, first: bool = False) -> None:
        cluster, convoys = self._cluster, self._itinerary.convoys.values()
        new = [convoy for convoy in convoys if convoy not in self._followed]
        wanted = scopes.pod_scopes(cluster, self._nodes, new)
        if first:
            self._wide = scopes.is_wide(self._nodes, wanted)
            wanted = [Scope("Pod")] if self._wide else wanted + scopes.node_scopes(cluster, self._nodes)
            wanted += [Scope(kind) for kind in scopes.whole_kinds(cluster, convoys)]
        elif self._wide:
            wanted = []
        services = {service for convoy in convoys for service in convoy.services} - self._services
        for scope in (*wanted, *scopes.endpoint_scopes(cluster, services)):
            self._feed.follow(scope, self._versions[scope.kind] if first else "")
        self._followed.update(new)
        self._services |= services

    def _decide(self) -> Step:
        now = self._api.now()
        self._check_cordons()
        for uid, journey in self._itinerary.journeys.items():
            if not journey.gone_at:
                self._observe(journey, uid, now)
        for convoy in self._itinerary.convoys.values():
            if convoy.services:
                self._note_routed(convoy, now)
        arrived = {p.uid for name in self._nodes for p in self._cluster.pods_on(name) if is_drained(p, self._policy)}
        if arrived - self._seen:
            self._seen |= arrived
            self._rethink()
        step = Decision(self._cluster, self._itinerary, self._policy, now, self._elapsed).step()
        for convoy in step.proven:
            convoy.proven = True
        if step.stuck and self._elapsed >= self._rethink_at:
            self._rethink()
        return step

    def _note_routed(self, convoy: Convoy, now: float) -> None:
        for pod in self._cluster.members(convoy.workload):
            if is_routed(self._cluster, convoy, pod):
                convoy.routed_at.setdefault(pod.uid, now)

    def _check_cordons(self) -> None:
        """On a node that is open again, the pods that were moved would come straight back."""
        for name in self._cluster.nodes.keys() & self._nodes:
            if self._cluster.nodes[name].unschedulable:
                self._cordoned.add(name)
            elif name in self._cordoned:
                raise UserError(f"Someone lifted the cordon of {name} during the drain.")

    def _observe(self, journey: Journey, uid: str, now: float) -> None:
        pod = self._cluster.pods.get(uid)
        if pod is None:
            journey.gone_at = now
        if (pod is None or pod.deletion_due) and journey.in_doubt == REMOVE:
            self._removed(journey, bypass=False)
        if pod and journey.in_doubt == (RELEASE if pod.released else ADOPT):
            journey.in_doubt, journey.refusal = "", None
        if pod and pod.released:
            journey.released_at = journey.released_at or now

    def _rethink(self) -> None:
        """Forecasts again, for pods that are new on the node or cannot go the way that was planned."""
        began = self._elapsed
        result = forecast(self._cluster, [name for name in self._nodes if name in self._cluster.nodes], self._policy)
        self._unforeseen = blockers(result.findings)
        new = {move.pod.key for move in result.moves if move.pod.uid not in self._itinerary.journeys}
        refused = {finding.workload for finding in self._unforeseen}
        self._itinerary.take([self._as_permitted(move, refused) for move in result.moves])
        staying = {j.move.pod.key for j in self._itinerary.journeys.values() if j.move.method == STAY}
        harms = [f for f in self._unforeseen if f.code in _HARMS and f"{f.namespace}/{f.name}" in new - staying]
        if harms:
            raise DrainError("a pod that must not be evicted has arrived", harms)
        self._after_forecast()
        self._rethink_at = self._elapsed + max(_RETHINK_EVERY, 10 * (self._elapsed - began))
        self._follow()

    def _as_permitted(self, move: Move, refused: set[str]) -> Move:
        """A forecast goes on past a blocker as if allowed to. The drain must not, nor take an outage unannounced."""
        known = self._itinerary.journeys.get(move.pod.uid)
        unannounced = move.outage and (move.workload.rolling_out or (known and known.move.method == HAND_OVER))
        if move.workload.key in refused or unannounced:
            return known.move if known else move.fresh()
        return move

    def _prepare(self, request: Request) -> Callable[[], Json | None]:
        """Reads the cluster now, on its own thread, so that the sender need not."""
        journey, api = request.journey, self._api
        pod = self._cluster.pods[journey.move.pod.uid]
        if request.action == REMOVE:
            grace = self._policy.on(pod.node).grace_period
            return partial(pod_requests.remove, api, pod, grace, bypass=request.bypass, look_first=journey.attempts > 0)
        if pod.released:
            return partial(pod_requests.adopt, api, pod, pod.released)
        convoy = self._itinerary.convoys[journey.move.workload.uid]
        owner = journey.move.workload
        mark = Released(pod.labels[HASH_LABEL], owner.name, owner.uid, owner.generation, convoy.ready)
        return partial(pod_requests.release, api, pod, mark)

    def _send(self, request: Request, call: Callable[[], Json | None]) -> None:
        try:
            self._feed.post(partial(self._succeeded, request, call()))
        except UserError as error:
            self._feed.post(partial(self._refused, request, classify(error)))
        except Exception as error:
            self._feed.post(partial(self._refused, request, Refusal(FATAL, repr(error), 0)))

    def _succeeded(self, request: Request, reply: Json | None) -> None:
        journey = request.journey
        journey.sent, journey.in_doubt, journey.refusal = "", "", None
        if request.action == REMOVE:
            self._removed(journey, bypass=request.bypass)
        elif reply and journey.move.pod.uid in self._cluster.pods:
            self._cluster.put("Pod", reply)
        if request.action == ADOPT:
            journey.released_at = 0

    def _removed(self, journey: Journey, *, bypass: bool) -> None:
        journey.how = "handed_over" if journey.released_at else "deleted" if bypass else "evicted"
        journey.in_doubt, journey.refusal, journey.removed_at = "", None, self._api.now()

    def _refused(self, request: Request, refusal: Refusal) -> None:
        journey = request.journey
        journey.sent, journey.in_doubt = "", request.action if refusal.cause == NO_ANSWER else ""
        journey.refusal, journey.refused_on = refusal, request.budget_version
        journey.retry_at, journey.attempts = self._elapsed + refusal.retry_in, journey.attempts + 1
        if refusal.cause == FATAL:
            raise DrainError("the API server refused", [refusal_finding(journey, refusal)])
