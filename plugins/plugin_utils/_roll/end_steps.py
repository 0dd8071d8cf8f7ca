# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The step that ends a roll, however it went."""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json

from .gate_steps import requested_pause, settle_last_wave
from .machine import Phase, Roll
from .monitoring import metrics_refusal
from .step import Step
from .summary import load_line, stats, summary


def end(step: Step, arguments: Json) -> Json:
    """It does not fail, since the hooks are still to come."""
    with step.roll() as roll:
        if arguments.get("all_lost"):
            roll.fail_lost(roll.hosts)
        try:
            settle_last_wave(step, roll)
        except UserError as error:
            roll.refusal = roll.refusal or str(error)
        if arguments.get("all_lost") and not roll.hosts_in(Phase.FAILED):
            roll.refusal = roll.refusal or "Ansible ended the run, because it had lost every host of a wave."
        if roll.outcome != "stopped":
            roll.refusal = metrics_refusal(step)
        result = _finish(step, roll)
        if result.get("failed") and roll.has_succeeded:
            roll.refusal = f"The roll's marks could not be removed from the nodes: {result['msg']}"
        if pause := roll.pause or requested_pause(step, result):
            step.store.write("paused", "", pause)
        step.show("\n".join(filter(None, (roll.refusal, summary(roll), load_line(result.get("loads", {}))))))
        roll.has_ended = True
    has_stopped = roll.outcome == "stopped"
    cause = roll.gate(()).partition("\n")[0] or "The roll did not finish every node."
    return {
        "changed": bool(result.get("changed")),
        "stats": stats(roll),
        "hooks": step.planned.hooks["on_failure" if has_stopped else "after_roll"] if roll.hosts or has_stopped else [],
        "failure": cause if has_stopped else "",
    }


def _finish(step: Step, roll: Roll) -> Json:
    planned, alerts = step.planned, step.store.read("alerts")
    has_begun = bool(roll.hosts_in(Phase.DONE, Phase.FAILED))
    request = {
        "holder": planned.run,
        "release": roll.nodes_of(roll.hosts_in(Phase.FAILED)),
        "unmark": planned.nodes if roll.is_complete else [],
        "upgraded": roll.nodes_of(roll.hosts_in(Phase.DONE)),
        # With no wave, the plan's own check of the cluster is the last word on it.
        "is_healthy": planned.is_healthy and not roll.hosts,
        "forgets_alerts": roll.outcome != "stopped" or bool(alerts and not alerts["is_resumed"] and not has_begun),
    }
    return step.roll_operation("finish", request)
