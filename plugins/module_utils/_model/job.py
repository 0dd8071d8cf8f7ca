# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the loss of a pod costs its Job."""

from __future__ import annotations

from typing import NamedTuple

from .raw import Json, dig, whole

INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"
_EXIT_CODES_OF_AN_EVICTION = {137, 143}


class Retries(NamedTuple):
    left: int  # how many more pods the Job may lose
    per_index: int | None


def retries_of(spec: Json, status: Json) -> Retries | None:
    """Returns the retries that a Job has left, or None if an eviction does not count against them."""
    action = _action_on_eviction(dig(spec, "podFailurePolicy", "rules") or [])
    if action != "Count":
        return None if action == "Ignore" else Retries(0, None)
    per_index = spec.get("backoffLimitPerIndex")
    limit = whole(spec.get("backoffLimit"), 6 if per_index is None else 2**31 - 1)
    return Retries(limit - whole(status.get("failed")), None if per_index is None else whole(per_index))


def _action_on_eviction(rules: list[Json]) -> str:
    """Returns the action that a Job's pod failure policy takes on an eviction.

    The first rule that matches decides. The exit code is not known, so a rule on it counts if it may do harm.
    """
    for rule in rules:
        patterns = ((item["type"], item.get("status", "True")) for item in rule.get("onPodConditions") or ())
        codes = _matched_exit_codes(rule.get("onExitCodes"))
        is_certain = ("DisruptionTarget", "True") in patterns or codes == _EXIT_CODES_OF_AN_EVICTION
        if is_certain or (codes and rule["action"].startswith("Fail")):
            return str(rule["action"])
    return "Count"


def _matched_exit_codes(requirement: Json | None) -> set[int]:
    if not requirement:
        return set()
    listed = _EXIT_CODES_OF_AN_EVICTION.intersection(requirement["values"])
    return listed if requirement["operator"] == "In" else _EXIT_CODES_OF_AN_EVICTION - listed
