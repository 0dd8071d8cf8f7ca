# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Keeps the record of what happened to each node. It is written at each step."""

from __future__ import annotations

from dataclasses import asdict

from ....module_utils._model.errors import UserError
from ....module_utils._model.raw import Json, timestamp
from ....module_utils._model.text import counted
from ....module_utils._model.version import version_in
from ..._record_file import RecordFile
from ..._variables import Variables
from ..state import Phase, Roll
from ..step import Step
from .control import Control


class Record(Control):
    def __init__(self, variables: Variables, run_started: float) -> None:
        path = variables.text("safeupgrade_record")
        formats = " ".join(map(str, variables.items("safeupgrade_record_formats"))).replace(",", " ").split()
        if formats and not path:
            raise UserError("safeupgrade_record_formats needs safeupgrade_record, which names the file.")
        self.file = RecordFile(path, formats) if path else None

    def begin(self, step: Step) -> None:
        if self.file and not step.roll.is_check:
            self.file.write(_entry(step.roll, step.play.now()))

    def saved(self, step: Step) -> None:
        try:
            if step.roll.has_begun or step.roll.stop.is_failure:
                self.begin(step)
        except UserError as error:
            raise UserError(f"The record could not be written at every step. {error}") from None

    finish = saved


def _entry(roll: Roll, now: float) -> Json:
    history, waves = roll.access.history, roll.schedule.numbers()
    checks = [f"the cluster's health, last at {history.passed_at}"] if history.passed_at else []
    passed = history.gates_passed
    checks += [f"the gate {name}, for {counted(count, 'object')}" for name, count in passed.items() if count]
    nodes = [
        {
            "node": run.node,
            "host": run.host,
            "wave": waves.get(run.host, 0),
            "outcome": "not_started" if run.phase in (Phase.DUE, Phase.ADMITTED) else run.phase.value,
            "reason": run.reason,
            **asdict(run.log),
        }
        for run in roll.own_nodes
    ]
    return {
        "id": roll.id,
        "roll": roll.name,
        "version": roll.work.version,
        "work": roll.digest,
        "roles_left_out": _roles_left_out(roll) if roll.ended else [],
        "cluster": roll.access.source,
        "operator": roll.settings.operator,
        "change": roll.settings.change,
        "passed": [*checks, *roll.notes.passed.values()],
        "started_at": timestamp(roll.started),
        "written_at": timestamp(now),
        "outcome": roll.stop.outcome.value if roll.ended else "unfinished",
        "cause": roll.stop.text,
        "nodes": nodes,
        "rebalanced": roll.notes.rebalanced,
        "spread_lost": roll.notes.spread_lost,
        "done_earlier": sorted(roll.done_earlier),
        "not_due": {node: not_due.reason for node, not_due in roll.not_due.items()},
    }


def _roles_left_out(roll: Roll) -> list[str]:
    """Returns the roles of the cluster's nodes of which none has had the work or has the version, as under --limit."""
    versions, wanted = roll.access.survey.kubelet_versions, version_in(roll.work.version)
    reached = {*roll.done, *roll.not_due}
    reached.update(node for node, version in versions.items() if wanted and version_in(version) == wanted)
    return sorted(set(map(roll.access.role_of, versions)) - set(map(roll.access.role_of, reached)))
