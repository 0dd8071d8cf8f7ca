# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What follows the work: the nodes are verified and returned, or deleted."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..._drain import node_writes
from ..._drain.recovery import undo_all
from ..._health.cluster_checks.quorum import member_issues
from ..._health.context import Expectations, NodeContext
from ..._health.issue import HealthIssue
from ..._kube.errors import ApiError
from ..._kube.kinds import path_of
from ..._kube.reader import parallel_map, read_nodes
from ..._model.annotations import HEARTBEAT_EXPIRY, Annotation, Finished, KubesprayRelease
from ..._model.cluster import Cluster
from ..._model.errors import UserError
from ..._model.finding import Finding, blockers
from ..._model.node import Node
from ..._model.observations import EtcdReport
from ..._model.policy import Policy, Rule, Settings
from ..._model.raw import timestamp
from ..._model.selector import parse_selector
from ..._model.text import listed
from .. import cordoning
from ..cluster_health_check import HealthRequest
from ..node_health_check import NodeVerifier
from ..operation import CheckResult
from .check import check, look
from .session import Session

# A rule for one of these may admit a sick node to its repair. It does not excuse the node afterwards.
_NEVER_EXCUSED = ("node_not_ready", "control_plane_pod", "etcd_member_unhealthy")


class _StrictVerifier(NodeVerifier):
    etcd_reports: Mapping[str, EtcdReport] = {}

    def issues_of(self, context: NodeContext) -> Iterable[HealthIssue]:
        node = context.node
        issues = (*super().issues_of(context), *member_issues(node.name, node, self.etcd_reports.get(node.name)))
        return [issue._replace(key="") if issue.finding.code in _NEVER_EXCUSED else issue for issue in issues]


class ReturnRequest(NamedTuple):
    expected: dict[str, Expectations]
    rules: dict[str, tuple[Rule, ...]]  # by node
    etcd_reports: dict[str, EtcdReport]
    required_pod: str  # a selector
    required_pod_timeout: float
    health: HealthRequest
    finished: dict[str, Finished]  # the mark for each node that gets one
    kubespray: str = ""  # the release that has upgraded those


@dataclass
class Returned(CheckResult):
    healthy: list[str]
    never_drained: list[str] = field(default_factory=list)  # no run had taken these out
    versions: dict[str, dict[str, str]] = field(default_factory=dict)
    changed: bool = False
    has_recovered: bool = False  # the cluster is as it was
    seconds_since_return: float = 0

    def note(self, findings: Sequence[Finding], nodes: Collection[str]) -> None:
        """Adds findings. A blocker that concerns none of the nodes, such as a silent API server, holds them all."""
        named = {finding.node for finding in blockers(findings)}
        self.healthy = [name for name in self.healthy if name not in named and named <= set(nodes)]
        self.findings += findings
        if sick := listed(name for name in nodes if name not in self.healthy):
            self.subject = f"{sick} is not back, and stays cordoned"


def verify(session: Session, request: ReturnRequest) -> Returned:
    return _verify(session, request, read_nodes(session.api, list(request.expected)))[0]


def _verify(session: Session, request: ReturnRequest, present: Cluster) -> tuple[Returned, Cluster]:
    """Returns the verdict on the nodes, and the last look at those that are healthy."""
    names, by_node = list(request.expected), {}
    for name, rules in request.rules.items():
        by_node[name] = Settings(tuple(rule for rule in rules if rule.finding not in _NEVER_EXCUSED))
    has_waited = any(report.asked and not report.healthy for report in request.etcd_reports.values())
    result = Returned(f"Health after the work on {listed(names)}", [], names)
    result.note(
        cordoning.held_by_others(session.call, present, [name for name in names if name in present.nodes]), names
    )

    def wait(timeout: float, just_read: Mapping[str, Node], **changes: Any) -> Cluster:
        expected = {name: replace(request.expected[name], **changes) for name in result.healthy}
        verifier = _StrictVerifier(
            session.call, session.api, expected, Policy(by_node=by_node), 0 if has_waited else timeout
        )
        verifier.etcd_reports, verifier.just_read = request.etcd_reports, just_read
        result.note(verifier.wait(), names)
        return verifier.cluster

    seen = wait(request.health.timeout, present.nodes) if result.healthy else present
    if result.healthy and request.required_pod:
        required = [parse_selector(request.required_pod, "required_pods")]
        seen = wait(request.required_pod_timeout, {}, required_pods=required, stable_for=0)
    return result, seen


def bring_back(session: Session, request: ReturnRequest) -> Returned:
    """Verifies nodes, returns the healthy ones to service, and waits until the cluster is as it was."""
    present, health = read_nodes(session.api, list(request.expected)), request.health
    unrecorded = [node for node in present.nodes.values() if node.name in request.expected and not node.roll]
    if unrecorded:  # Their cordons know how strong the displaced workloads were, until those are lifted.
        health = replace(health, baseline=look(session, replace(health, timeout=0, gate_timeout=None)).baseline)
    result, seen = _verify(session, request, present)
    result.never_drained = [node.name for node in unrecorded if not node.cordon]
    if result.healthy:
        _uncordon(session, request, seen, result)
    if result.healthy:  # Pods that are tied to a node cannot return before its uncordon.
        returned_at = time.monotonic()
        session.history.returned.update(dict.fromkeys(result.healthy, timestamp(session.api.now() + 1)))
        checked = check(session, health, "")
        result.findings += checked.findings
        result.has_recovered, result.seconds_since_return = not checked.has_failed, time.monotonic() - returned_at
    return result


def _uncordon(session: Session, request: ReturnRequest, seen: Cluster, result: Returned) -> None:
    api, deadline = session.api, time.monotonic() + 2 * HEARTBEAT_EXPIRY
    cluster, busy, leftovers = cordoning.before_uncordon(session.call, api, result.healthy, deadline, seen)
    if busy:
        result.healthy = []
        result.note(busy, request.expected)
        return

    def uncordon(name: str) -> None:
        node = cluster.nodes[name]
        marks: list[Annotation] = (
            [replace(request.finished[name], at=int(api.now()))] if name in request.finished else []
        )
        if marks and request.kubespray:
            marks.append(KubesprayRelease(request.kubespray, node.kubelet_version))
        node_writes.return_to_service(api, node, session.holder, *marks)

    result.changed = bool(leftovers)
    result.versions = {name: cluster.nodes[name].versions for name in result.healthy}
    if not session.call.check_mode:
        undo_all(api, [item for item in leftovers if item.what != "cordon"], request.health.policy.traffic_delay)
        parallel_map(uncordon, result.healthy)


def delete_node(session: Session, name: str) -> None:
    api, node = session.api, read_nodes(session.api, [name]).nodes.get(name)
    if node is None or session.call.check_mode:  # The user's tasks may have deleted it.
        return
    if not node.is_parked:
        raise UserError(f"{name} has been returned to service since its drain, so it was not deleted.")
    path, body = path_of("Node", name=name), {"preconditions": {"uid": node.uid}}
    try:
        api.with_retries(lambda: api.send("DELETE", path, body))
    except ApiError as error:
        if error.code != 404:
            raise
