# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Checks that a cluster is fit to go on, and takes a baseline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .._health.baseline import Baseline, parse_baseline
from .._health.cluster_health import assess
from .._health.context import ClusterContext
from .._health.history import History
from .._health.node_checks.kubelet import free_percent
from .._health.notices import cluster_notices
from .._kube import probes
from .._kube.api import Api
from .._kube.kinds import WORKLOAD_KINDS
from .._kube.reader import Reader, parallel_map
from .._model.annotations import RollRecord
from .._model.cluster import Cluster
from .._model.codes import CLUSTER_CODES
from .._model.finding import Finding, blockers
from .._model.gate import Gate
from .._model.observations import EtcdReport, parse_etcd_reports
from .._model.policy import Policy, parse_policy
from .._model.raw import Json, timestamp
from .gates import checked_gates, read_gates
from .operation import (
    ALLOW,
    CONNECTION,
    ETCD,
    GATES,
    NODES,
    READ_ONLY,
    Call,
    Operation,
    node_names,
    ownership_of,
    read_cluster,
    result_of,
    source_of,
    where_matcher_for,
)
from .waiting import until_healthy

_KINDS = (
    *("Node", "Pod", *WORKLOAD_KINDS, "PodDisruptionBudget", "CSINode", "APIService", "Service", "EndpointSlice"),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
)
_STEADY_FOR = 60


class Disturbance(NamedTuple):
    """What the work before a check may have upset for a while."""

    restarts_pods: bool = False
    changes_workloads: bool = False


@dataclass(frozen=True)
class HealthRequest:
    policy: Policy
    timeout: float = 0
    leaving: Sequence[str] = ()  # the nodes that are about to be taken out
    removed: Sequence[str] = ()  # those that leave for good, so that their own health does not count
    baseline: Baseline | None = None
    record: RollRecord | None = None  # from the home of a roll that has done harm with no node out
    tolerates_existing: bool = True
    accepts_harm: bool = False  # even what an unfinished roll has done is taken as it is
    expected_nodes: Sequence[str] = ()
    etcd_nodes: Sequence[str] = ()
    etcd_reports: Mapping[str, EtcdReport] | None = None
    gates: Sequence[Gate] = ()
    gate_timeout: float | None = None  # for a gate with none of its own. With None, no gate is waited for
    disturbance: Disturbance = field(default_factory=Disturbance)
    is_roll: bool = False


def health_request(call: Call, policy: Policy) -> HealthRequest:
    """Builds a request from the options that this module shares with upgrade_plan."""
    params, reports = call.params, call.params["etcd_reports"]
    return HealthRequest(
        policy,
        expected_nodes=params["expected_nodes"] or (),
        etcd_nodes=params["etcd_nodes"] or (),
        etcd_reports=None if reports is None else parse_etcd_reports(reports),
        gates=checked_gates(call.controller, params["gates"], "gates"),
    )


def context_of(call: Call, cluster: Cluster, request: HealthRequest, history: History | None = None) -> ClusterContext:
    ownership = ownership_of(call, cluster)
    return ClusterContext(
        cluster,
        baseline=request.baseline,
        record=request.record,
        leaving=request.leaving,
        resuming={name for name in request.leaving if ownership.is_resumable(cluster.nodes[name])},
        expected_nodes=request.expected_nodes,
        ownership=ownership,
        etcd_nodes=request.etcd_nodes,
        etcd_reports=request.etcd_reports,
        is_roll=request.is_roll,
        history=history,
        steady_for=min(_STEADY_FOR, request.timeout / 2),
        follows_a_play=request.disturbance.changes_workloads,
        rolls_back=request.accepts_harm,
    )


class ClusterVerifier:
    def __init__(self, call: Call, api: Api | None, request: HealthRequest, history: History | None = None) -> None:
        """Only a roll has a history, to which every look adds."""
        self._call, self._api, self._request, self._history = call, api, request, history
        self._where_matcher = where_matcher_for(call, request.policy, None)
        self.baseline: Baseline | None = None  # as of the last look
        self.reader: Reader | None = None  # of the last look at a live cluster
        self.cluster = Cluster()  # as of the last look
        self._follows_work = request.disturbance.restarts_pods

    def wait(self) -> list[Finding]:
        timeout, gate_timeouts = self._request.timeout, self._gate_timeouts()
        findings = until_healthy(self._call, self._api, timeout, self.look, gate_timeouts, self.has_advanced)
        if self._api and self.baseline:
            self._note_disks(self._api, self.baseline)
        return findings

    def has_advanced(self, findings: list[Finding]) -> bool:
        """Says whether the last look has shown progress, from which the timeout counts anew."""
        return False

    def _gate_timeouts(self) -> dict[str, float]:
        default = self._request.gate_timeout
        if default is None:
            return {}
        return {gate.name: default if gate.timeout is None else gate.timeout for gate in self._request.gates}

    def context_of(self, cluster: Cluster) -> ClusterContext:
        cluster.require_nodes(self._request.leaving)
        return context_of(self._call, cluster, self._request, self._history)

    def look(self) -> list[Finding]:
        request, history = self._request, self._history
        self.cluster = cluster = self._read()
        context = replace(self.context_of(cluster), gates=read_gates(self._call, self._api, cluster, request.gates))
        if self._api:
            context = replace(context, readiness=probes.readiness(self._api))
        if history:
            history.note(cluster, expects_failures=request.disturbance.restarts_pods)
            history.rollouts.note(cluster, request.record, follows_work=self._follows_work)
            # A play may change an operator, which changes its own workloads later.
            self._follows_work = request.disturbance.changes_workloads
        findings, self.baseline = assess(context, request.policy, tolerate_existing=request.tolerates_existing)
        findings = [finding for finding in findings if finding.node not in request.removed]
        if history and not blockers(findings):
            history.passed_at = timestamp(cluster.now)
        findings += cluster_notices(cluster, request.policy)
        return findings + request.policy.unused_rules(findings, CLUSTER_CODES, cluster.nodes)

    def _read(self) -> Cluster:
        if self._api is None:
            return read_cluster(self._call, None, _KINDS, self._where_matcher)
        self.reader = Reader(self._api, self._where_matcher)
        return self.reader.read(_KINDS)

    def _note_disks(self, api: Api, baseline: Baseline) -> None:
        """Adds the free disk space to the baseline, so that a disk which was low already is not blamed on the work."""
        leaving = self._request.leaving
        for name, disks in zip(leaving, parallel_map(lambda name: probes.disks(api, name), leaving)):
            if not isinstance(disks, str):
                baseline.nodes[name] = replace(baseline.nodes[name], free_disk=free_percent(disks))


def run(call: Call) -> Json:
    policy = parse_policy(call.params)
    request = replace(
        health_request(call, policy),
        timeout=policy.timeout or 0,
        gate_timeout=policy.timeout or 0,
        leaving=node_names(call.params, required=False),
        baseline=parse_baseline(call.params["baseline"]),
        tolerates_existing=call.params["tolerate_existing"],
    )
    with source_of(call) as api:
        verifier = ClusterVerifier(call, api, request)
        findings = verifier.wait()
    baseline = verifier.baseline.as_dict() if verifier.baseline else {}
    return result_of(findings, "Health of the cluster", call.params["fail_on"], baseline=baseline)


OPERATION = Operation(
    {
        **CONNECTION,
        **READ_ONLY,
        **ALLOW,
        **ETCD,
        **GATES,
        "node": NODES,
        "expected_nodes": NODES,
        "baseline": {"type": "dict"},
        "tolerate_existing": {"type": "bool", "default": False},
        "timeout": {"type": "str", "default": "0"},
    },
    run,
)
