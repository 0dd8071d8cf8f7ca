# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A plan as sections of plain lines, which each format then dresses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._forecast.findings.traffic import PRE_STOP
from .._forecast.move import AWAIT, DELETE, HAND_OVER, STAY, Move
from .._health.notices import unseen_kinds
from .._model.duration import format_duration
from .._model.finding import BLOCKER, INFO, WARNING, Finding, is_safe
from .._model.raw import Json
from .._model.text import counted, listed, one_line
from .._plan.estimate import ASSUMPTIONS
from .._plan.plan import Plan
from .._plan.readiness.facts import PROBLEM
from .._plan.waves import Wave
from .findings import LOSSES, allow_block, by_subject, count_line, grouped_lines, is_a_loss, of_severity

Lines = list[tuple[int, str]]  # depth and text
READY, ATTENTION, BLOCKED = "ready", "attention", "blocked"
_MOST_WORKLOADS_A_WAVE = 25


class Verdict(NamedTuple):
    level: str
    text: str


class Section(NamedTuple):
    title: str
    lines: Lines
    verbatim: Sequence[str] = ()
    detail: Sequence[tuple[int, str]] = ()  # the lines in full, for a reader who asks for them
    table: Sequence[Sequence[str]] = ()  # its first cell in each row is a state


class Outline(NamedTuple):
    headline: str
    source: str  # which cluster it is about
    sections: list[Section]
    last_line: str
    verdict: str = ""
    is_good: bool = True
    needs_attention: bool = False

    @property
    def level(self) -> str:
        if not self.is_good:
            return BLOCKED
        return ATTENTION if self.needs_attention else READY


def how(move: Move) -> str:
    if move.method == STAY:
        return "stays"
    if move.method == AWAIT or move.pod.finished:
        return "already ending"
    if move.method == HAND_OVER:
        return "handed over, no gap"
    if move.awaited_for:
        return "left to finish"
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
        lines += [(1, text) for text in texts or ["no change is known beforehand, and the tasks run all the same"]]
    for not_due in dict.fromkeys(plan.skipped.values()):
        names = [name for name, why in plan.skipped.items() if why == not_due]
        lines.append((0, f"{listed(names, most=12)}: skipped, {not_due.reason}"))
    if components := plan.kubespray.components:
        lines.append((0, "Kubespray's components"))
        lines += [(1, str(item)) for item in sorted(components, key=lambda item: not item.changes)]
    return lines


def _kind_of(wave: Wave) -> str:
    return ", ".join(filter(None, (wave.role, wave.pool and f"pool {wave.pool}", wave.zone and f"zone {wave.zone}")))


def _wave_counts(plan: Plan) -> Lines:
    lines = []
    for number, wave in enumerate(plan.waves, 1):
        ways = "; ".join(f"{count} {way}" for way, count in Counter(map(how, wave.moves)).most_common())
        pods = f"{counted(len(wave.moves), 'pod')}: {ways}" if wave.moves else "no pod to move"
        lines.append((0, f"Wave {number} ({_kind_of(wave)}): {listed(wave.nodes, most=12)}, with {pods}"))
    return lines + _rebalance(plan)


def _rebalance(plan: Plan) -> Lines:
    moves = counted(plan.moves_to_rebalance, "pod")
    return [(0, f"At the end, the rebalance moves about {moves}.")] if plan.moves_to_rebalance else []


def _wave_moves(plan: Plan) -> Lines:
    lines = []
    for number, wave in enumerate(plan.waves, 1):
        lines.append((0, f"Wave {number} ({_kind_of(wave)}): {listed(wave.nodes, most=12)}"))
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
    return lines + _rebalance(plan)


def outages(plan: Plan) -> Iterator[tuple[int, str, str]]:
    """Yields each foreseen outage, as the wave's number, the workload, and for how long it lasts."""
    for number, wave in enumerate(plan.waves, 1):
        spans = {}
        for move in wave.moves:
            if move.outage and not move.is_node_helper and not move.pod.runs_a_virtual_machine:  # which is migrated
                spans[move.workload.key] = f"until its new pod is Ready ({move.no_handover_reason})"
            for victim in move.victims:
                if victim.outage:
                    end = "its new pod is Ready" if victim.target else f"{move.pod.node} is back"
                    spans[victim.workload.key] = f"until {end} (it is preempted by {move.pod.key})"
        for shortfall in wave.shortfalls:
            if not shortfall.ready and shortfall.stays:
                spans[shortfall.workload.key] = f"while {listed(sorted(shortfall.nodes))} is out (it stays there)"
        for move in wave.moves:
            if move.down_until_uncordon and not move.pod.runs_a_virtual_machine:
                spans[move.workload.key] = f"until {move.pod.node} is back"
        stopped = (finding.workload for finding in wave.findings if finding.code == "vm_shutdown")
        spans.update(dict.fromkeys(stopped, "until the virtual machine is started again"))
        services = (finding for finding in wave.findings if finding.code == "service_down")
        spans.update({finding.workload: f"until {finding.reason}" for finding in services})
        yield from ((number, workload, span) for workload, span in spans.items())


def losses(plan: Plan) -> list[Finding]:
    return [finding for finding in plan.findings if finding.code in LOSSES and is_a_loss(finding.as_dict())]


def worker_batches(plan: Plan, hosts: Mapping[str, str]) -> list[list[str]]:
    return [[hosts.get(name, name) for name in wave.nodes] for wave in plan.waves if wave.role != "control plane"]


def _down(plan: Plan) -> Lines:
    waves: dict[tuple[str, str], list[str]] = {}
    for number, workload, span in outages(plan):
        waves.setdefault((workload, span), []).append(str(number))
    return [
        (0, f"{workload}, in wave{'s' if len(numbers) > 1 else ''} {listed(numbers)}, {span}")
        for (workload, span), numbers in waves.items()
    ]


def _lost(plan: Plan) -> Lines:
    lines = (f"{f.workload or f.name}: {LOSSES[f.code]}{', as allowed' if f.allowed_by else ''}" for f in losses(plan))
    return [(0, line) for line in dict.fromkeys(lines)]


def _requests_at_risk(plan: Plan) -> list[Finding]:
    of_pods = (finding for finding in plan.findings if finding.code == "requests_at_risk" and finding.kind == "Pod")
    return [finding for finding in of_pods if not finding.allowed_by]


def _at_risk(plan: Plan) -> Lines:
    by_reason: dict[str, list[str]] = {}
    for finding in _requests_at_risk(plan):
        by_reason.setdefault(finding.reason, []).append(finding.workload)
    lines = [(0, f"{listed(workloads, most=8)}: {reason}") for reason, workloads in by_reason.items()]
    return [*lines, (1, f"Fix: {PRE_STOP}")] if lines else []


def _blockers_and_warnings(plan: Plan) -> tuple[Lines, Lines]:
    """Returns the lines of the blockers and those of the warnings.

    A workload that has both is listed once, among the blockers. The rules have a section of their own.
    """
    groups = by_subject(replace(f, rule=()).as_dict() for f in plan.findings if f.severity != INFO).values()
    blocked = [finding for group in groups if of_severity(group, BLOCKER) for finding in group]
    warned = [finding for group in groups if not of_severity(group, BLOCKER) for finding in group]
    for finding in of_severity(blocked, WARNING):
        finding["code"] += ", a warning"
    return grouped_lines(blocked), grouped_lines(warned)


def _notes(plan: Plan) -> Lines:
    routine = {f.name for f in plan.findings if f.code == "budget_waits" and f.severity == INFO and not f.allowed_by}
    text = f"Their operator is expected to open {counted(len(routine), 'PodDisruptionBudget')} after each cordon"
    budgets = [f"{text}: {listed(sorted(routine), most=2)}"] if routine else []
    return [(0, line) for line in (*plan.notes, *plan.kubespray.notes, *budgets)]


def readiness_section(plan: Plan) -> Section:
    table = [(row.state, f"{row.subject} {row.version}".strip(), row.detail) for row in plan.readiness]
    return Section("Readiness", [], table=[tuple(map(one_line, row)) for row in table])


def source_line(source: Json) -> str:
    name = f"{source['name']}, " if source.get("name") else ""
    if "snapshot" in source:
        return f"The cluster is {name}the snapshot {source['snapshot']}."
    if "server" not in source:
        return f"The cluster {source['name']} was not reached." if name else "The cluster was not reached."
    context = f", of the context {source['context']}" if source.get("context") else ""
    return f"The cluster is {name}{source['server']}{context}."


def outline_of(plan: Plan, how_to_apply: str, source: Json) -> Outline:
    """Lays out a plan. With no `how_to_apply`, the plan is being applied already."""
    findings = [finding.as_dict() for finding in plan.findings if finding.severity != INFO or finding.would_block]
    accepted = [{**finding, "fix": ""} for finding in findings if finding["would_block"]]
    blockers, warnings = _blockers_and_warnings(plan)
    moved = sum(move.method != STAY for wave in plan.waves for move in wave.moves)
    verdict, has_seen_pods = verdict_of(plan), "Pod" not in unseen_kinds(plan.findings)
    nothing, unknown = [(0, "nothing")], [(0, "unknown, since the pods were not all seen")]
    none_foreseen = nothing if has_seen_pods else unknown
    moves = Section("Will move", _wave_counts(plan) or nothing, detail=_wave_moves(plan))
    sections = [
        readiness_section(plan),
        Section("Duration", _duration(plan)),
        Section("Blockers", blockers),
        Section("Route", plan.kubespray.route),
        Section("Blockers that your rules accept", grouped_lines(accepted)),
        Section("Will be down", _down(plan) or none_foreseen),
        Section("Will be lost", _lost(plan) or none_foreseen),
        Section("May lose a few requests", _at_risk(plan)),
        Section("To accept the blockers instead of fixing them", [], allow_block(findings, "safeupgrade_allow")),
        Section("Warnings", warnings),
        Section("For information", _notes(plan)),
        Section("Will change", _changes(plan) or nothing),
        moves if has_seen_pods else Section("Will move", unknown),
    ]
    sizes = f"{counted(len(plan.changes), 'node')} in {counted(len(plan.waves), 'wave')}"
    sizes += f", {counted(moved, 'pod move')}" if has_seen_pods else ""
    if not how_to_apply:
        last_line = ""
    elif not plan.waves:
        last_line = "Nothing to apply: no node is due."
    else:
        last_line = f"{'Fix or allow the blockers. Then, to' if blockers else 'To'} apply: {how_to_apply}"
    return Outline(
        f"Upgrade plan{f' for {plan.target}' if plan.target else ''}: {sizes}; {count_line(findings)}",
        one_line(source_line(source)),
        [
            Section(title, _one_line_each(lines), list(map(one_line, verbatim)), _one_line_each(detail), table)
            for title, lines, verbatim, detail, table in sections
            if lines or verbatim or table
        ],
        last_line,
        verdict.text,
        verdict.level != BLOCKED,
        verdict.level == ATTENTION,
    )


def verdict_of(plan: Plan) -> Verdict:
    is_blocked = any(finding.severity == BLOCKER for finding in plan.findings)
    if "Pod" in unseen_kinds(plan.findings):
        text = "No verdict: the cluster's pods were not all seen, so outages and losses cannot be foreseen."
        return Verdict(BLOCKED if is_blocked else ATTENTION, text)
    if is_blocked:
        return Verdict(BLOCKED, "Not ready: the roll would refuse to start.")
    if reservations := list(_reservations(plan)):
        return Verdict(ATTENTION, f"Needs attention: {'; '.join(reservations)}.")
    return Verdict(READY, "Ready, with no outage foreseen." if plan.waves else "Nothing to do.")


def _reservations(plan: Plan) -> Iterator[str]:
    down = {subject for _, subject, _ in outages(plan)}
    services = sum(subject.startswith("Service ") for subject in down)
    for count, noun in ((len(down) - services, "workload"), (services, "Service")):
        if count:
            yield f"{counted(count, noun)} will be down for a time"
    if losses(plan):
        yield "something will be lost"
    if at_risk := {finding.workload for finding in _requests_at_risk(plan)}:
        yield f"{counted(len(at_risk), 'workload')} may lose a few requests"
    if problems := sum(row.state == PROBLEM for row in plan.readiness):
        yield f"the readiness table has {counted(problems, 'problem')}"
    if skipped := {finding.node for finding in plan.findings if finding.skips_node}:
        yield f"{counted(len(skipped), 'node')} will be skipped"
    if not is_safe(plan.findings):
        yield "a drain may not succeed"
    if unseen := unseen_kinds(plan.findings):
        yield f"no {' or '.join(unseen)} was seen"


def _duration(plan: Plan) -> Lines:
    about = format_duration(60 * round(plan.seconds / 60))
    if plan.longest_waits:
        longest = format_duration(60 * round((plan.seconds + plan.longest_waits) / 60))
        about += f", or up to {longest} if Jobs and pods with long grace periods take all the time that they may"
    return [(0, f"About {about}. {ASSUMPTIONS}")] if plan.waves else []


def _one_line_each(lines: Sequence[tuple[int, str]]) -> Lines:
    return [(depth, one_line(text)) for depth, text in lines]


def abridged(outline: Outline) -> Outline:
    """Leaves out what a roll that is starting tells anyway, or what needs nobody's attention."""
    routine = ("Readiness", "Will change", "Will move")
    sections = (section for section in outline.sections if section.title not in routine)
    return outline._replace(sections=[section for section in sections if section.lines != [(0, "nothing")]])


def section_text(section: Section, *, with_detail: bool = False) -> str:
    shown = section.detail if with_detail and section.detail else section.lines
    lines = [f"{'  ' * depth}{text}" for depth, text in shown]
    lines += [f"{state:<12}{subject}: {detail}" for state, subject, detail in section.table]
    return "\n  ".join((section.title, *lines, *section.verbatim))


def as_text(outline: Outline, *, with_detail: bool) -> str:
    sections = (section_text(section, with_detail=with_detail) for section in outline.sections)
    return (
        "\n\n".join((f"{outline.headline}\n{outline.source}\n{outline.verdict}", *sections, outline.last_line)).rstrip()
        + "\n"
    )
