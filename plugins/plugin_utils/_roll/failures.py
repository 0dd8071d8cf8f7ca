# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What failed tasks, and what the hooks have set, mean for the roll."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._model.controller import CancelledError
from ...module_utils._plan.plan import NEEDS_NOTHING
from .._play import Play
from .._variables import PREFIX
from .controls.control import PauseError
from .state import OUT, NodeRun, Outcome, Phase, Roll
from .step import Step

_LOST = "Its host failed or became unreachable. The node stays cordoned."


def note_error(roll: Roll, error: Exception, runs: Sequence[NodeRun] = ()) -> None:
    """Notes why the roll goes no further, and fails the nodes that this has caught in mid-step."""
    text = "" if isinstance(error, CancelledError) else str(error)  # The roll's end names the signal.
    for run in runs:
        roll.fail(run, text, str(error))
    if not runs:
        roll.stop.add(text, Outcome.PAUSED if isinstance(error, PauseError) else Outcome.STOPPED)


def describe_failure(play: Play, roll: Roll, host: str) -> str:
    """Names the host's last task that failed. Its output may hold secrets, so that stays on the console."""
    failure, run = play.events.failures[host], roll.nodes.get(host)
    task = f"The task '{failure.task}'" if failure.task else "A task"
    if failure.hook == "prepare" and not play.variables(host).items("safeupgrade_prepare"):
        task += ", which the work has before the drain,"
    elif failure.hook:
        task += f" of {failure.hook if failure.hook.endswith('_hooks') else PREFIX + failure.hook}"
    elif failure.role:
        task += f" of the role {failure.role}"
    code = f" with the return code {failure.return_code}" if failure.return_code else ""
    state = ", which stays cordoned" if run and run.phase in OUT and not roll.is_check else ""
    return f"{task} {'could not reach' if failure.is_unreachable else f'failed{code} on'} {host}{state}."


def note_lost_hosts(step: Step) -> None:
    """Notes the hosts that Ansible has dropped, since a node of theirs that is out will never be returned."""
    roll, events = step.roll, step.play.events
    for host in sorted(events.lost - roll.plays.known_lost):
        roll.plays.known_lost.add(host)
        failure, run = events.failures[host], roll.nodes.get(host)
        if failure.is_ours and roll.stop.has_failed_a_task:
            continue  # That task has only reported the cause.
        description = describe_failure(step.play, roll, host)
        if run and run.phase in OUT:
            roll.fail(run, description, _LOST if failure.is_unreachable else "")
        elif run and run.phase in (Phase.DUE, Phase.ADMITTED) and failure.hook in run.hooks:
            run.problem, run.is_unreachable = description, failure.is_unreachable
        else:
            roll.stop.add(description)
        if run and run.play == failure.play and not failure.hook:  # post_upgrade may stand under `always`.
            roll.plays.unmark.add(run.node)


def judge_hosts(step: Step, runs: Sequence[NodeRun], headline: str, *fix: str) -> None:
    """Acts on how these hosts' checks, or their hooks before the drain, have gone."""
    roll, problems = step.roll, []
    may_skip = step.variables.flag("safeupgrade_skip_blocked") and not roll.settings.driver.removes
    for run in runs:
        problem = run.problem or (_act_on_facts(step, run) if any(run.hooks.values()) else "")
        if problem and may_skip and roll.access.role_of(run.node) == "worker" and run.phase == Phase.DUE:
            run.move(Phase.SKIPPED, f"its host cannot be worked on: {problem.splitlines()[0]}")
        elif problem:
            problems.append(f"  {run.host}: {problem}".replace("\n", "\n  "))
        run.problem, run.hooks = "", {}
    if problems:
        roll.stop.add("\n".join((headline, *problems, *fix)))


def _needs_nothing(step: Step, run: NodeRun) -> bool:
    is_resumed = run.node in step.roll.access.survey.cordoned
    return not is_resumed and step.play.variables(run.host).flag("__safeupgrade_needs_nothing")


def take_inspection(step: Step) -> list[str]:
    """Returns the nodes that the work's inspection has found to need nothing."""
    note_lost_hosts(step)
    needless = [run.node for run in step.roll.nodes.values() if run.hooks and _needs_nothing(step, run)]
    for run in step.roll.nodes.values():
        run.hooks = {}
    return needless


def _act_on_facts(step: Step, run: NodeRun) -> str:
    roll = step.roll
    if _needs_nothing(step, run):
        step.say(f"{run.node} is not due: {NEEDS_NOTHING.reason}.")
        roll.not_due[roll.nodes.pop(run.host).node] = NEEDS_NOTHING
    elif step.play.variables(run.host).flag("safeupgrade_skip_node"):
        if roll.settings.driver.removes:
            return "A hook set safeupgrade_skip_node, but a removal takes all of its nodes or none."
        if roll.work.version and run.node in roll.access.survey.control_plane:
            return "A hook set safeupgrade_skip_node, but no other node may overtake the control plane."
        run.move(Phase.SKIPPED, "a hook set safeupgrade_skip_node")
    return ""


def queue_after_node(step: Step, run: NodeRun, outcome: str) -> None:
    run.hooks, run.hook_outcome = {"after_node": step.settings_of([run])[run.node].hooks["after_node"]}, outcome


def forgive_rescued(step: Step, *, tries_again: bool) -> None:
    """Lets a play go on that has rescued our task. A node whose drain has failed then counts as skipped."""
    roll, stop, events = step.roll, step.roll.stop, step.play.events
    if not stop.has_failed_a_task or any(events.failures[host].is_ours for host in events.lost):
        return
    forgiven = {""} if tries_again else set()  # What concerns no node is found again if it is still so.
    for run in roll.in_phase(Phase.FAILED):
        if run.failed_in == Phase.DRAINING:
            run.move(Phase.SKIPPED, f"the play went on without it. {run.reason}")
            forgiven.add(run.node)
    stop.causes = [cause for cause in stop.causes if cause.node not in forgiven]
    stop.has_failed_a_task = not tries_again
