# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A run's stay in the roll's home: what it takes from earlier runs, and what it leaves for later ones."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._model.annotations import Finished
from ...module_utils._model.errors import UserError
from ...module_utils._model.home import Home, lease_name
from ...module_utils._model.raw import epoch
from ...module_utils._model.version import parse_version
from ...module_utils._operations.roll import home as calls
from ...module_utils._plan.plan import Resumption
from .failures import queue_after_node
from .state import NodeRun, Outcome, Phase, Roll, node_names
from .step import Step
from .summary import status_of


class SecondStartError(Exception):
    """Another run has the roll, so this one neither changes nor reports anything."""


def find_home(roll: Roll) -> Home:
    name, homes = lease_name(roll.name), roll.access.survey.homes
    own = (home for home in homes if home.name == name or (home.kind == "Node" and home.roll in ("", roll.name)))
    return next(own, Home("Lease", name))


def enter(step: Step) -> None:
    roll, access = step.roll, step.roll.access
    if access.lease or roll.is_check or not roll.settings.applies:
        return
    entered = step.send(calls.enter, lease_name(roll.name), roll.plays.hosts, find_home(roll))
    if isinstance(entered, str):
        step.run.rolls.remove(roll)
        raise SecondStartError(f"{entered} Nothing was changed.")
    access.home, access.lease = entered, entered.name


def resumption_of(roll: Roll) -> Resumption:
    return Resumption(roll.name, roll.work.digest, roll.access.survey.now, roll.settings.resume_within)


def resume(roll: Roll) -> None:
    """Takes up the finished nodes, the totals and the proven pools of earlier runs that did the same work."""
    survey, resumption = roll.access.survey, resumption_of(roll)
    version = parse_version(roll.work.version, "kube_version", may_be_minor=True)
    # Where the version says which nodes are due, one that has it stays done although the task file has changed.
    goes_by_version = version is not None and roll.settings.driver.runs_a_task_file
    for node, mark in survey.finished.items():
        has_version = version is None or version.is_met_by(survey.kubelet_versions[node])
        if has_version and node not in survey.cordoned and resumption.accepts(replace(mark, digest="")):
            if resumption.accepts(mark) or goes_by_version:
                roll.done_earlier.add(node)
            if goes_by_version and not resumption.accepts(mark):
                roll.done_otherwise.add(node)
    roll.outdated = roll.done_with(same_inputs=False)
    roll.done_earlier -= roll.outdated
    status = roll.access.home.status if roll.access.home else None
    if status is None or roll.notes.earlier:
        return
    has_the_goal = goes_by_version and status.digest.endswith(f" {roll.work.version}")
    # The status lapses as a finished mark of the same time would.
    mark = Finished(roll.name, int(epoch(status.at)), paused=status.outcome == Outcome.PAUSED)
    if (status.digest in ("", roll.digest) or has_the_goal) and resumption.accepts(mark):
        roll.notes.earlier = status
        roll.schedule.proven_pools.update(status.proven_pools)
        if status.outcome not in (Outcome.PAUSED, Outcome.SUCCEEDED):  # A Service may still lack its leader.
            roll.access.history.leader_services |= status.leader_services


def queue_owed_hooks(step: Step) -> None:
    """Has safeupgrade_after_node run on the finished nodes where an earlier run has ended before that passed."""
    roll = step.roll
    owed = roll.done_earlier.intersection(roll.notes.earlier.owed_hooks if roll.notes.earlier else ())
    for host in (host for host in roll.plays.hosts if roll.access.node_of.get(host) in owed):
        run = NodeRun(host, roll.access.node_of[host], Phase.DONE)
        queue_after_node(step, run, "done")
        if run.hooks["after_node"]:
            roll.nodes[run.host] = run
            roll.done_earlier.remove(run.node)
            roll.not_due.pop(run.node, None)


def leave(step: Step) -> None:
    roll, stop = step.roll, step.roll.stop
    if not roll.access.lease:
        return
    everyone = {*node_names(roll.nodes.values()), *roll.not_due}
    skipped = roll.in_phase(Phase.SKIPPED)
    has_work_left = roll.left_out or roll.owes_last_plays or any(not run.is_gone for run in skipped)
    is_complete = roll.has_begun and not (stop.causes or has_work_left)
    # A first run that fails before it has changed anything leaves nothing to resume.
    is_void = stop.is_failure and not (roll.notes.has_changed_cluster or roll.notes.earlier)
    # After a pause, the cluster is taken as it is by then, unless a canary may yet turn out to have harmed it.
    is_settled = roll.has_begun and not stop.is_failure and not (stop.causes and roll.untried_canaries)
    if is_complete and roll.notes.earlier and roll.notes.earlier.pending and roll.access.is_alone:
        everyone |= roll.done_earlier  # This run has taken the last nodes, though perhaps under --limit.
    earlier = roll.access.home.status if roll.access.home else None
    request = calls.Leaving(
        status=status_of(roll, roll.ended) if (roll.has_begun or roll.notes.earlier) and not is_void else earlier,
        release=node_names(roll.in_phase(Phase.FAILED)),
        unmark=everyone if is_complete else roll.plays.unmark,
        mark_paused=everyone if stop.outcome == Outcome.PAUSED else set(),
        upgraded=node_names(roll.in_phase(Phase.DONE)),
        is_complete=is_complete,
        forgets_baselines=is_settled,
    )
    try:
        roll.notes.loads, pause = step.send(calls.leave, request)
    except UserError as error:
        step.warn(f"The roll's marks are still on the cluster. The playbook recover lists them. {error}")
        return
    roll.access.lease, step.run.pause = "", step.run.pause or pause
