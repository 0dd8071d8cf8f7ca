# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What sets a roll apart that removes nodes from the cluster. They all go in one wave."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from ...module_utils._model.text import counted, listed
from ...module_utils._operations.roll.bring_back import delete_node
from ...module_utils._operations.roll.plain import find_nodes, forecast
from ...module_utils._plan.pools import wave_width
from ...module_utils._report.findings import listing, of_severity
from .settings import DEFAULT_WIDTH
from .state import NodeRun, Phase, WaveRun, node_names
from .step import Step
from .take_out import drains_for
from .waves import end_waves, tell
from .work import SHIPPED, Work, work_of_task_file


def work_of_removal(step: Step) -> Work:
    variables = step.variables
    name = variables.text("safeupgrade_tasks")
    if step.roll.settings.driver.runs_a_task_file and not variables.is_set("safeupgrade_hosts"):
        raise UserError("Name the hosts to remove, with -e safeupgrade_hosts=NAME.")
    if name in SHIPPED:
        raise UserError(f"{name} is for an upgrade. For a removal, name a task file of your own, or none.")
    return replace(work_of_task_file(step.play, variables), version="") if name else Work()


def plan_removal(step: Step) -> Json:
    play, roll = step.play, step.roll
    roll.schedule.is_planned = True
    for run in list(roll.nodes.values()):  # A host of etcd alone has no node, and nor has one that is removed already.
        if run.node not in roll.access.survey.addresses:
            play.show(f"{run.host} is no node of the cluster. If its node has another name, set safeupgrade_node.")
            del roll.nodes[run.host]
    _require_intent(step)
    if roll.settings.driver.runs_kubespray and not play.selects(["pre-remove"]):
        play.show("The run's tags leave out pre-remove, so no node is drained.")
        roll.nodes = {}
    if not (runs := list(roll.nodes.values())):
        return {}
    roll.schedule.waves = [WaveRun(list(roll.nodes))]
    drain = step.send(forecast, drains_for(step, step.settings_of(runs))[-1].request)
    if drain.has_failed and step.own.must_drain:
        raise UserError(drain.message)
    moves = counted(sum(pod["action"] != "stay" for pod in drain.pods), "pod")
    headline = f"{listed(node_names(runs))} can be removed, and {moves} would move."
    warnings = listing(headline, of_severity(drain.as_result()["findings"], "warning"))
    play.show(f"{drain.message}\nThe removal goes on all the same." if drain.has_failed else warnings)
    if not roll.settings.applies:
        play.show("To apply: run this again with -e safeupgrade_apply=true")
    return {}


def _require_intent(step: Step) -> None:
    """Refuses a pattern that may match more than was meant, since a removal cannot be undone."""
    roll, variables, survey = step.roll, step.variables, step.roll.access.survey
    name = "node" if roll.settings.driver.runs_kubespray else "safeupgrade_hosts"
    pattern, nodes = ",".join(map(str, variables.items(name))), node_names(roll.nodes.values())
    if re.search(r"[*?~]", pattern):
        raise UserError(f"{name}: a removal takes the names of hosts or groups, and '{pattern}' has a wildcard.")
    width = wave_width(roll.settings.max_parallel or DEFAULT_WIDTH, len(survey.addresses) - len(survey.control_plane))
    if len(nodes) > (variables.number("safeupgrade_remove_count") or width):
        raise UserError(
            f"This would remove {counted(len(nodes), 'node')} of {len(survey.addresses)}: {listed(nodes, most=12)}. "
            f"If you mean that, add -e safeupgrade_remove_count={len(nodes)}"
        )


def conclude(step: Step, runs: Sequence[NodeRun], *, deletes: bool) -> None:
    """Deletes the Nodes, or only sees whether the play has done so."""
    for run in runs if deletes else ():
        step.send(delete_node, run.node)
    left = step.send(find_nodes, node_names(runs)) if runs and not (deletes or step.roll.is_check) else []
    for run in runs:
        run.move(Phase.VERIFYING)
        if run.node in left:
            run.move(Phase.SKIPPED, "it is drained and stays cordoned, but the play has not deleted its Node")
        else:
            run.move(Phase.DONE)
        tell(step, run)
    end_waves(step, runs)
