# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Findings as text for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._model.finding import BLOCKER, WARNING, rule_text
from .._model.raw import Json
from .._model.text import counted, listed

LOSSES = {
    "claim_deleted": "the data on its claim, which someone has deleted",
    "emptydir_data": "its emptyDir data",
    "hostpath_data": "the use of its hostPath data, which stays on the node",
    "job_interrupted": "its run, which fails",
    "unmanaged_pod": "the pod itself, which nothing replaces",
}


def is_a_loss(finding: Json) -> bool:
    return finding["code"] in LOSSES and (finding["severity"] == BLOCKER or finding["would_block"])


def of_severity(findings: Iterable[Json], severity: str) -> list[Json]:
    return [finding for finding in findings if finding["severity"] == severity]


def by_subject(findings: Iterable[Json]) -> dict[str, list[Json]]:
    """Groups the findings by workload, or by their object where there is none."""
    groups: dict[str, list[Json]] = {}
    for finding in findings:
        name = "/".join(filter(None, (finding["namespace"], finding["name"])))
        groups.setdefault(finding["workload"] or f"{finding['kind']} {name}".strip() or "Options", []).append(finding)
    return groups


def grouped_lines(findings: Iterable[Json]) -> list[tuple[int, str]]:
    """Returns the findings' lines, each with its depth. Findings that share a fix share its line."""
    lines = []
    for subject, group in by_subject(findings).items():
        lines.append((0, subject))
        by_fix: dict[str, list[Json]] = {}
        for finding in group:
            by_fix.setdefault(finding["fix"], []).append(finding)
        for fix, same_fix in by_fix.items():
            lines += [(1, message) for message in _messages(same_fix)]
            lines += [(2, f"Fix: {fix}")] if fix else []
    return lines


def _messages(findings: Iterable[Json]) -> list[str]:
    """Returns the findings' messages. One message stands for all that differ only in the pod's name."""
    alike: dict[str, dict[str, str]] = {}
    for finding in findings:
        message = f"[{finding['code']}] {finding['message']}"
        pattern = message.replace(finding["name"], "") if finding["kind"] == "Pod" else message
        alike.setdefault(pattern, {})[message] = finding["name"]
    messages = []
    for by_message in alike.values():
        first, *others = by_message
        messages.append(
            f"{first} The same holds for {listed([by_message[other] for other in others], most=3)}."
            if others
            else first
        )
    return messages


def allow_rules(findings: Iterable[Json]) -> list[Json]:
    rules = (finding["rule"] for finding in of_severity(findings, BLOCKER) if finding["rule"])
    return list({rule_text(rule.items()): rule for rule in rules}.values())


def allow_block(findings: Iterable[Json], variable: str) -> list[str]:
    rules = [f"  - {rule_text(rule.items())}" for rule in allow_rules(findings)]
    return [f"{variable}:", *rules] if rules else []


def failing(findings: Sequence[Json], fail_on: str) -> list[Json]:
    severities = {"blocker": (BLOCKER,), "warning": (BLOCKER, WARNING), "never": ()}[fail_on]
    return [finding for finding in findings if finding["severity"] in severities]


def _entries(findings: Sequence[Json]) -> int:
    return sum(depth == 1 for depth, _ in grouped_lines(findings))


def count_line(findings: Sequence[Json]) -> str:
    """Returns a line that counts the lists' entries, where one stands for all of a workload's pods that are alike."""
    blockers, warnings = (
        counted(_entries(of_severity(findings, severity)), severity) for severity in (BLOCKER, WARNING)
    )
    accepted = _entries([finding for finding in findings if finding.get("would_block")])
    return f"{blockers}, {warnings}, {counted(accepted, 'accepted blocker')}" if accepted else f"{blockers}, {warnings}"


def listing(headline: str, findings: Sequence[Json]) -> str:
    lines = (f"{'  ' * (depth + 1)}{text}" for depth, text in grouped_lines(findings))
    return "\n".join((headline, *lines))


def full_report(title: str, findings: Sequence[Json], *, with_warnings: bool = True) -> str:
    """Returns the report of the warnings and blockers, or "" if there is nothing to list."""
    groups = {
        "Warnings": of_severity(findings, WARNING) if with_warnings else [],
        "Blockers": of_severity(findings, BLOCKER),
    }
    parts = [listing(heading, group) for heading, group in groups.items() if group]
    if rules := allow_block(findings, "safeupgrade_allow"):
        parts += ["To accept the blockers instead of fixing them:", *rules]
    return "\n".join((f"{title}: {count_line(findings)}.", *parts)) if parts else ""


def merged(results: Iterable[Json]) -> list[Json]:
    reported = (finding for result in results for finding in result.get("findings", ()))
    return list({(finding["code"], finding["severity"], finding["message"]): finding for finding in reported}.values())
