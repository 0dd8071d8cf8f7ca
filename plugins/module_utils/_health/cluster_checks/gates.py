# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Every gate holds: the data has its copies again, and so does whatever else the user asks for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._model.annotations import short_digest
from ..._model.finding import BLOCKER, WARNING, Finding
from ..._model.gate import Gate, GatedObject, GateReading
from ..._model.raw import Json, dig, key_of, timestamp
from ..._model.text import listed
from ..context import ClusterContext
from ..issue import HealthIssue, about_cluster

_REFRESH = 15  # seconds within which the operators that do not date their status bring it up to date
_LONG_STALE = 600
_STATUS_FIELD = re.compile(r"status(?:\.\w+)+")
_WAIT = "Wait until it does. If that takes long, raise the gate's timeout in safeupgrade_gates."


def gates_hold(context: ClusterContext) -> Iterator[HealthIssue]:
    history = context.history
    issues = [issue for reading in context.gates for issue in _issues(context, reading)]
    if history:
        issues = [issue if history.is_unbroken(issue.key) else issue._replace(key="") for issue in issues]
        history.never_passed = [issue.key for issue in issues]
        history.gates_passed = {reading.gate.name: _passing(reading) for reading in context.gates if reading.objects}
    for issue in issues:
        finding = issue.finding
        if context.awaits_a_node and finding.severity == BLOCKER:
            finding = replace(finding, severity=WARNING, message=f"{finding.message} A node is out for maintenance.")
        # A warning keeps its key only if it is old. So it stays in the next baseline, and a new one never blocks.
        has_a_key = finding.severity == BLOCKER or (issue.key and context.was_known(issue.key))
        yield HealthIssue(finding, issue.key if has_a_key else "")


def _passing(reading: GateReading) -> int:
    return sum(all(_only_warns(reading.gate, raw, item) for item in unmet) for raw, unmet in reading.objects)


def _issues(context: ClusterContext, reading: GateReading) -> Iterator[HealthIssue]:
    gate = reading.gate
    if reading.error or not (reading.objects or gate.is_built_in):
        message = f"The gate {gate.name} was not checked: {reading.error or f'it matches no {gate.kind}'}."
        remedy = "See docs/rbac.md." if reading.error else "Check its namespace and its selector."
        yield HealthIssue(about_cluster(gate.name, "not_checked", message, remedy, WARNING))
    for item in reading.objects:
        for expression in _note_unmet(context, gate, item):
            # What the user requires is required from the start, so no baseline excuses it.
            is_excusable = gate.is_built_in or context.rolls_back
            key = _key(gate, item.raw, expression) if is_excusable else ""
            yield HealthIssue(_unmet_finding(gate, item, expression), key)
        if gate.is_built_in and not context.cluster.from_file:
            yield from _staleness(context, gate, item.raw)


def _key(gate: Gate, raw: Json, expression: str) -> str:
    return f"gate {gate.name} {key_of(raw)} {short_digest(expression)}"


def _note_unmet(context: ClusterContext, gate: Gate, item: GatedObject) -> Sequence[str]:
    """Gives the expressions that an object does not meet. While its state is unknown, its last verdict stands."""
    if not gate.unknown_at:
        return item.unmet
    history, name = context.history, f"{gate.name} {key_of(item.raw)}"
    last_unmet = history.last_unmet if history else {}
    if _has_value(item.raw, gate.unknown_at):
        old = [expression for expression in gate.require if context.was_known(_key(gate, item.raw, expression))]
        return item.unmet or last_unmet.get(name, old)
    # A fault that comes to light in an object that was never seen to pass may be old, so it is not kept.
    if not item.unmet or name in last_unmet or (history and history.never_passed is None):
        last_unmet[name] = list(item.unmet)
    return item.unmet


def _has_value(raw: Json, field_and_value: Sequence[str]) -> bool:
    path, value = field_and_value
    return bool(dig(raw, *path.split(".")) == value)


def _only_warns(gate: Gate, raw: Json, expression: str) -> bool:
    return bool(gate.warns_at) and gate.warns_at[0] in expression and _has_value(raw, gate.warns_at)


def _unmet_finding(gate: Gate, item: GatedObject, expression: str) -> Finding:
    raw = item.raw
    if expression not in item.unmet:
        return _finding(gate, raw, f"it did not when its state was last known, and {' is now '.join(gate.unknown_at)}")
    why = _why(gate, raw, expression)
    if not _only_warns(gate, raw, expression):
        return _finding(gate, raw, why)
    message = f"The gate {gate.name} warns of {gate.kind} {key_of(raw)}: {why}."
    remedy = f"The roll does not wait for that. {gate.advice}".strip()
    return replace(_finding(gate, raw, why), severity=WARNING, message=message, remedy=remedy)


def _staleness(context: ClusterContext, gate: Gate, raw: Json) -> Iterator[HealthIssue]:
    cluster = context.cluster
    returned = max(context.history.returned.values(), default="") if context.history else ""
    if not gate.checked_at:
        if returned > timestamp(cluster.now - _REFRESH):
            yield _routine(_finding(gate, raw, "its operator may not have seen the node's return yet"))
        return
    checked = str(dig(raw, *gate.checked_at.split(".")) or "")
    if checked < timestamp(cluster.now - _LONG_STALE):
        yield HealthIssue(_finding(gate, raw, "its status is not being updated"), f"gate {gate.name} {key_of(raw)}")
    elif checked < returned:
        yield _routine(_finding(gate, raw, "its status is older than the node's return"))


def _routine(finding: Finding) -> HealthIssue:
    return HealthIssue(replace(finding, is_routine=True))


def _why(gate: Gate, raw: Json, expression: str) -> str:
    """Quotes the fields that an expression reads, but only of the status, since the rest may be secret."""
    shown = []
    for path in dict.fromkeys(_STATUS_FIELD.findall(expression)):
        value = dig(raw, *path.split("."))
        if isinstance(value, (str, int)):
            shown.append(f"{path} is {value}")
        elif isinstance(value, dict) and gate.is_built_in:
            shown.append(f"{path} has {listed(sorted(value))}")
    return ", and ".join(shown if gate.is_built_in and shown else [f"{expression} is not true", *shown])


def _finding(gate: Gate, raw: Json, why: str) -> Finding:
    meta = raw["metadata"]
    message = f"{gate.kind} {key_of(raw)} does not pass the gate {gate.name}: {why}."
    remedy = f"{_WAIT} {gate.advice}".strip()
    namespace = meta.get("namespace", "")
    return Finding("data_not_synced", BLOCKER, gate.kind, namespace, meta["name"], message, remedy, reason=gate.name)
