# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a roll did, node by node."""

from __future__ import annotations

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.text import counted, listed, one_line

from .machine import UNDER_WAY, HostState, Phase, Roll

_NOTABLE_IMBALANCE = 0.1
_FINISHED_EARLIER = "finished by an earlier run"


def _lines(state: HostState, is_check: bool) -> list[str]:
    if state.phase == Phase.DONE:
        return [f"{state.node}: {'would be upgraded' if is_check else 'upgraded'}, pods moved: {state.pods_moved}"]
    if state.needs_nothing:
        return [f"{state.node}: left alone, {state.reason}"]
    if state.phase == Phase.SKIPPED:
        return [f"{state.node}: SKIPPED, {state.reason}"]
    if state.phase == Phase.FAILED:
        return [f"{state.node}: STOPPED HERE", f"  {state.reason}"]
    if state.phase in UNDER_WAY:
        return [f"{state.node}: STOPPED HERE", f"  The run ended while the node was in the phase '{state.phase}'."]
    return [f"{state.node}: not started"]


def summary(roll: Roll) -> str:
    lines = [line for state in roll.hosts.values() for line in _lines(state, roll.is_check)]
    by_reason: dict[str, list[str]] = {}
    for node, reason in roll.not_due.items():
        by_reason.setdefault(reason, []).append(node)
    lines += [f"{listed(nodes, most=12)}: not due, {reason}" for reason, nodes in by_reason.items()]
    return "\n".join(("Summary of the roll", *(f"  {one_line(line)}" for line in lines), *_conclusion(roll)))


def _conclusion(roll: Roll) -> list[str]:
    sentences = []
    if roll.has_succeeded and not roll.hosts_in(Phase.DONE):
        sentences.append("This run did no work on any node.")
        if any(reason.startswith("already at") for reason in roll.not_due.values()):
            sentences.append("To work on nodes whatever their version, add -e safeupgrade_kube_version=")
    if any(reason.startswith(_FINISHED_EARLIER) for reason in roll.not_due.values()):
        sentences.append(
            "Some nodes were left out because an earlier run of this roll finished them. "
            "To work on them again, add -e safeupgrade_resume_within=0"
        )
    if roll.is_check and (done := roll.hosts_in(Phase.DONE)):
        pods = counted(sum(roll.hosts[host].pods_moved for host in done), "pod")
        sentences.append(f"The roll would upgrade {counted(len(done), 'node')}, and move the {pods} now on them.")
    if roll.outcome == "paused":
        sentences.append(f"The roll has paused. {roll.pause} Run it again, and it resumes.")
    elif not roll.has_succeeded:
        sentences.append("The roll has stopped. Fix the cause and run it again, and it resumes.")
    return sentences


def load_line(loads: dict[str, float]) -> str:
    """Kubernetes moves no running pod, so the last nodes to be upgraded stay the emptiest."""
    if len(loads) < 2 or max(loads.values()) - min(loads.values()) < _NOTABLE_IMBALANCE:
        return ""
    fullest, emptiest = (pick(loads, key=loads.__getitem__) for pick in (max, min))
    return (
        f"The fullest node is now {fullest}, with {loads[fullest]:.0%} of its CPU, memory or pod slots requested, and "
        f"the emptiest is {emptiest}, with {loads[emptiest]:.0%}. Pods spread out again only as they are replaced."
    )


def stats(roll: Roll) -> Json:
    """For set_stats, which AWX hands on to the next job of a workflow."""

    def reasons(*phases: Phase) -> dict[str, str]:
        return {roll.hosts[host].node: roll.hosts[host].reason for host in roll.hosts_in(*phases)}

    return {
        "outcome": roll.outcome,
        "cause": roll.refusal or roll.pause,
        "summary": summary(roll),
        "done": roll.nodes_of(roll.hosts_in(Phase.DONE)),
        "skipped": reasons(Phase.SKIPPED),
        "failed": reasons(Phase.FAILED, *UNDER_WAY),
        "not_started": roll.nodes_of(roll.hosts_in(Phase.DUE, Phase.PREPARED)),
    }
