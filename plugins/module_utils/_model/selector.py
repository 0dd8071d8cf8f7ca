# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Label selectors, in the API's form and in kubectl's."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from .errors import UserError
from .raw import Json, Labels

_INTEGER = re.compile(r"[+-]?[0-9]+")
_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?/)?{_NAME}"
_CLAUSE = re.compile(
    rf"(?P<absent>!)\s*(?P<lacked>{_KEY})"
    rf"|(?P<key>{_KEY})(?:\s*(?P<sign>==|!=|=|>|<)\s*(?P<value>{_NAME})?"
    rf"|\s+(?P<word>in|notin)\s*\((?P<values>\s*(?:{_NAME})?(?:\s*,\s*(?:{_NAME})?)*)\s*\))?"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        if self.operator == "In":
            return value in self.values
        if self.operator == "NotIn":
            return value not in self.values
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        if value is None or len(self.values) != 1 or not all(map(_is_int64, (value, *self.values))):
            return False
        bound = int(self.values[0])
        return int(value) > bound if self.operator == "Gt" else self.operator == "Lt" and int(value) < bound

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) == 1:
            return self.key + {"In": "=", "NotIn": "!=", "Gt": ">"}.get(self.operator, "<") + self.values[0]
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(NamedTuple):
    """All requirements must hold, so one without any matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Labels) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 - all() is twice as slow, and this is the hottest loop
            if not requirement.holds(labels):
                return False
        return True

    def anchors(self) -> list[Requirement]:
        """Returns the requirements that an index can answer."""
        return [requirement for requirement in self.requirements if requirement.operator == "In"]

    def without(self, answered: Requirement) -> Selector:
        return Selector(tuple([requirement for requirement in self.requirements if requirement is not answered]))

    def uses(self, key: str) -> bool:
        return any(requirement.key == key for requirement in self.requirements)

    def narrowed(self, keys: Iterable[str], labels: Labels, operator: str = "In") -> Selector:
        """Returns the selector with `matchLabelKeys` merged in."""
        extra = tuple(Requirement(key, operator, (labels[key],)) for key in keys if key in labels)
        return Selector(self.requirements + extra) if extra else self

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


EVERYTHING = Selector()
NOTHING = Selector((Requirement("", "In"),))


def _is_int64(text: str) -> bool:
    return bool(_INTEGER.fullmatch(text)) and -(2**63) <= int(text) < 2**63


def requirements_of(expressions: Iterable[Json] | None) -> tuple[Requirement, ...]:
    return tuple(
        Requirement(item["key"], item.get("operator", "In"), tuple(sorted(set(item.get("values") or ()))))
        for item in expressions or ()
    )


def equal_to(labels: Labels | None) -> Selector:
    return Selector(tuple([Requirement(key, "In", (value,)) for key, value in sorted((labels or {}).items())]))


def selector_of(raw: Json | None) -> Selector:
    """Parses a LabelSelector. Null selects nothing, and `{}` selects everything."""
    if raw is None:
        return NOTHING
    selector = equal_to(raw.get("matchLabels"))
    expressions = raw.get("matchExpressions")
    return Selector(selector.requirements + requirements_of(expressions)) if expressions else selector


def parse_selector(text: str, option: str) -> Selector:
    """Parses a selector as `kubectl --selector` takes it."""
    clauses = re.split(r",(?![^()]*\))", text) if text.strip() else []
    return Selector(tuple(_parse_clause(clause.strip(), option) for clause in clauses))


def _parse_clause(clause: str, option: str) -> Requirement:
    match = _CLAUSE.fullmatch(clause)
    if not match or (match["sign"] in (">", "<") and not _is_int64(match["value"] or "")):
        raise UserError(f"{option}: {clause!r} is not a label selector such as app=web, tier in (a,b) or !canary.")
    if match["absent"]:
        return Requirement(match["lacked"], "DoesNotExist")
    if match["sign"]:
        return Requirement(match["key"], _OPERATORS[match["sign"]], (match["value"] or "",))
    if match["word"]:
        values = {value.strip() for value in match["values"].split(",")}
        return Requirement(match["key"], _OPERATORS[match["word"]], tuple(sorted(values)))
    return Requirement(match["key"], "Exists")
