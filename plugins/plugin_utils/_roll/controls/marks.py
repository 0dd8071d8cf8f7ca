# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Says on the cluster that the roll is running, and leaves there only what a later run needs."""

from __future__ import annotations

from ....module_utils._model.errors import UserError
from ....module_utils._model.raw import Json, timestamp
from ..state import Outcome, Phase, Roll, node_names
from .control import Context, Control
from .pause import requested_pause

_LONGEST_CAUSE = 500


class Marks(Control):
    def begin(self, context: Context) -> None:
        self.saved(context)
        context.cluster.announce()

    def saved(self, context: Context) -> None:
        if context.roll.has_begun:
            context.roll.survey.status = _status(context.roll)

    def finish(self, context: Context) -> None:
        roll = context.roll
        if not roll.has_begun:
            return
        forgets_status = not roll.cause or not (roll.has_changed_cluster or roll.survey.has_status)
        roll.survey.status = None if forgets_status else _status(roll)
        done = node_names(roll.in_phase(Phase.DONE))
        everyone = [*node_names(roll.nodes.values()), *roll.not_due]
        is_first_attempt = not roll.survey.has_alert_baseline and not roll.has_changed_cluster
        try:
            result = context.cluster.close(
                {
                    "release": node_names(roll.in_phase(Phase.FAILED)),
                    "unmark": everyone if roll.is_complete else roll.unmark,
                    "mark_paused": everyone if roll.outcome == Outcome.PAUSED else [],
                    "upgraded": done,
                    "forgets_alerts": not roll.has_stopped or is_first_attempt,
                    "forgets_status": forgets_status,
                }
            )
        except UserError as error:
            raise UserError(
                f"The roll's marks are still on the nodes. The playbook recover lists them. {error}"
            ) from None
        roll.loads = result["loads"]
        context.run.pause = context.run.pause or requested_pause(roll, result["pause_requests"])


def _status(roll: Roll) -> Json:
    earlier = sum(not_due.code != "drained" for not_due in roll.not_due.values())
    return {
        "run": roll.id.rpartition("@")[0],
        "roll": f"{roll.name} to {roll.work.version}" if roll.work.version else roll.name,
        "operator": roll.settings.operator,
        "started": timestamp(roll.started),
        "done": earlier + len(roll.in_phase(Phase.DONE)),
        "total": earlier + len(roll.nodes),
        "wave": f"{len(roll.waves)} of {roll.wave_count}",
        "verifying": node_names(roll.in_phase(Phase.VERIFYING)),
        "waits_for": roll.waits_for,
        "expected_end": timestamp(roll.expected_end) if roll.expected_end else "",
        "outcome": roll.outcome.value if roll.has_ended else "",
        "cause": " ".join(roll.cause.split())[:_LONGEST_CAUSE] if roll.has_ended else "",
    }
