# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What failed tasks, and what the hooks have set, mean for the roll."""

from __future__ import annotations

from collections.abc import Sequence

from .._play import Play
from .._variables import PREFIX
from .settings import host_settings
from .state import OUT, NodeRun, Phase, Roll

_LOST = "Its host failed or became unreachable. The node stays cordoned."


def describe_failure(play: Play, roll: Roll, host: str) -> str:
    """Names the host's last task that failed. Its output may hold secrets, so that stays on the console."""
    failure = play.events.failures[host]
    task = f"The task '{failure.task}'" if failure.task else "A task"
    if failure.hook:
        task += f" of {failure.hook if failure.hook.endswith('_hooks') else PREFIX + failure.hook}"
    elif failure.role:
        task += f" of the role {failure.role}"
    run = roll.nodes.get(host)
    state = ", which stays cordoned" if run and run.phase in OUT and not roll.is_check else ""
    code = f" with the return code {failure.return_code}" if failure.return_code else ""
    return f"{task} {'could not reach' if failure.is_unreachable else 'failed on'} {host}{code}{state}."


def note_lost_hosts(play: Play, roll: Roll) -> None:
    """Ansible has dropped these, so a node of theirs that is out will never be returned."""
    for host in sorted(play.events.lost - roll.known_lost):
        roll.known_lost.add(host)
        failure, run = play.events.failures[host], roll.nodes.get(host)
        if failure.is_ours and roll.has_failed_a_task:
            continue  # that task has only reported the cause
        description = describe_failure(play, roll, host)
        if run and run.phase in OUT:
            run.fail(description, _LOST if failure.is_unreachable else "")
        elif run and run.phase in (Phase.DUE, Phase.ADMITTED) and failure.hook in run.hooks:
            run.problem, run.is_unreachable = description, failure.is_unreachable
        else:
            roll.causes.append(description)
        if run and run.play == failure.play and not failure.hook:  # such as post_upgrade under `always`
            roll.unmark.append(run.node)


def judge_hosts(play: Play, roll: Roll, runs: Sequence[NodeRun], headline: str, *fix: str) -> None:
    """Acts on how these hosts' checks, or their hooks before the drain, have gone."""
    may_skip = play.variables(play.host).flag("safeupgrade_skip_blocked")
    problems = []
    for run in runs:
        is_worker = roll.survey.role_of(run.node) == "worker"
        problem = run.problem or (_act_on_facts(play, roll, run) if any(run.hooks.values()) else "")
        if problem and may_skip and is_worker and run.phase == Phase.DUE:
            run.move(Phase.SKIPPED, f"its host cannot be worked on: {problem.splitlines()[0]}")
        elif problem:
            problems.append(f"  {run.host}: {problem}".replace("\n", "\n  "))
        run.problem, run.hooks = "", {}
    if problems:
        roll.causes.append("\n".join((headline, *problems, *fix)))


def _act_on_facts(play: Play, roll: Roll, run: NodeRun) -> str:
    variables = play.variables(run.host)
    if variables.flag("__safeupgrade_needs_nothing") and run.node not in roll.survey.cordoned:
        run.move(Phase.SKIPPED, "it has nothing to install and needs no reboot")
        run.needs_nothing = True
    elif variables.flag("safeupgrade_skip_node"):
        if roll.work.version and run.node in roll.survey.control_plane:
            return "A hook set safeupgrade_skip_node, but no other node may overtake the control plane."
        run.move(Phase.SKIPPED, "a hook set safeupgrade_skip_node")
    return ""


def queue_after_node(play: Play, run: NodeRun, outcome: str) -> None:
    run.hooks, run.hook_outcome = {"after_node": host_settings(play.variables(run.host)).hooks["after_node"]}, outcome


def forgive_rescued_drains(play: Play, roll: Roll) -> bool:
    """A play may rescue our task and go on. Returns whether it has."""
    is_rescued = roll.has_failed_a_task and not any(play.events.failures[host].is_ours for host in play.events.lost)
    for run in roll.in_phase(Phase.FAILED) if is_rescued else ():
        if run.failed_in == Phase.DRAINING:
            run.move(Phase.SKIPPED, f"the play went on without it. {run.reason}")
    return is_rescued
