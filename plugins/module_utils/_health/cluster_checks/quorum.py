# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The datastore keeps its quorum. It is etcd, or dqlite on MicroK8s."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.finding import BLOCKER, WARNING, Finding
from ..._model.node import Node
from ..._model.observations import EtcdMember, EtcdReport
from ..._model.text import listed
from ..context import ClusterContext
from ..issue import HealthIssue, about_cluster, about_node


def member_issues(name: str, node: Node | None, report: EtcdReport | None) -> Iterator[HealthIssue]:
    """Yields what etcd itself holds against one member."""
    if report and report.asked and not report.healthy:
        problem = report.error
    elif node and node.etcd_voter.get("status") == "False":
        problem = f"its Node has EtcdIsVoter: False ({node.etcd_voter.get('reason') or 'no reason'})"
    else:
        return
    message = f"The etcd member on {name} is not healthy: {problem}."
    yield HealthIssue(about_node(name, "etcd_member_unhealthy", message, "Check etcd's logs there."))


def members_healthy(context: ClusterContext) -> Iterator[HealthIssue]:
    for name in context.members:
        yield from member_issues(name, context.cluster.nodes.get(name), _reports(context).get(name))
    for member in _other_unhealthy_voters(context):
        message = f"The etcd member {member.name} is not healthy, as the other members see it."
        yield HealthIssue(about_cluster(member.name, "etcd_member_unhealthy", message, "Check etcd's logs there."))


def quorum_kept(context: ClusterContext) -> Iterator[HealthIssue]:
    leaving = [name for name in context.members if name in context.leaving]
    if leaving and (finding := _quorum_finding(context, leaving)):
        yield HealthIssue(finding)


def members_asked(context: ClusterContext) -> Iterator[HealthIssue]:
    if not context.members:
        if any(context.cluster.nodes[name].control_plane for name in context.leaving):
            message = "Nothing shows which nodes hold etcd, so its quorum without these nodes is not known."
            remedy = "Put them in the inventory's etcd group (etcd_nodes, for a module), or check it with etcdctl."
            yield HealthIssue(about_cluster("etcd", "not_checked", message, remedy, WARNING))
        return
    concerns_a_member = any(name in context.members for name in context.leaving) or (
        context.is_roll and not context.leaving and not context.rolls_back  # which takes only workers
    )
    unasked = [name for name in context.members if not _is_vouched_for(context, name)]
    # A single member is as healthy as the API server that has just answered.
    if concerns_a_member and unasked and len(context.members) > 1 and not _voters(context):
        report = _reports(context).get(unasked[0])
        why = f" ({report.error})" if report else ""
        message = (
            f"{_datastore(context)} could not be asked on {listed(unasked)}{why}, so only the Nodes show its health."
        )
        remedy = "Members still go one at a time. For an etcd that is not found, set safeupgrade_etcd."
        yield HealthIssue(about_cluster("etcd", "not_checked", message, remedy, WARNING))


def _is_vouched_for(context: ClusterContext, name: str) -> bool:
    node = context.cluster.nodes.get(name)
    if node and node.etcd_voter:
        return True
    if context.etcd_reports is None:  # the caller has no way to ask, and a mirror pod is the next best
        return any(pod.node == name for pod in context.cluster.static_pods("etcd"))
    return context.etcd_reports.get(name, EtcdReport()).asked


def _quorum_finding(context: ClusterContext, leaving: list[str]) -> Finding | None:
    others = [name for name in context.members if name not in leaving]
    absent = [name for name in others if is_down(context, name) or _is_out(context, name)]
    absent += [member.name for member in _other_unhealthy_voters(context)]
    size = max(len(context.members), len(_voters(context)))
    left, quorum = size - len(leaving) - len(absent), size // 2 + 1
    healthy_but_out = [name for name in others if _is_out(context, name) and not is_down(context, name)]
    cordoned = [name for name in healthy_but_out if is_taken_by_another_tool(context, name)]
    without = listed([*leaving, *cordoned])
    message = f"Without {without}, {_datastore(context)} has {left} of {size} members and needs {quorum}."
    if left >= quorum:
        out = [*leaving, *(name for name in others if _is_out(context, name))]
        if len(out) == 1 or not context.is_roll:
            return None
        message = f"The {_datastore(context)} members {listed(out)} would be out together, and they go one at a time."
    elif size < 3 and not absent and (len(leaving) == 1 or not context.is_roll):
        # With one or two members there is no way to restart one without a pause.
        pause = about_cluster("etcd", "etcd_quorum", message, "Expect the API to pause while it restarts.", WARNING)
        return pause if context.known_members else None
    message = " ".join([*(_why_out(context, name) for name in healthy_but_out), message])
    if cordoned and cordoned == absent:
        remedy = f"Wait until that work is done. If there is none: kubectl uncordon {' '.join(cordoned)}"
    elif absent:
        remedy = f"First bring {listed(absent)} back into service. To resume a play there, run it with --limit."
    else:
        remedy = "Take one member at a time, with serial: 1."
    return about_cluster("etcd", "etcd_quorum", message, remedy, BLOCKER)


def _why_out(context: ClusterContext, name: str) -> str:
    cordon = context.cluster.nodes[name].cordon
    if is_taken_by_another_tool(context, name):
        cause = "someone else has cordoned it"
    else:
        cause = "it was taken out with safe_drain" if cordon and cordon.manual else "a run has taken it out"
    return f"{name} is healthy, but {cause}, so it may stop at any moment."


def _reports(context: ClusterContext) -> dict[str, EtcdReport]:
    return dict(context.etcd_reports or {})


def _datastore(context: ClusterContext) -> str:
    nodes = (context.cluster.nodes[name] for name in context.members if name in context.cluster.nodes)
    return next((node.distribution.datastore for node in nodes), "etcd")


def _is_out(context: ClusterContext, name: str) -> bool:
    node = context.cluster.nodes.get(name)
    return node is not None and (context.ownership.is_out(node) or is_taken_by_another_tool(context, name))


def is_taken_by_another_tool(context: ClusterContext, name: str) -> bool:
    """Says whether a member has a cordon such as kured's. Where all have one, it only keeps pods off them."""
    nodes = context.cluster.nodes
    cordoned = {member for member in context.members if member in nodes and nodes[member].has_foreign_cordon}
    return name in cordoned and not cordoned >= nodes.keys() & set(context.members)


def is_down(context: ClusterContext, name: str) -> bool:
    node = context.cluster.nodes.get(name)
    if any(member_issues(name, node, _reports(context).get(name))):
        return True
    if node is None:
        return False
    pods = context.cluster.static_pods("etcd")
    lacks_its_pod = bool(pods) and not any(pod.node == name and pod.healthy for pod in pods)
    return not node.ready or lacks_its_pod


def _voters(context: ClusterContext) -> list[EtcdMember]:
    """Lists the voters that the members know of. One is healthy if any member has seen it so."""
    seen = [member for report in _reports(context).values() for member in report.members if not member.learner]
    return list({member.id: member for member in sorted(seen, key=lambda member: member.healthy)}.values())


def _other_unhealthy_voters(context: ClusterContext) -> list[EtcdMember]:
    """Lists the unhealthy voters beyond the members that are known to be down, whose names in etcd may differ."""
    reports = _reports(context)
    identified = {report.id for report in reports.values()}
    unhealthy = [member for member in _voters(context) if not member.healthy and member.id not in identified]
    down = [name for name in context.members if is_down(context, name) and not reports.get(name, EtcdReport()).id]
    return sorted(unhealthy, key=lambda member: member.name not in down)[len(down) :]
