# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The waits before a wave: the trial of any canary, and the soaks. The controls watch throughout."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf

from ...module_utils._model.duration import format_duration
from ...module_utils._model.errors import UserError
from ...module_utils._model.text import listed
from ...module_utils._operations.roll.canary import take_suspect_out, try_canary
from .controls.control import Hold, wait_for, watching
from .state import NodeRun, Phase, WaveRun, node_names
from .step import Step
from .take_out import drains_for
from .waves import soak_seconds

_CHECK_EVERY = 10
_LEAST_SOAK = 60
_MOST_DONORS = 20


def prove_canaries(step: Step, wave: WaveRun) -> None:
    """Sees that pods run on each canary that has yet to pass, from this run or an earlier one."""
    roll, canaries = step.roll, step.roll.untried_canaries
    is_repair = all(roll.access.was_left_drained(roll.nodes[host].node) for host in wave.hosts)
    if roll.is_check or is_repair:
        return
    _keep_failed_canary_first(step, wave)
    if not canaries:
        return
    seconds = _canary_soak(step, canaries, wave)
    try:
        roll.schedule.soaks_until = step.play.now() + seconds
        wait_for(step, *watching(step, wave))  # No pod is moved while a control objects.
        step.check_cluster(always=not step.run.finished_waves)
        step.say(f"Seeing that pods run on the canary, {listed(canaries)}.")
        _try_out(step, canaries, wave)
        judges = [partial(control.judge_canary, step) for control in roll.controls]
        wait_for(step, *watching(step, wave), _soak(step, step.play.now() + seconds))
        wait_for(step, *watching(step, wave), *judges)
    except UserError as error:
        step.play.wait(0)  # This raises after a signal, which is no fault of the canary.
        _take_suspect_out(step, canaries, str(error))
        return
    roll.schedule.proven_pools.update(name for name in map(roll.canary_pool, canaries) if name is not None)


def _keep_failed_canary_first(step: Step, wave: WaveRun) -> None:
    """Lets no node of the wave overtake a canary of its pool at which an earlier run has stopped."""
    roll, access, runs = step.roll, step.roll.access, step.roll.in_phase(Phase.DUE, among=wave.hosts)
    pools = {roll.canary_pool(run.node) for run in runs}
    taken = node_names((*runs, *roll.in_phase(Phase.WORKING, Phase.DONE)))
    out = [node for node in access.survey.cordoned if access.was_left_drained(node) and node not in taken]
    failed = [node for node in out if roll.is_unproven(node) and roll.canary_pool(node) in pools]
    if not (failed and access.is_alone and access.home and access.home.status):
        return
    if not set(failed).issubset(node_names(roll.in_phase(Phase.DUE))):
        raise UserError(
            f"An earlier run stopped at the canary, {listed(failed)}, and this one leaves it out. No other node of its "
            "pool goes until it has passed. Let the roll take it first, or return it with roll_back or recover."
        )
    # A play of the user's has its own order, so a stop would come again in every run.
    waiting = set(map(roll.canary_pool, failed)) - set(map(roll.canary_pool, roll.untried_canaries))
    for run in runs if roll.notes.earlier else ():
        if roll.canary_pool(run.node) in waiting and run.node not in access.survey.cordoned:
            run.move(Phase.SKIPPED, f"the play has it before the canary, {listed(failed)}. Run the play again")


def _canary_soak(step: Step, canaries: list[str], wave: WaveRun) -> float:
    """Returns its length. Where it would outlast every window, the time since an earlier run's work counts."""
    seconds, survey = soak_seconds(step.roll, canaries, is_canary=True), step.roll.access.survey
    if step.play.now() + seconds <= step.latest_start(wave) or not step.roll.done_earlier.issuperset(canaries):
        return seconds
    in_service_for = survey.now - max(survey.finished[node].at for node in canaries)
    return max(seconds - in_service_for, min(seconds, _LEAST_SOAK))


def soak_after_last_wave(step: Step, wave: WaveRun | None) -> None:
    roll = step.roll
    last = max(roll.schedule.waves, key=lambda earlier: earlier.ended, default=None)
    nodes = node_names(roll.in_phase(Phase.DONE, among=last.hosts)) if wave and last and last.ended else []
    until = last.ended + soak_seconds(roll, nodes, is_canary=False) if last and nodes else 0
    wait_for(step, *watching(step, wave), *[_soak(step, until)] * (until > step.play.now()))


def _soak(step: Step, until: float) -> Callable[[], Hold | None]:
    """Returns a question that holds the roll until then. It checks the cluster now and then, and at the end."""
    step.roll.schedule.soaks_until, next_check = until, min(until, step.play.now() + _CHECK_EVERY)

    def ask() -> Hold | None:
        nonlocal next_check
        if step.play.now() >= next_check:
            is_last = step.play.now() >= until
            step.check_cluster(always=True)
            next_check = inf if is_last else min(until, step.play.now() + _CHECK_EVERY)
        left = max(0, until - step.play.now())
        return None if next_check == inf else Hold(f"Soaking for {format_duration(left)} before the next wave.", left)

    return ask


def _try_out(step: Step, canaries: list[str], wave: WaveRun) -> None:
    """Has pods started there. They come from nodes that are next, unless a hook or a prompt has yet to agree."""
    roll = step.roll
    hosts = step.settings_of(roll.in_phase(Phase.DUE, among=dict.fromkeys((*wave.hosts, *roll.nodes)))[:_MOST_DONORS])
    request = drains_for(step, hosts)[0].request
    donors = replace(request, nodes=[node for node, own in hosts.items() if not own.is_asked_before_drain])
    outcome = step.send(try_canary, canaries, step.health(), donors)
    if not isinstance(outcome, str):
        step.play.note_drain(outcome)
        raise UserError(f"Pods that were moved there did not start. {outcome.message}")
    if outcome:
        hooked = "" if donors.nodes else ", since each next node has a hook or a prompt that has yet to agree"
        step.warn(f"No pod could move to the canary {listed(canaries)}{hooked}. No other was tried, as {outcome}.")


def _take_suspect_out(step: Step, canaries: list[str], cause: str) -> None:
    """Cordons and drains a lone canary. A play may have made many nodes its first batch, and those stay in service."""
    roll, suspect = step.roll, f"The suspect is the canary, {listed(canaries)}."
    if len(canaries) > 1:
        roll.stop.add(f"{suspect}\n{cause}")
        return
    [node] = canaries
    host = next((host for host, own in roll.access.node_of.items() if own == node), "")
    if node in roll.done_earlier:
        roll.nodes[host or node] = NodeRun(host or node, node, Phase.DONE)
    run = roll.nodes[host or node]
    roll.not_due.pop(node, None)
    roll.done_earlier.discard(node)
    request = drains_for(step, step.settings_of([run]) if host else {node: step.own})[0].request
    try:
        result = step.send(take_suspect_out, step.health(), request)
    except UserError as error:
        roll.fail(run, f"{suspect} It could not be cordoned: {error}\n{cause}")
        return
    roll.notes.has_changed_cluster = True
    run.log.note_drain(node, result)
    roll.fail(run, f"{suspect} It is cordoned{'' if result.has_failed else ' and drained'} again.\n{cause}")
