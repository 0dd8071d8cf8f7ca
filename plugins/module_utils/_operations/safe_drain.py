"""Forecast, refuse or cordon, move the pods, verify."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Protocol

from .._drain import access, scopes
from .._drain.failure import DrainError
from .._drain.journey import Journey
from .._drain.lock import cluster_lock
from .._drain.recovery import drain_leftovers, undo_all
from .._drain.run import DrainRun
from .._forecast.findings.pods import staying
from .._forecast.move import STAY
from .._kube.api import Api
from .._kube.reader import Reader
from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.finding import BLOCKER, WARNING, Finding, blockers
from .._model.marks import RollRecord
from .._model.ownership import Ownership
from .._model.policy import Policy, parse_policy
from .._model.raw import Json, timestamp
from .._model.text import counted, listed
from . import cordoning
from .operation import CONNECTION, NODES, POLICY, TAKE_OVER, Call, Operation, api_of, node_names, result_of
from .outlook import look

_FRESH_FOR = 3.0  # seconds between a forecast and its lock, beyond which the cluster is read again


def _cordons(cluster: Cluster) -> dict[str, object]:
    return {name: (node.unschedulable, node.cordon, node.roll) for name, node in cluster.nodes.items()}


def _pod_report(journey: Journey, restored: set[str]) -> Json:
    move, pod = journey.move, journey.move.pod
    outcome = journey.how or ("gone" if journey.gone_at else "restored" if pod.uid in restored else "stayed")
    times = {"released_at": journey.released_at, "evicted_at": journey.removed_at, "gone_at": journey.gone_at}
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "uid": pod.uid,
        "node": pod.node,
        "workload": move.workload.key,
        "action": move.method,
        "outcome": outcome,
        **{name: timestamp(moment) if moment else None for name, moment in times.items()},
        "manifest": journey.manifest or None,
    }


class RollClaim(Protocol):
    """What a roll adds to a drain. Both are asked under the lock, so two rolls cannot both pass."""

    def findings(self, cluster: Cluster, nodes: Sequence[str]) -> list[Finding]: ...

    def records(self, cluster: Cluster, nodes: Sequence[str]) -> dict[str, RollRecord]: ...


def _deadline(policy: Policy) -> float:
    if not policy.timeout:
        raise UserError("timeout: it must be above zero, because every wait has a bound.")
    return time.monotonic() + policy.timeout


class Drainer:
    def __init__(self, call: Call, api: Api, claim: RollClaim | None = None) -> None:
        self._call, self._api, self._claim = call, api, claim
        self._wanted = node_names(call.params)
        self._policy = policy = parse_policy(call.params)
        self._deadline = _deadline(policy)
        self._run = DrainRun(api, call.controller, policy, call.params["backup_dir"])
        self._started = time.monotonic()
        self._look()

    def _look(self) -> None:
        self._outlook = look(self._call, self._api, self._wanted, self._policy)
        self._looked = time.monotonic()
        if self._claim:
            self._outlook.findings += self._claim.findings(self._outlook.cluster, self._outlook.nodes)

    @property
    def skipped(self) -> dict[str, list[Finding]]:
        return self._outlook.skipped

    def _records(self) -> dict[str, RollRecord]:
        return self._claim.records(self._outlook.cluster, self._outlook.nodes) if self._claim else {}

    def _avoided(self) -> list[str]:
        if all(move.method == STAY for move in self._outlook.moves):
            return []
        return self._outlook.worth_avoiding(set(self._call.params["avoid_nodes"] or ()))

    def result(self) -> Json:
        call, api = self._call, self._api
        if any(self._outlook.cluster.nodes[name].heartbeat for name in self._wanted):
            busy = cordoning.await_other_runs(call, api, self._outlook.cluster, self._wanted, self._deadline)
            if busy:
                return self._refusal(busy)
            self._look()
        if blockers(self._outlook.findings):
            return self._refusal()
        nodes = self._outlook.cluster.nodes
        has_to_claim = any(nodes[name].roll != record for name, record in self._records().items())
        has_work = has_to_claim or self._outlook.has_work(self._policy)
        if call.check_mode or not has_work:
            verb = "Would drain" if has_work else "Nothing to drain on"
            return self._report(self._outlook.findings, f"{verb} {listed(self._wanted)}", changed=has_work)
        watched = scopes.watched_kinds(self._outlook.cluster, self._outlook.itinerary.convoys.values())
        written = [*self._outlook.nodes, *self._avoided()]
        access.require(api, access.rights_for(written, self._outlook.moves, self._policy, watched))
        try:
            return self._cordon_and_drain()
        except BaseException as error:
            if not self._run.changed:
                raise
            stuck = self._run.undo(self._outlook.cluster, self._outlook.itinerary, str(error))
            if not isinstance(error, UserError):
                raise
            return self._failure(error, stuck)

    def _cordon_and_drain(self) -> Json:
        api, controller, run = self._api, self._call.controller, self._run
        with cluster_lock(api, run.name, controller, self._deadline):
            # Another run may have cordoned its nodes since the forecast.
            aged = time.monotonic() - self._looked > _FRESH_FOR
            if aged or _cordons(Reader(api).read(("Node",))) != _cordons(self._outlook.cluster):
                self._look()
                busy = cordoning.await_other_runs(self._call, api, self._outlook.cluster, self._wanted, 0)
                if busy or blockers(self._outlook.findings):
                    return self._refusal(busy)
            outlook = self._outlook
            run.save_bare_pods(outlook.cluster, outlook.itinerary)
            controller.check()
            run.cordon(outlook.cluster, outlook.nodes, outlook.itinerary, self._records())
        return self._drain()

    def _drain(self) -> Json:
        api, controller, outlook = self._api, self._call.controller, self._outlook
        for finding in outlook.findings:
            if finding.severity == WARNING and finding.code != "rule_unused":
                controller.say(f"warning: {finding.message}")
        if any(node.soft_taint for node in outlook.cluster.nodes.values()):  # a killed run's
            leftovers = drain_leftovers(api, outlook.cluster, [], Ownership())
            undo_all(api, [item for item in leftovers if not item.live and item.what == "soft_taint"])
        moved = sum(move.method != STAY for move in outlook.moves)
        self._run.drain(outlook.cluster, outlook.versions, outlook.itinerary, self._avoided(), self._deadline)
        took = time.monotonic() - self._started
        subject = f"Drained {listed(outlook.nodes)} ({counted(moved, 'pod')} in {took:.1f}s)"
        controller.say(subject[0].lower() + subject[1:])
        findings = [f for f in outlook.findings if f.code != "handover_unfinished" or f.node not in outlook.nodes]
        foreseen = {move.pod.uid for move in outlook.moves}
        came_back = [journey.move for uid, journey in outlook.itinerary.journeys.items() if uid not in foreseen]
        findings += [staying(move, self._policy) for move in came_back if move.method == STAY]
        return {**self._report(findings, subject, changed=True), "safe": True}

    def _refusal(self, more: Sequence[Finding] = ()) -> Json:
        subject = f"Refused to drain {listed(self._wanted)}, and changed nothing"
        return {**self._report([*self._outlook.findings, *more], subject, changed=False), "refused": True}

    def _failure(self, error: UserError, stuck: list[Finding]) -> Json:
        nodes = self._outlook.nodes
        causes = error.findings if isinstance(error, DrainError) else []
        causes = causes or [Finding("error", BLOCKER, "Node", "", listed(nodes), str(error), "Drain again.")]
        kept = [n for n in nodes if stuck or self._run.keeps_cordon(n) or n not in self._outlook.owned]
        state = f"{listed(kept)} stays cordoned" if kept else "the cordon is lifted"
        subject = f"Could not drain {listed(nodes)} ({str(error).rstrip('.')}; {state})"
        return self._report([*self._outlook.findings, *causes, *stuck], subject, changed=True)

    def _report(self, findings: list[Finding], subject: str, *, changed: bool) -> Json:
        outlook = self._outlook
        pods = [_pod_report(journey, self._run.restored) for journey in outlook.itinerary.journeys.values()]
        result = result_of(
            findings, subject, pods=pods, nodes=outlook.nodes, skipped_nodes=list(outlook.skipped), refused=False
        )
        result.update(changed=changed, owned_cordons=outlook.owned)
        if self._call.diff_mode and changed and not result["failed"]:
            result["diff"] = outlook.diff
        return result


def run(call: Call) -> Json:
    nodes, policy = node_names(call.params), parse_policy(call.params)
    deadline = _deadline(policy)
    with call.controller.shielded(), api_of(call) as api:
        if call.params["state"] == "cordoned":
            return cordoning.cordon(call, api, nodes, policy, deadline)
        if call.params["state"] == "uncordoned":
            return cordoning.uncordon(call, api, nodes, deadline)
        return Drainer(call, api).result()


OPERATION = Operation(
    {
        **CONNECTION,
        **POLICY,
        **TAKE_OVER,
        "node": {**NODES, "required": True},
        "state": {"type": "str", "choices": ["drained", "cordoned", "uncordoned"], "default": "drained"},
        "timeout": {"type": "str", "default": "10m"},
        "grace_period": {"type": "str"},
        "wait_for_jobs": {"type": "str"},
        "backup_dir": {"type": "str", "default": "~/.ansible/safeupgrade/pods"},
        "uncordon_on_failure": {"type": "bool", "default": True},
        "avoid_nodes": NODES,
        "skip_blocked": {"type": "bool", "default": False},
    },
    run,
)
