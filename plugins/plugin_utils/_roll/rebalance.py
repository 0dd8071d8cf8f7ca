# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The last step of a roll: it moves pods back in rounds, and names the workloads that stay less spread."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ...module_utils._model.duration import format_duration
from ...module_utils._model.errors import UserError
from ...module_utils._model.policy import Settings
from ...module_utils._model.text import counted
from ...module_utils._operations.drain_plan import DrainRequest
from ...module_utils._operations.roll import rebalance as calls
from .controls.control import PauseError, wait_for, watching
from .settings import HostSettings, host_settings
from .state import Phase
from .step import Step

T = TypeVar("T")
_LONGEST = 1800  # seconds, after which no round starts


def note_spread(step: Step) -> None:
    roll = step.roll
    if roll.access.lease and roll.nodes and not roll.settings.driver.removes:
        step.send(calls.keep_spread, bool(roll.notes.earlier or roll.done_earlier))


def rebalance(step: Step) -> None:
    """Raises only for a pause, a signal, or a cluster that has got worse. A round that fails is undone."""
    roll = step.roll
    if not roll.access.lease or roll.settings.driver.removes:
        return
    request, deadline = _unless_it_fails(step, partial(_request, step)), step.play.now() + _LONGEST
    if request is None:
        return
    while (outlook := _unless_it_fails(step, partial(step.send, calls.look_for_round, request))) and outlook.drain:
        request = request._replace(progress=outlook.progress)
        _ask_controls(step)
        _move(step, outlook.drain, outlook.progress)
        step.check_cluster(always=True)
        if step.play.now() > deadline:
            outlook.progress.stopped_by = f"the rebalance has used up its {format_duration(_LONGEST)}"
    if outlook:
        for finding in map(step.health().policy.judge, outlook.lost):
            roll.notes.spread_lost.append(finding.workload)
            if not finding.allowed_by:
                step.warn(f"[{finding.code}] {finding.message}")
        step.send(calls.forget_spread)


def _request(step: Step) -> calls.RebalanceRequest:
    roll, own = step.roll, step.own
    hosts = _settings_of_all_nodes(step)
    by_node = {node: _without_rules(settings.drain.settings) for node, settings in hosts.items()}
    default = _without_rules(own.drain.settings)
    policy = replace(own.policy, default=default, by_node=by_node, timeout=default.timeout, gives_time=False)
    # A node whose drain a hook or a prompt has yet to agree to keeps its pods.
    spared = {run.node for run in roll.in_phase(Phase.SKIPPED)}
    not_done = roll.access.survey.addresses.keys() - set(roll.done)
    spared.update(node for node in not_done if hosts.get(node, own).is_asked_before_drain)
    progress = calls.Progress(stopped_by="" if roll.settings.rebalances else "safeupgrade_rebalance is false")
    return calls.RebalanceRequest(policy, sorted(spared), progress)


def _settings_of_all_nodes(step: Step) -> dict[str, HostSettings]:
    """Pods are also taken from the nodes that an earlier run has finished, and from those that --limit leaves out."""
    play, access = step.play, step.roll.access
    access.match_the_rest(play, play.groups.get("all", ()))
    # A host of this run comes last, and so prevails over another that names the same node.
    hosts = sorted(access.node_of, key=step.roll.nodes.__contains__)
    host_of = {access.node_of[host]: host for host in hosts if access.node_of[host] in access.survey.addresses}
    return {node: host_settings(play.variables(host), step.roll.settings.driver) for node, host in host_of.items()}


def _without_rules(settings: Settings) -> Settings:
    """What the user has accepted for the sake of a drain is not accepted a second time."""
    return replace(settings, rules=(), disable_eviction=False)


def _unless_it_fails(step: Step, look: Callable[[], T]) -> T | None:
    try:
        return look()
    except UserError as error:
        step.play.wait(0)  # This raises after a signal.
        step.warn(f"[spread_lost] The spread of the workloads could not be checked. {error}")
        return None


def _ask_controls(step: Step) -> None:
    try:
        wait_for(step, *watching(step, None))
    except PauseError as pause:
        raise PauseError(f"{pause} Every node is done, and only the rebalance is left.") from None


def _move(step: Step, drain: DrainRequest, progress: calls.Progress) -> None:
    roll = step.roll
    roll.schedule.waits_for = f"Rebalancing: moving {counted(len(drain.policy.only_pods or ()), 'pod')}."
    step.say(roll.schedule.waits_for)
    try:
        moved, failure = step.send(calls.move_round, drain)
    except UserError as error:
        moved, failure = 0, str(error)
    step.play.wait(0)
    progress.moved += moved
    roll.notes.rebalanced, roll.schedule.waits_for = progress.moved, ""
    if failure:
        progress.stopped_by = "the rebalance has failed"
        step.warn(f"The rebalance has failed, and was ended. {failure}")
