# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Lets a roll begin only once the same upgrade has succeeded on another cluster, and has run there for a while."""

from __future__ import annotations

from pathlib import Path

from ....module_utils._model.duration import format_duration, parse_duration
from ....module_utils._model.errors import UserError
from ....module_utils._model.raw import Json, epoch
from ....module_utils._model.version import version_in
from ..._record_file import UnreadableRecordError, runs_in
from ..._variables import Variables
from ..state import Roll
from ..step import Step
from .control import Control

VARIABLE = "safeupgrade_staging"


class Staging(Control):
    def __init__(self, variables: Variables, run_started: float) -> None:
        given = variables.mapping(VARIABLE)
        if given and not (given.get("record") and given.keys() <= {"record", "soak"}):
            raise UserError(
                f"{VARIABLE} must have the keys record and soak, such as {{record: staging.json, soak: 24h}}."
            )
        self.record = Path(str(given["record"])).expanduser().resolve() if given else None
        self.soak = parse_duration(given.get("soak") or 0, f"{VARIABLE}: soak")
        if self.record == Path(variables.text("safeupgrade_record")).expanduser().resolve():
            raise UserError(
                f"{VARIABLE} names this run's own record. Give each cluster a safeupgrade_record of its own."
            )

    def begin(self, step: Step) -> None:
        if self.record and not step.roll.settings.driver.undoes:  # A way back has nothing to prove.
            if objection := self.objection(step):
                raise UserError(objection)
            step.roll.notes.passed["staging"] = f"the record of staging, {self.record}"

    def objection(self, step: Step) -> str:
        if not self.record:
            return ""
        if not self.record.exists():
            return f"Staging's record, {self.record}, does not exist."
        try:
            why = _why_not(runs_in(self.record)[-1], step.roll, step.play.now() - self.soak)
        except UnreadableRecordError as error:
            return f"{VARIABLE}: {error}"
        except (UserError, LookupError, TypeError, ValueError):
            return f"{VARIABLE}: {self.record} cannot be read as a file that safeupgrade_record has written."
        return why and f"Staging's last run, in {self.record}, {why}."


def _why_not(run: Json, roll: Roll, latest_end: float) -> str:
    version, roles = roll.work.version, {roll.access.role_of(own.node) for own in roll.nodes.values()}
    if run["outcome"] != "succeeded":
        return f"has not succeeded, but is {run['outcome']}"
    has_other_work = run.get("work", roll.digest) != roll.digest
    if version and not run["version"] and has_other_work:
        return f"did not install {version}. It had other tags or another task file"
    if (version_in(run["version"]) or run["version"]) != (version_in(version) or version):
        return f"was for {run['version'] or 'no version'}, and this one is for {version or 'no version'}"
    if not version and run["roll"] != roll.name:
        return f"was of the roll {run['roll']}, and this one is of {roll.name}"
    if not version and has_other_work:
        return "had other tags or another task file"
    if left_out := roles.intersection(run.get("roles_left_out", ())):
        return f"did the work on no {min(left_out).replace('_', '-')} node"
    left = epoch(run["written_at"]) - latest_end
    return f"ended at {run['written_at']}, so its soak has {format_duration(left)} to go" if left > 0 else ""
