# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Waits until nodes are really back."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace

from .._health.baseline import Baseline, NodeBaseline, judged, parse_baseline, recorded_on
from .._health.cluster_checks.api import readiness_issues
from .._health.cluster_checks.nodes import missing_nodes
from .._health.context import Expectations, KubeletReport, NodeContext
from .._health.issue import HealthIssue
from .._health.node_health import node_issues, stability_issues
from .._health.notices import cluster_notices
from .._kube import probes
from .._kube.api import Api
from .._kube.reader import Reader, by_name, on_nodes, parallel_map
from .._model.cluster import Cluster
from .._model.codes import NODE_CODES
from .._model.duration import parse_duration
from .._model.finding import Finding, blockers
from .._model.node import Node
from .._model.policy import Policy, parse_policy
from .._model.raw import Json
from .._model.selector import parse_selector
from .._model.text import listed
from .._model.version import parse_version
from .operation import (
    ALLOW,
    CONNECTION,
    NODES,
    READ_ONLY,
    Call,
    Operation,
    Params,
    node_names,
    parse_percent,
    read_cluster,
    result_of,
    source_of,
    where_matcher_for,
)
from .waiting import until_healthy

_KINDS = ("Node", "Pod", "DaemonSet", "CSINode", "Lease")
_OFFLINE = "a snapshot does not hold it"


def parse_expectations(params: Params) -> Expectations:
    stable_for = params["stable_for"]
    return Expectations(
        version=parse_version(params["kubelet_version"], "kubelet_version"),
        kubelet_config=params["kubelet_config"] or {},
        reboot=params["reboot_expected"],
        required_pods=[parse_selector(text, "required_pods") for text in params["required_pods"] or ()],
        min_free_disk=parse_percent(params["min_free_disk"], "min_free_disk"),
        stable_for=None if stable_for in (None, "") else parse_duration(stable_for, "stable_for"),
    )


class NodeVerifier:
    def __init__(
        self,
        call: Call,
        api: Api | None,
        expected: Mapping[str, Expectations],
        policy: Policy,
        timeout: float,
        baseline: Baseline | None = None,
    ) -> None:
        self._call, self._api, self._expected, self._policy = call, api, expected, policy
        self._nodes = list(expected)
        self._timeout = timeout if api else 0
        self._given = baseline or Baseline()
        self._where_matcher = where_matcher_for(call, policy, self._nodes)
        self._first_renewal: dict[str, float] = {}
        self._healthy_since: dict[str, tuple[object, float]] = {}  # with what the node's static pods were like
        self.just_read: Mapping[str, Node] = {}  # by the caller, which spares the first look that
        self.cluster = Cluster()  # as of the last look

    def wait(self) -> list[Finding]:
        return until_healthy(self._call, self._api, self._timeout, self._look)

    def issues_of(self, context: NodeContext) -> Iterable[HealthIssue]:
        return node_issues(context)

    def _look(self) -> list[Finding]:
        earlier, self._healthy_since = self._healthy_since, {}  # an error below starts the count again
        self.cluster = cluster = self._read()
        # The cordon's record is the older, and so the truer: a rerun's baseline was taken after the harm.
        recorded = recorded_on(cluster, self._nodes)
        baseline = Baseline({**self._given.damage, **recorded.damage})
        present = [name for name in self._nodes if name in cluster.nodes]
        general = [*judged(self._general_issues(cluster), baseline, self._policy)]
        general += cluster_notices(cluster, self._policy)
        findings = []
        for context in parallel_map(lambda name: self._context(cluster, name, recorded), present):
            own = list(judged(self.issues_of(context), baseline, self._policy))
            if not blockers([*general, *own]):
                healthy_for = self._count_healthy(context, earlier)
                own += judged(stability_issues(context, healthy_for, self._timeout), None, self._policy)
            findings += own
        return general + findings

    def _read(self) -> Cluster:
        if self._api is None:
            return read_cluster(self._call, None, _KINDS, self._where_matcher)
        reader = Reader(self._api, self._where_matcher)
        known, self.just_read = self.just_read, {}
        cluster = reader.read(("Node",), {"Node": by_name([name for name in self._nodes if name not in known])})
        cluster.nodes.update((name, known[name]) for name in self._nodes if name in known)
        recorded = recorded_on(cluster, self._nodes)
        with_drivers = [name for name in self._nodes if (before := self._before(name, recorded)) and before.csi_drivers]
        queries = {"Pod": on_nodes(self._nodes), "Lease": by_name(self._nodes), "CSINode": by_name(with_drivers)}
        reader.read((*queries, "DaemonSet"), queries)
        is_missing = len(cluster.nodes) < len(self._nodes)
        if is_missing or any(node.control_plane for node in cluster.nodes.values()):
            reader.read(("Node",))  # for the nearest name, and to know of the other API servers
        return cluster

    def _general_issues(self, cluster: Cluster) -> list[HealthIssue]:
        missing = [name for name in self._nodes if name not in cluster.nodes]
        issues = list(missing_nodes(missing, cluster.nodes.keys() - set(self._nodes)))
        if self._api and any(cluster.nodes[name].control_plane for name in self._nodes if name not in missing):
            issues += readiness_issues(probes.readiness(self._api))
        return issues

    def _context(self, cluster: Cluster, name: str, recorded: Baseline) -> NodeContext:
        node = cluster.nodes[name]
        return NodeContext(
            cluster,
            node,
            before=self._before(name, recorded),
            expected=self._expected[name],
            kubelet=self._ask_kubelet(cluster, name) if node.ready else None,
            now=self._api.now() if self._api else max(cluster.lease_renewals.values(), default=0),
            can_wait=self._timeout > 0,
        )

    def _before(self, name: str, recorded: Baseline) -> NodeBaseline | None:
        on_cordon, given = recorded.nodes.get(name), self._given.nodes.get(name)
        if on_cordon and given:
            return replace(on_cordon, free_disk=on_cordon.free_disk or given.free_disk)
        return on_cordon or given

    def _ask_kubelet(self, cluster: Cluster, name: str) -> KubeletReport:
        renewed = cluster.lease_renewals.get(f"kube-node-lease/{name}", 0)
        has_renewed = renewed != self._first_renewal.setdefault(name, renewed)
        if self._api is None:
            return KubeletReport(_OFFLINE, _OFFLINE, has_renewed)
        config = probes.kubelet_config(self._api, name) if self._expected[name].kubelet_config else {}
        return KubeletReport(probes.disks(self._api, name), config, has_renewed)

    def _count_healthy(self, context: NodeContext, earlier: Mapping[str, tuple[object, float]]) -> float:
        """Notes the node's state, and returns how long it has been healthy with no restart of a static pod."""
        name, now = context.node.name, time.monotonic()
        state = [(pod.uid, pod.restarts, pod.ready_since) for pod in context.cluster.pods_on(name) if pod.static]
        earlier_state, since = earlier.get(name, (None, now))
        if earlier_state != state:
            since = now
        self._healthy_since[name] = (state, since)
        return now - since


def run(call: Call) -> Json:
    nodes, policy = node_names(call.params), parse_policy(call.params)
    expected = dict.fromkeys(nodes, parse_expectations(call.params))
    baseline = parse_baseline(call.params["baseline"])
    with source_of(call) as api:
        findings = NodeVerifier(call, api, expected, policy, policy.timeout or 0, baseline).wait()
    findings += policy.unused_rules(findings, NODE_CODES, nodes)
    return result_of(findings, f"Health of {listed(nodes)}", call.params["fail_on"])


OPERATION = Operation(
    {
        **CONNECTION,
        **READ_ONLY,
        **ALLOW,
        "node": {**NODES, "required": True},
        "kubelet_version": {"type": "str"},
        "kubelet_config": {"type": "dict"},
        "reboot_expected": {"type": "bool", "default": False},
        "required_pods": {"type": "list", "elements": "str"},
        "min_free_disk": {"type": "str", "default": "10%"},
        "stable_for": {"type": "str"},
        "baseline": {"type": "dict"},
        "timeout": {"type": "str", "default": "5m"},
    },
    run,
)
