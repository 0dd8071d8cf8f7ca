"""Checks that a cluster is fit to go on, and takes a baseline."""

from __future__ import annotations

from dataclasses import replace

from .._health import cluster_health
from .._health.baseline import Baseline, judged, parse_baseline
from .._health.node_health import free_percent
from .._health.notices import standing_findings
from .._kube import probes
from .._kube.api import Api
from .._kube.kinds import WORKLOAD_KINDS
from .._kube.reader import side_by_side
from .._model.finding import CLUSTER_CODES, Finding
from .._model.policy import parse_policy
from .._model.raw import Json
from .operation import (
    ALLOW,
    CONNECTION,
    NODES,
    READ_ONLY,
    Call,
    Operation,
    node_names,
    read_cluster,
    result_of,
    source_of,
    tagger_for,
)
from .waiting import until_healthy

_KINDS = (
    *("Node", "Pod", *WORKLOAD_KINDS, "PodDisruptionBudget", "CSINode", "APIService", "Service", "EndpointSlice"),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
)


class _Check:
    def __init__(self, call: Call) -> None:
        self._call, self.policy = call, parse_policy(call.params)
        self.leaving = node_names(call.params, required=False)
        self._given = parse_baseline(call.params["baseline"])
        self._tagger = tagger_for(call, self.policy, None)
        self.baseline: Baseline | None = None

    def look(self, api: Api | None) -> list[Finding]:
        params = self._call.params
        cluster = read_cluster(self._call, api, _KINDS, self._tagger)
        cluster.require_nodes(self.leaving)
        damages = cluster_health.cluster_damage(cluster, self._given)
        self.baseline = cluster_health.baseline_of(cluster, damages)
        today = Baseline({damage.key: damage.level for damage in damages}) if params["tolerate_existing"] else None
        damages = list(cluster_health.excuse_maintenance(cluster, damages))
        damages += cluster_health.missing_node_damage(params["expected_nodes"] or (), cluster.nodes)
        damages += cluster_health.etcd_damage(cluster, self.leaving, self._given)
        damages += cluster_health.api_damage(probes.readiness(api)) if api else ()
        findings = [*judged(damages, self._given or today, self.policy), *standing_findings(cluster, self.policy)]
        return findings + self.policy.unused_rules(findings, CLUSTER_CODES, cluster.nodes)

    def note_disks(self, api: Api, baseline: Baseline) -> None:
        """So that a disk which was low before the maintenance is not blamed on it."""
        for name, disks in zip(self.leaving, side_by_side(lambda name: probes.disks(api, name), self.leaving)):
            if not isinstance(disks, str):
                baseline.nodes[name] = replace(baseline.nodes[name], free_disk=free_percent(disks))


def run(call: Call) -> Json:
    check = _Check(call)
    with source_of(call) as api:
        findings = until_healthy(call, api, check.policy.timeout or 0, lambda: check.look(api))
        if api and check.baseline:
            check.note_disks(api, check.baseline)
    baseline = check.baseline.as_dict() if check.baseline else {}
    return result_of(findings, "Health of the cluster", call.params["fail_on"], baseline=baseline)


OPERATION = Operation(
    {
        **CONNECTION,
        **READ_ONLY,
        **ALLOW,
        "node": NODES,
        "expected_nodes": NODES,
        "baseline": {"type": "dict"},
        "tolerate_existing": {"type": "bool", "default": False},
        "timeout": {"type": "str", "default": "0"},
    },
    run,
)
