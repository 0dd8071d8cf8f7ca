# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A whole drain: it forecasts, refuses or cordons, moves the pods, and verifies."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from .._drain import access, scopes
from .._drain.failure import DrainError
from .._drain.lock import cluster_lock
from .._drain.recovery import drain_leftovers, undo_all
from .._drain.results import PodReport, WorkloadReport, pod_report, without_spared_jobs, workload_reports
from .._drain.run import DrainRun
from .._drain.soft_taints import nodes_to_taint, with_unbalanced_nodes
from .._forecast.findings.pods import staying
from .._forecast.findings.traffic import requests_at_risk
from .._forecast.move import STAY
from .._kube.api import Api
from .._kube.reader import Reader
from .._model.annotations import RollRecord
from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.finding import BLOCKER, WARNING, Finding, blockers
from .._model.ownership import Ownership
from .._model.policy import Policy
from .._model.raw import Json
from .._model.text import counted, listed
from . import cordoning
from .drain_plan import DrainRequest, plan_drain
from .operation import Call, CheckResult, result_of

_FRESH_FOR = 3.0  # seconds of waiting, after which the cluster is read again


def _cordons(cluster: Cluster) -> dict[str, object]:
    return {name: (node.unschedulable, node.cordon, node.roll) for name, node in cluster.nodes.items()}


@dataclass
class DrainResult(CheckResult):
    changed: bool = False
    is_refused: bool = False  # it failed before it changed anything
    has_drained: bool = False
    nodes: list[str] = field(default_factory=list)
    skipped: dict[str, list[Finding]] = field(default_factory=dict)  # the nodes that were left out, with their blockers
    owned_cordons: list[str] = field(default_factory=list)
    pods: list[PodReport] = field(default_factory=list)
    workloads: list[WorkloadReport] = field(default_factory=list)
    versions: dict[str, dict[str, str]] = field(default_factory=dict)  # by node, before any work on it
    diff: Json | None = None

    def as_result(self) -> Json:
        """Returns it as the module safe_drain does."""
        result = result_of(self.findings, self.subject, pods=self.pods, workloads=self.workloads, nodes=self.nodes)
        result.update(changed=self.changed, refused=self.is_refused, safe=result["safe"] or self.has_drained)
        result.update(skipped_nodes=list(self.skipped), owned_cordons=self.owned_cordons)
        return {**result, "diff": self.diff} if self.diff else result


class RollClaim(Protocol):
    """What a roll adds to a drain. Both are asked under the lock, so two rolls cannot both pass."""

    def findings(self, cluster: Cluster, nodes: Sequence[str]) -> list[Finding]: ...

    def records(self, cluster: Cluster, nodes: Sequence[str]) -> dict[str, RollRecord]: ...


def deadline_of(policy: Policy) -> float:
    if not policy.timeout:
        raise UserError("timeout: it must be above zero, because every wait has a bound.")
    return time.monotonic() + policy.timeout


class Drainer:
    def __init__(
        self, call: Call, api: Api, request: DrainRequest, claim: RollClaim | None = None, reader: Reader | None = None
    ) -> None:
        self._call, self._api, self._request, self._claim = call, api, request, claim
        self._wanted = request.nodes
        self._policy = policy = request.policy
        self._deadline = deadline_of(policy)
        self._run = DrainRun(api, call.controller, policy, request.backup_dir)
        self._started = time.monotonic()
        is_fresh = reader is not None and self._started - reader.finished_at < _FRESH_FOR
        self._plan_drain(reader if is_fresh else None)

    def _plan_drain(self, reader: Reader | None = None) -> None:
        self._plan = plan_drain(self._call, self._api, self._request, reader)
        self._planned_at = time.monotonic()
        if self._claim:
            self._plan.findings += self._claim.findings(self._plan.cluster, self._plan.nodes)

    def _versions(self) -> dict[str, dict[str, str]]:
        """Returns each node's. One that an earlier run cordoned counts with the kubelet that it had then."""
        versions = {}
        for name in self._plan.cluster.nodes.keys() & self._wanted:
            node = self._plan.cluster.nodes[name]
            earlier = {"kubelet": node.cordon.kubelet_version} if node.cordon and node.cordon.kubelet_version else {}
            versions[name] = {**node.versions, **earlier}
        return versions

    def _records(self) -> dict[str, RollRecord]:
        return self._claim.records(self._plan.cluster, self._plan.nodes) if self._claim else {}

    def _avoided(self) -> list[str]:
        plan, request = self._plan, self._request
        moves = [move for move in plan.moves if move.method != STAY]
        if not moves:
            return []
        if self._policy.only_pods:
            avoided = list(request.avoid)
        elif request.avoid:
            avoided = plan.worth_avoiding(set(request.avoid))
        else:
            upcoming = plan.worth_avoiding(set(request.upcoming))
            avoided = nodes_to_taint(plan.cluster, plan.nodes, upcoming, moves) if upcoming else []
        return with_unbalanced_nodes(plan.cluster, plan.nodes, avoided, moves)

    def drain(self, in_overtime: Callable[[], None] = lambda: None) -> DrainResult:
        """`in_overtime` may raise to end a drain that only waits for pods to finish. The drain is then undone."""
        call, api = self._call, self._api
        if any(self._plan.cluster.nodes[name].heartbeat for name in self._wanted):
            busy = cordoning.await_other_runs(call, api, self._plan.cluster, self._wanted, self._deadline)
            if busy:
                return self._refusal(busy)
            self._plan_drain()
        if blockers(self._plan.findings):
            return self._refusal()
        nodes = self._plan.cluster.nodes
        has_to_claim = any(nodes[name].roll != record for name, record in self._records().items())
        has_work = has_to_claim or self._plan.has_work(self._policy)
        if call.check_mode or not has_work:
            verb = "Would drain" if has_work else "Nothing to drain on"
            return self._report(self._plan.findings, f"{verb} {listed(self._wanted)}", changed=has_work)
        watched = scopes.watched_kinds(self._plan.cluster, self._plan.drain_state.workload_drains.values())
        written = [*self._plan.nodes, *self._avoided()]
        access.require(api, access.rights_for(written, self._plan.moves, self._policy, watched))
        try:
            return self._cordon_and_drain(in_overtime)
        except BaseException as error:
            if not self._run.changed:
                raise
            stuck = self._run.undo(self._plan.cluster, self._plan.drain_state, str(error))
            if not isinstance(error, UserError):
                raise
            return self._failure(error, stuck)

    def _cordon_and_drain(self, in_overtime: Callable[[], None]) -> DrainResult:
        api, controller, run = self._api, self._call.controller, self._run
        with cluster_lock(api, run.name, controller, self._deadline):
            # Another run may have cordoned its nodes since the forecast.
            aged = time.monotonic() - self._planned_at > _FRESH_FOR
            if aged or _cordons(Reader(api).read(("Node",))) != _cordons(self._plan.cluster):
                self._plan_drain()
                busy = cordoning.await_other_runs(self._call, api, self._plan.cluster, self._wanted, 0)
                if busy or blockers(self._plan.findings):
                    return self._refusal(busy)
            plan = self._plan
            run.save_bare_pods(plan.cluster, plan.drain_state)
            controller.check()
            if self._request.cordons:
                run.cordon(plan.cluster, plan.nodes, plan.drain_state, self._records())
            else:
                run.enter(plan.nodes)
        return self._move_pods(in_overtime)

    def _move_pods(self, in_overtime: Callable[[], None]) -> DrainResult:
        api, controller, plan = self._api, self._call.controller, self._plan
        for finding in plan.findings:
            if (
                finding.severity == WARNING
                and finding.code != "rule_unused"
                and finding.topic not in self._request.told
            ):
                controller.say(f"warning: {finding.message}")
        if any(node.soft_taint for node in plan.cluster.nodes.values()):  # a killed run's
            leftovers = drain_leftovers(api, plan.cluster, [], Ownership())
            undo_all(api, [item for item in leftovers if not item.live and item.what == "soft_taint"])
        moved = sum(move.method != STAY for move in plan.moves)
        self._run.drain(plan.cluster, plan.versions, plan.drain_state, self._avoided(), self._deadline, in_overtime)
        took = time.monotonic() - self._started
        subject = f"Drained {listed(plan.nodes)} ({counted(moved, 'pod')} in {took:.1f}s)"
        if self._claim is None and self._request.cordons:  # A roll has lines of its own.
            controller.say(subject[0].lower() + subject[1:])
        findings = [f for f in plan.findings if f.code != "handover_unfinished" or f.node not in plan.nodes]
        foreseen = {move.pod.uid for move in plan.moves}
        came_back = [pod_drain.move for uid, pod_drain in plan.drain_state.pod_drains.items() if uid not in foreseen]
        findings += [staying(move, self._policy) for move in came_back if move.method == STAY]
        for workload_drain in plan.drain_state.workload_drains.values():
            if refusal := workload_drain.patch_refusal:
                findings.append(requests_at_risk(workload_drain.pod_drains[0].move, self._policy, refusal.rstrip(".")))
        return replace(self._report(findings, subject, changed=True), has_drained=True)

    def _refusal(self, more: Sequence[Finding] = ()) -> DrainResult:
        subject = f"Refused to drain {listed(self._wanted)}, and changed nothing"
        return replace(self._report([*self._plan.findings, *more], subject, changed=False), is_refused=True)

    def _failure(self, error: UserError, stuck: list[Finding]) -> DrainResult:
        nodes = self._plan.nodes
        causes = error.findings if isinstance(error, DrainError) else []
        causes = causes or [Finding("error", BLOCKER, "Node", "", listed(nodes), str(error), "Drain again.")]
        kept = [n for n in nodes if stuck or self._run.keeps_cordon(n) or n not in self._plan.owned]
        state = f"{listed(kept)} stays cordoned" if kept else "the cordon is lifted"
        subject = f"Could not drain {listed(nodes)} ({str(error).rstrip('.')}; {state})"
        return self._report([*self._plan.findings, *causes, *stuck], subject, changed=True)

    def _report(self, findings: list[Finding], subject: str, *, changed: bool) -> DrainResult:
        plan = self._plan
        if changed and not self._call.check_mode:
            findings = without_spared_jobs(findings, plan.drain_state)
        return DrainResult(
            subject,
            findings,
            changed,
            nodes=plan.nodes,
            skipped=plan.skipped,
            owned_cordons=plan.owned,
            pods=[pod_report(pod_drain, self._run.restored) for pod_drain in plan.drain_state.pod_drains.values()],
            workloads=workload_reports(plan.drain_state, plan.moves, plan.shortfalls, self._api.now()),
            versions=self._versions(),
            diff=plan.diff if self._call.diff_mode and changed and not blockers(findings) else None,
        )
