# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The order of a roll, under every driver. The roles call these verbs from top to bottom, each once for a batch.

preflight      survey and plan (planning.py), begin, [before_roll], [prepare], confirm
               pass_on, before each of kubespray's plays
pre_upgrade    admit (with the canary's trial, and the soaks), [before_drain], take_out
               the work, in which kubespray_upgrade calls await_leaders
post_upgrade   verify, [post_upgrade_hooks], bring_back, [after_node], confirm
finish         finish (with the rebalance), [after_roll or on_failure]

A verb stops the roll by noting a cause. Its task then fails, Ansible ends the playbook, and `finish` runs all the same.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from ...module_utils._model.text import listed
from ...module_utils._model.version import version_in
from ...module_utils._operations.drain import DrainResult
from ...module_utils._operations.roll.plain import await_leaders as wait_for_leaders
from ...module_utils._operations.roll.take_out import TakenOut
from . import bring_back as returning
from . import failures, home, opening, rebalance, removal, soak, waves
from .controls.control import PauseError, wait_for
from .state import OUT, Outcome, Phase, WaveRun, node_names
from .step import Step
from .summary import headline, stats, summary
from .take_out import ask_before_drain, drain

_UNFIT_HOSTS = (
    "Fix them, or leave them out with --limit. For workers, safeupgrade_skip_blocked=true does so too. "
    "If the work needs no connection to the hosts, set safeupgrade_check_hosts=false."
)


class StoppedError(Exception):
    """The roll has noted why it cannot go on, and the task is to fail."""


def begin(step: Step) -> Json:
    """Begins the roll, if the work is possible on every host that is to get it."""
    roll, title = step.roll, "The roll changed nothing, because it cannot work on these hosts:"
    failures.judge_hosts(step, roll.in_phase(Phase.DUE), title, _UNFIT_HOSTS)
    _require_no_stop(step)
    due = roll.in_phase(Phase.DUE)
    for run, own in zip(due, step.settings_of(due).values(), strict=True):
        files = [*own.hooks["prepare"], *filter(None, [roll.work.preparation, roll.work.inspection])]
        run.hooks = {"prepare": files} if files else {}
    # In a play of one's own, the preflight only reads unless it has hooks to run.
    starts = roll.settings.driver.is_ours or roll.settings.hooks["before_roll"] or any(run.hooks for run in due)
    return {"hooks": _start(step) if starts else []}


def confirm(step: Step) -> Json:
    """Fails after a hook that has failed. Hooks never fail their own host, so as not to cut the others off."""
    failures.note_lost_hosts(step)
    for run in step.roll.in_phase(Phase.DONE, among=step.play.batch):
        if not run.is_hook_owed:
            run.hooks = {}
    prepared = [run for run in step.roll.in_phase(Phase.DUE) if "prepare" in run.hooks]
    failures.judge_hosts(step, prepared, "No node was drained, because the tasks before the drain did not pass:")
    _require_no_stop(step)
    return {}


def pass_on(step: Step) -> Json:
    """Checks the cluster and asks the controls between two of kubespray's plays, since some drain no node."""
    _settle(step)
    _require_no_stop(step)
    roll, tasks_run = step.roll, step.play.events.tasks_run
    if tasks_run != roll.health.gated_at:  # Most of kubespray's plays have nothing to do in a given cluster.
        roll.health.gated_at = tasks_run
        step.check_cluster(always=not roll.access.history.counts_from)  # Later looks compare with the first.
        roll.notes.has_changed_cluster |= _may_start(step, None)
    return {}


def admit(step: Step) -> Json:
    """Begins the batch as a wave, once the last has soaked and every control agrees."""
    play, roll = step.play, step.roll
    batch = step.run.take_arrivals(play.hosts) or play.batch
    if play.tags_leave_no_work() and not roll.settings.driver.removes:
        raise UserError("The run's tags select none of the work between the drain and the uncordon.")
    if not roll.schedule.is_planned:
        failures.forgive_rescued(step, tries_again=True)
        opening.enter_batch(step, batch)
    _settle(step)
    _require_no_stop(step)
    hooks = [] if roll.has_begun else _start(step)
    due = roll.in_phase(Phase.DUE, among=batch)
    wave = WaveRun([run.host for run in due], all(roll.access.role_of(run.node) == "worker" for run in due))
    if due and _may_start(step, wave):
        waves.begin(step, wave)
    runs = roll.in_phase(Phase.ADMITTED, among=batch)
    settings = step.settings_of(runs)
    for run in runs:
        run.hooks = {"before_drain": settings[run.node].hooks["before_drain"]}
    members = roll.access.etcd_hosts if set(roll.access.etcd_hosts).intersection(run.host for run in runs) else []
    is_asked = any(own.is_asked_before_drain for own in settings.values())
    return {"hooks": hooks, "etcd_hosts": members, "has_interlude": bool(hooks or members or is_asked)}


def take_out(step: Step) -> Json:
    """Drains the wave. It never fails its task, since after_node has yet to undo what before_drain did."""
    roll, runs, wave = step.roll, step.roll.in_phase(Phase.ADMITTED), step.roll.schedule.current
    hooked = [run for run in runs if run.hooks["before_drain"]]
    failures.note_lost_hosts(step)
    failures.judge_hosts(step, runs, "The wave was not drained, because its tasks before the drain failed:")
    hooked = [run for run in hooked if run.phase == Phase.ADMITTED]
    taken = TakenOut(DrainResult("", []))
    try:
        if wave and roll.in_phase(Phase.ADMITTED) and not roll.stop.causes:
            ask_before_drain(step, wave)
            taken = drain(step, wave)
    except (UserError, PauseError) as error:
        failures.note_error(roll, error, roll.in_phase(Phase.DRAINING))
    for run in roll.in_phase(Phase.ADMITTED):
        run.move(Phase.DUE)
    for run in hooked:
        if run.phase in (Phase.DUE, Phase.SKIPPED) or run.node in taken.in_service:
            failures.queue_after_node(step, run, "undone" if run.log.left_at else "refused")
    waves.end_waves(step, runs)
    return {**taken.drain.as_result(), "failed": False, "drain_failed": taken.goes_on and taken.drain.has_failed}


def await_leaders(step: Step) -> Json:
    """Waits between a control-plane node's new kubelet and kubeadm."""
    roll = step.roll
    before = {roll.access.survey.kubelet_versions.get(run.node, "") for run in roll.in_phase(Phase.WORKING)}
    if not roll.is_check and set(map(version_in, before)) - {version_in(roll.work.version)}:
        with suppress(UserError):  # A cluster that does not answer is for kubeadm to report.
            step.send(wait_for_leaders)
    return {}


def verify(step: Step) -> Json:
    """Makes a first check, so that the prompt, the hooks and the question to etcd meet a node that is back."""
    arrived = opening.enter_returning(step, step.run.arrivals)
    if runs := [run for run in arrived if not run.is_verified and not run.problem]:
        returning.verify(step, runs)
    own = step.roll.nodes.get(step.play.host)
    return {"asks_etcd": bool(own and own.is_verified and own.host in step.roll.access.etcd_hosts)}


def bring_back(step: Step) -> Json:
    """Returns all the nodes that have arrived. The first host does it, since with run_once its `when` would decide."""
    play, roll = step.play, step.roll
    runs = opening.enter_returning(step, step.run.take_arrivals(play.hosts))
    if roll.settings.driver.removes:
        removal.conclude(step, runs, deletes=True)
        changed = bool(runs)
    else:
        changed = returning.bring_back(step, runs)
    _settle(step)
    has_hooks = any(run.hooks.get("after_node") for run in roll.in_phase(Phase.DONE, among=play.batch))
    return {"changed": changed, "has_more": roll.stop.is_failure or has_hooks}


def finish(step: Step) -> Json:
    """Ends the roll, and sums it up. It never fails its task, since the last hooks are still to come."""
    play, roll, stop, events = step.play, step.roll, step.roll.stop, step.play.events
    is_mid_play = play.id in roll.plays.entered and roll.in_phase(Phase.DUE, among=play.hosts)
    if is_mid_play and not events.is_ending and not stop.is_failure:
        return {}  # It stands at the end of a play that has batches to come.
    if events.interruption:
        stop.add(f"The run was interrupted by {events.interruption}.", Outcome.INTERRUPTED)
    if events.error:
        stop.add(f"Ansible gave up: {events.error}. The rest of that error is on the console.")
    failures.forgive_rescued(step, tries_again=False)
    try:
        _check_last(step)
    except (UserError, PauseError) as error:
        play.wait(0)  # After a signal this raises, and the roll is ended as after any other.
        failures.note_error(roll, error)
    if stop.outcome == Outcome.PAUSED and not roll.in_phase(Phase.WORKING):
        step.run.pause = stop.text
    _close(step)
    if not roll.has_begun and not stop.is_failure:
        return {}
    play.show(summary(roll))
    if stop.is_failure and play.log_file:
        play.show(f"Kubespray's own output is in {play.log_file}.")
    # Once the playbook is over, a cause that has failed a task need not fail another.
    fails = stop.is_failure and not (events.is_ending and (stop.has_failed_a_task or events.lost))
    hooks = roll.settings.hooks["on_failure" if stop.is_failure else "after_roll"]
    has_hooks = not events.interruption and (stop.is_failure or roll.has_work)  # Who sends a signal will not wait.
    return {"stats": stats(roll), "hooks": hooks if has_hooks else [], "failure": headline(roll) if fails else ""}


def _start(step: Step) -> list[str]:
    """Starts the controls, and returns the files of safeupgrade_before_roll."""
    roll = step.roll
    try:
        home.enter(step)
        roll.has_begun = True
        home.queue_owed_hooks(step)
        rebalance.note_spread(step)
        for control in roll.controls:
            wait_for(step, partial(control.begin, step))
    except UserError as error:
        raise UserError(f"The roll changed nothing. {error}") from None
    return roll.settings.hooks["before_roll"] if roll.has_work else []


def _settle(step: Step) -> None:
    """Sees to the hosts that never came to `bring_back`. Where the plan makes the batches, none may stay out."""
    roll = step.roll
    failures.note_lost_hosts(step)
    is_cut_short = step.play.events.is_ending and roll.stop.is_failure
    if roll.schedule.is_planned and not is_cut_short and not roll.settings.driver.removes:
        ended = roll.in_phase(Phase.WORKING)
        # The workers would overtake a node of the control plane that was left as it is.
        returning.bring_back(step, ended, [run.host for run in ended if roll.access.role_of(run.node) == "worker"])


def _require_no_stop(step: Step) -> None:
    """Fails the task after a failure. In a play of the user's, only that holds back the later plays after a pause."""
    stop = step.roll.stop
    if stop.is_failure or (stop.causes and not step.roll.settings.driver.is_ours):
        raise StoppedError


def _may_start(step: Step, wave: WaveRun | None) -> bool:
    roll = step.roll
    try:
        if wave and not roll.stop.causes:
            soak.prove_canaries(step, wave)
        if not roll.stop.causes:
            for control in roll.controls:
                control.admit(step)
            soak.soak_after_last_wave(step, wave)
    except PauseError as pause:
        failures.note_error(roll, pause)
    _require_no_stop(step)
    return not roll.stop.causes


def _check_last(step: Step) -> None:
    roll, stop = step.roll, step.roll.stop
    _settle(step)
    for run in roll.nodes.values():
        if run.problem:
            stop.add(run.problem)
    if stop.is_failure or not roll.has_begun:
        return
    if roll.settings.driver.removes:
        removal.conclude(step, roll.in_phase(Phase.WORKING), deletes=False)
    if left_out := node_names(roll.in_phase(Phase.WORKING)):
        cause = f"The play left {listed(left_out)} out of service, for post_upgrade to return in a later run."
        stop.add(cause, Outcome.PAUSED)
        return
    if not stop.causes:
        _require_work_done(step)
    step.check_cluster(always=roll.settings.driver.removes or not any(wave.ended for wave in roll.schedule.waves))
    if not stop.causes:
        rebalance.rebalance(step)
    wait_for(step, *(partial(control.check_last, step) for control in roll.controls))


def _require_work_done(step: Step) -> None:
    roll = step.roll
    if not roll.schedule.is_planned:  # The roll may have reckoned with more nodes than the plays were for.
        roll.nodes = {host: run for host, run in roll.nodes.items() if run.phase != Phase.DUE}
    if never_taken := node_names(roll.in_phase(Phase.DUE)):
        raise UserError(f"No play took {listed(never_taken)}, though the plan has them.")
    if roll.settings.driver.runs_kubespray and not roll.nodes and not step.play.events.has_selected_work:
        raise UserError("The run's tags select no work.")


def _close(step: Step) -> None:
    roll = step.roll
    for run in roll.in_phase(*OUT) if roll.stop.is_failure else ():
        stays = "" if run.phase == Phase.DRAINING else " It stays cordoned."
        roll.fail(run, "", f"The run ended while the node was in the phase '{run.phase.value}'.{stays}")
    roll.ended = step.play.now()
    step.store()
    step.tell_controls(lambda control: control.finish(step))
    if roll.stop.is_failure and roll.notes.has_changed_cluster and not roll.in_phase(Phase.FAILED):
        with suppress(UserError):  # This look only keeps any damage new for the next run.
            step.check_cluster(always=False)
    home.leave(step)
