# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A plan as sections of plain lines, which each format then dresses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .._forecast.move import AWAIT, DELETE, HAND_OVER, STAY, Move
from .._model.finding import BLOCKER, WARNING, Finding
from .._model.text import counted, listed, one_line
from .._plan.plan import Plan
from .findings import allow_block, count_line, grouped_lines, of_severity

Lines = list[tuple[int, str]]  # depth and text
_MOST_WORKLOADS_A_WAVE = 25


class Section(NamedTuple):
    title: str
    lines: Lines
    verbatim: list[str] = []  # noqa: RUF012 - never changed


class Outline(NamedTuple):
    headline: str
    sections: list[Section]
    last_line: str


def how(move: Move) -> str:
    if move.method == STAY:
        return "stays"
    if move.method == AWAIT or move.pod.finished:
        return "already ending"
    if move.method == HAND_OVER:
        return "handed over, no gap"
    verb = "blocked" if move.blocked else "deleted" if move.method == DELETE else "evicted"
    if move.replacement_spec is None:
        return f"{verb}, not replaced"
    if move.unschedulable:
        return f"{verb}, Pending until its node is back"
    return f"{verb} once its operator lets go" if move.opened_by else verb


def _changes(plan: Plan) -> Lines:
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, changes in plan.changes.items():
        alike.setdefault(tuple(map(str, changes)), []).append(name)
    lines = []
    for texts, names in alike.items():
        lines.append((0, listed(names, most=12)))
        lines += [(1, text) for text in texts or ["no version or setting to change: the tasks run all the same"]]
    for reason in dict.fromkeys(plan.skipped.values()):
        lines.append(
            (0, f"{listed((n for n, why in plan.skipped.items() if why == reason), most=12)}: skipped, {reason}")
        )
    return lines


def _waves(plan: Plan) -> Lines:
    lines = []
    for number, wave in enumerate(plan.waves, 1):
        lines.append((0, f"Wave {number} ({wave.role}): {listed(wave.nodes, most=12)}"))
        groups: dict[tuple[str, str], list[Move]] = {}
        for move in wave.moves:
            groups.setdefault((move.workload.key, how(move)), []).append(move)
        # Plain evictions are the ones to leave out of a long list.
        ordered = sorted(groups, key=lambda group: (group[1] == "evicted", group))
        for workload, way in ordered[:_MOST_WORKLOADS_A_WAVE]:
            moves = groups[workload, way]
            targets = listed(sorted(move.target for move in moves if move.target), most=4)
            pods = moves[0].pod.name if len(moves) == 1 else counted(len(moves), "pod")
            lines.append((1, f"{workload}: {pods} {way}{f' -> {targets}' if targets else ''}"))
        rest: Counter[str] = Counter()
        for group in ordered[_MOST_WORKLOADS_A_WAVE:]:
            rest[group[1]] += len(groups[group])
        lines += [(1, f"and {counted(count, 'more pod')} {way}") for way, count in rest.items()]
        lines += [] if wave.moves else [(1, "no pod to move")]
    return lines


def outages(plan: Plan) -> Iterator[tuple[int, Move, str]]:
    """The wave's number, the move, and for how long."""
    for number, wave in enumerate(plan.waves, 1):
        for move in {move.workload: move for move in wave.moves if move.down_until_uncordon or move.outage}.values():
            if move.down_until_uncordon:
                yield number, move, f"until {move.pod.node} is back"
            else:
                yield number, move, f"until its new pod is Ready ({move.no_handover_reason})"


def losses(plan: Plan) -> list[Finding]:
    return [finding for finding in plan.findings if finding.code in ("emptydir_data", "unmanaged_pod")]


def worker_batches(plan: Plan, hosts: Mapping[str, str]) -> list[list[str]]:
    return [[hosts.get(name, name) for name in wave.nodes] for wave in plan.waves if wave.role != "control plane"]


def _for_kubespray(plan: Plan, hosts: Mapping[str, str]) -> list[str]:
    batches = worker_batches(plan, hosts)
    done = [hosts.get(name, name) for name in plan.skipped if name not in plan.control_plane]
    if not batches:
        return []
    # Kubespray visits every host, so those that need nothing follow, one at a time.
    order = [*(host for batch in batches for host in batch), *done]
    serial = [*map(len, batches), *([1] if done else [])]
    return [f"order of [kube_node]: {' '.join(order)}", f"-e '{{\"serial\": {serial}}}'"]


def outline_of(plan: Plan, hosts: Mapping[str, str], how_to_apply: str) -> Outline:
    findings = [finding.as_dict() for finding in plan.findings if finding.severity in (BLOCKER, WARNING)]
    blockers, warnings = of_severity(findings, BLOCKER), of_severity(findings, WARNING)
    moved = sum(move.method != STAY for wave in plan.waves for move in wave.moves)
    down = [(0, f"{move.workload.key}, in wave {number}, {span}") for number, move, span in outages(plan)]
    lost = [(0, finding.message + (" Allowed." if finding.allowed_by else "")) for finding in losses(plan)]
    sections = [
        Section("Will change", _changes(plan) or [(0, "nothing")]),
        Section("Will move", _waves(plan) or [(0, "nothing")]),
        Section("Will be down", down or [(0, "nothing")]),
        Section("Will be lost", lost or [(0, "nothing")]),
        Section("The same waves in kubespray", [], _for_kubespray(plan, hosts)),
        Section("Warnings", grouped_lines(warnings)),
        Section("Blockers", grouped_lines(blockers)),
        Section("To accept the blockers instead of curing them", [], allow_block(blockers, "safeupgrade_allow")),
    ]
    sizes = f"{counted(len(plan.changes), 'node')} in {counted(len(plan.waves), 'wave')}, {counted(moved, 'pod move')}"
    if not plan.waves:
        last_line = "Nothing to apply: no node is due."
    else:
        last_line = f"{'Cure or allow the blockers. Then, to' if blockers else 'To'} apply: {how_to_apply}"
    return Outline(
        f"Upgrade plan{f' for {plan.target}' if plan.target else ''}: {sizes}; {count_line(findings)}",
        [
            Section(title, [(depth, one_line(text)) for depth, text in lines], list(map(one_line, verbatim)))
            for title, lines, verbatim in sections
            if lines or verbatim
        ],
        last_line,
    )


def as_text(outline: Outline) -> str:
    lines = [outline.headline]
    for section in outline.sections:
        lines += ["", section.title, *(f"{'  ' * (depth + 1)}{text}" for depth, text in section.lines)]
        lines += [f"  {text}" for text in section.verbatim]
    return "\n".join((*lines, "", outline.last_line, ""))
