# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Drains a wave, and notes what came of each node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...module_utils._health.baseline import parse_baseline
from ...module_utils._model.errors import UserError
from ...module_utils._model.finding import WARNING, Finding, blockers
from ...module_utils._model.raw import timestamp
from ...module_utils._operations.drain_plan import DrainRequest
from ...module_utils._operations.roll.check import look
from ...module_utils._operations.roll.home import read_pause
from ...module_utils._operations.roll.take_out import Attempts, TakenOut, TakeOut, take_out
from .controls.control import PauseError, wait_for, watching
from .settings import HostSettings, policy_of
from .state import NodeRun, Phase, Roll, WaveRun, node_names
from .step import Step
from .waves import tell


def drains_for(step: Step, hosts: Mapping[str, HostSettings], *, skips_blocked: bool = False) -> list[Attempts]:
    """Returns the drain of these nodes, and then kubespray's fallback if a host has that switched on."""
    roll, attempts = step.roll, []
    ways = [{node: own.drain for node, own in hosts.items()}]
    if any(own.fallback.settings.disable_eviction for own in hosts.values()):
        ways.append({node: own.fallback for node, own in hosts.items()})
    # A node that serves the API by the inventory's word is never skipped, as a member of etcd is not.
    servers = [roll.access.node_of.get(host, "") for host in step.play.groups.get("kube_control_plane", ())]
    for way in ways:
        request = DrainRequest(
            list(hosts),
            policy_of(hosts.values(), {node: own.settings for node, own in way.items()}),
            step.own.backup_dir,
            avoid=[node for own in hosts.values() for node in own.avoided_nodes],
            upcoming=node_names(roll.in_phase(Phase.DUE)) if roll.schedule.is_planned else (),
            skips_blocked=skips_blocked and way is ways[-1],
            etcd_nodes=[*roll.access.etcd_nodes, *(node for node in servers if skips_blocked and node in hosts)],
            told=roll.notes.told,
        )
        retries, delay = max(own.retries for own in way.values()), max(own.delay for own in way.values())
        attempts.append(Attempts(request, retries, delay))
    return attempts


def drain(step: Step, wave: WaveRun) -> TakenOut:
    """Drains the admitted nodes, or puts them off."""
    roll, driver, runs = step.roll, step.roll.settings.driver, step.roll.in_phase(Phase.ADMITTED)
    hosts = step.settings_of(runs)  # The hooks may have set facts.
    skips = all(own.skips_blocked for own in hosts.values())
    must_go_now = wave.is_canary or not wave.is_of_workers or driver.removes or any(run.is_put_off for run in runs)
    may_go_later = roll.schedule.is_planned and not (must_go_now or roll.is_check)
    puts_off = may_go_later and not skips
    roll.health.baseline = roll.health.baseline or parse_baseline(step.variables.value("preflight_baseline"))
    has_a_member = any(run.host in roll.access.etcd_hosts for run in runs)
    # With a baseline, what is wrong may be the last wave's doing, and pass.
    timeout = step.health_timeout if roll.health.baseline else 0
    request = TakeOut(
        replace(step.health(), timeout=timeout, etcd_reports=roll.health.etcd_reports if has_a_member else None),
        drains_for(step, hosts, skips_blocked=skips or puts_off),
        must_succeed=any(own.must_drain for own in hosts.values()),
        starts_within=step.latest_start(wave) - step.play.now(),
        deletes=driver.removes and driver.runs_a_task_file,
        may_leave_waiting=_room_to_wait(roll) if may_go_later and roll.in_phase(Phase.DUE) else 0,
    )
    _begin_drain(step, runs)
    taken = step.send(take_out, request)
    if taken.has_waited:
        taken = _after_a_long_wait(step, wave, runs, request)
    step.play.note_drain(taken.drain)
    roll.health.baseline = roll.health.baseline or taken.baseline
    roll.notes.told.update(finding.topic for finding in taken.drain.findings if finding.severity == WARNING)
    for run in runs:
        run.waits_for_jobs = run.node in taken.waiting
        obstacles = _passing_obstacles(run.node, taken) if puts_off else []
        if not (taken.is_held_up or obstacles or run.waits_for_jobs):
            _note_drain(step, run, hosts[run.node], taken)
            continue
        run.move(Phase.DUE)
        run.log.left_at = None
        if run.waits_for_jobs:
            step.say(f"{run.node} stays cordoned until the other waves are done. {taken.waiting[run.node]}")
            roll.put_off([run.host])
        elif obstacles:
            step.say(f"{run.node} is put off until the other waves are done. {obstacles[0].message}")
            roll.put_off([run.host])
    if taken.is_held_up:
        wait_for(step, *watching(step, wave))  # A control knows the reason.
        raise PauseError("The maintenance window has closed.")
    with suppress(UserError):  # The nodes are drained by now, and the next check meets the same trouble.
        _after_the_drain(step, runs)
    return taken


def ask_before_drain(step: Step, wave: WaveRun) -> None:
    for control in step.roll.controls:
        wait_for(step, partial(control.before_drain, step, wave))


def _after_a_long_wait(step: Step, wave: WaveRun, runs: Sequence[NodeRun], request: TakeOut) -> TakenOut:
    """Asks the controls again, since an alert may have fired or a silence ended meanwhile. Then it drains."""
    for run in runs:
        run.move(Phase.ADMITTED)
        run.log.left_at = None
    wait_for(step, *watching(step, wave))
    ask_before_drain(step, wave)
    _begin_drain(step, runs)
    starts_within = step.latest_start(wave) - step.play.now()
    return step.send(take_out, request._replace(has_waited=True, starts_within=starts_within))


def _begin_drain(step: Step, runs: Sequence[NodeRun]) -> None:
    for run in runs:
        run.move(Phase.DRAINING)
        run.log.left_at = timestamp(step.play.now())
    step.save()  # The run may be killed.


def _room_to_wait(roll: Roll) -> int:
    """Returns how many more nodes may stay cordoned for their Jobs. In all, that is as many as the widest wave has."""
    widest = max(len(wave.hosts) for wave in roll.schedule.waves)
    return widest - sum(run.waits_for_jobs for run in roll.nodes.values())


def _passing_obstacles(node: str, taken: TakenOut) -> list[Finding]:
    """Returns the blockers for which the drain has left the node out, or the Jobs that have outlasted it."""
    if taken.goes_on:
        return taken.drain.skipped.get(node, [])
    causes = blockers(taken.drain.findings)
    return causes if node in taken.in_service and all(cause.code == "job_interrupted" for cause in causes) else []


def _note_drain(step: Step, run: NodeRun, settings: HostSettings, taken: TakenOut) -> None:
    roll, result = step.roll, taken.drain
    run.log.note_drain(run.node, result)
    if (result.is_refused and not taken.goes_on) or run.node in result.skipped:
        run.log.left_at = None
    else:
        roll.notes.has_changed_cluster = True
    if not taken.goes_on:
        roll.fail(run, step.blame(result))
    elif run.node in result.skipped:
        run.move(Phase.SKIPPED, f"blocked by {', '.join(sorted({item.code for item in result.skipped[run.node]}))}")
    else:
        run.move(Phase.WORKING)
        run.play, run.is_undrained = step.play.id, result.has_failed
        run.is_cordoned_by_us = run.node in result.owned_cordons
        run.expected_a_reboot = settings.expected.reboot and run.host not in step.run.rebooted_by_work
        fates = (pod["action"] if roll.is_check else pod["outcome"] for pod in result.pods if pod["node"] == run.node)
        run.pods_moved = sum(fate not in ("stay", "stayed") for fate in fates)
        roll.health.etcd_reports.pop(run.node, None)
    tell(step, run)


def _after_the_drain(step: Step, runs: Sequence[NodeRun]) -> None:
    roll = step.roll
    if not roll.access.lease:
        return
    if roll.settings.driver.removes:  # What the forecast has let through is no harm of the rest of the removal.
        as_it_is = replace(step.health(), baseline=None, accepts_harm=True, timeout=0, gate_timeout=None)
        roll.health.baseline = step.send(look, as_it_is).baseline
    if any((*run.log.outage_lines(run.node), *run.log.loss_lines(run.node)) for run in runs):
        step.send(read_pause)  # The status goes along, so a later run tells of these even if this one is killed.
