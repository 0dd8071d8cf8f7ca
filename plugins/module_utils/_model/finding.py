# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Findings: what every module reports."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from .codes import CODES
from .raw import Json
from .text import one_line

BLOCKER, WARNING, INFO = "blocker", "warning", "info"

_PLAIN_YAML = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][-a-z0-9_.]*", re.IGNORECASE)


@dataclass(frozen=True)
class Finding:
    code: str
    severity: str
    kind: str
    namespace: str
    name: str
    message: str
    remedy: str = ""
    workload: str = ""
    node: str = ""
    rule: tuple[tuple[str, str], ...] = ()  # the narrowest allow rule that accepts it
    allowed_by: tuple[str, ...] = ()
    reason: str = ""  # the part of its message that others of its code may share
    would_block: bool = False  # but for those rules
    is_routine: bool = False  # it follows every node's return, and waiting for it is no news
    is_final: bool = False  # no waiting can cure it
    skips_node: bool = False  # it would block, but the user has asked to skip such a node

    def __post_init__(self) -> None:
        if self.code not in CODES:
            raise ValueError(f"{self.code} is not in the table of codes")

    @property
    def offered_rule(self) -> tuple[tuple[str, str], ...]:
        return self.rule if self.allowed_by or not CODES[self.code].is_grave else ()

    @property
    def topic(self) -> str:
        """The same for two findings that tell the same, though a pod has been replaced in between."""
        return f"{self.code} {self.workload or f'{self.namespace}/{self.name}'}"

    @property
    def fix(self) -> str:
        if self.severity != BLOCKER or not self.offered_rule:
            return self.remedy
        return f"{self.remedy} Or accept it with the allow rule {rule_text(self.rule)}"

    def softened(self) -> Finding:
        """Makes a blocker a warning, where the user has asked to skip its node and go on."""
        if self.severity != BLOCKER:
            return self
        message = f"{self.message} So {self.node} is skipped."
        return replace(self, severity=WARNING, message=message, remedy=self.fix, skips_node=True)

    def as_dict(self) -> Json:
        text = {
            name: one_line(getattr(self, name))
            for name in ("code", "severity", "kind", "namespace", "name", "message", "fix", "workload", "node")
        }
        rule = dict(self.offered_rule) or None
        return {**text, "allowed": bool(self.allowed_by), "would_block": self.would_block, "rule": rule}


def rule_text(rule: Iterable[tuple[str, str]]) -> str:
    """Writes a rule as YAML to paste into a playbook, where braces in a name would start a template."""

    def scalar(value: str) -> str:
        return value if _PLAIN_YAML.fullmatch(value) else json.dumps(re.sub("[{}]", "?", value))

    return "{" + ", ".join(f"{key}: {scalar(value)}" for key, value in rule) + "}"


def blockers(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == BLOCKER]


def is_safe(findings: Iterable[Finding]) -> bool:
    return not any(f.severity == BLOCKER or (CODES[f.code].is_doubt and f.severity == WARNING) for f in findings)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    rank = {BLOCKER: 0, WARNING: 1, INFO: 2}

    def place(finding: Finding) -> tuple[object, ...]:
        subject = (finding.workload, finding.code, finding.namespace, finding.name)
        return (rank[finding.severity], *subject, finding.message, finding.node)

    return sorted(set(findings), key=place)
