# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Begins and ends the waves of a roll."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from operator import methodcaller

from ...module_utils._model.duration import format_duration
from ...module_utils._model.text import listed
from ...module_utils._operations.roll.plain import find_nodes
from ...module_utils._plan.estimate import CONTROL_PLANE_WORK, WORK, soak_after
from .controls.window import expected_seconds
from .state import OUT, NodeRun, Phase, Roll, WaveRun, node_names
from .step import Step
from .summary import event_of


def tell(step: Step, run: NodeRun) -> None:
    step.say(f"{run.node}: {event_of(run, step.roll, step.play.now())}")


def soak_seconds(roll: Roll, nodes: Collection[str], *, is_canary: bool) -> float:
    settings, pools = roll.settings, map(roll.schedule.pool_of, nodes)
    soaks = (soak_after(pool, settings.canary_soak, settings.wave_soak, is_canary=is_canary) for pool in pools)
    return 0 if roll.is_check or settings.driver.undoes else max(soaks, default=0)


def begin(step: Step, wave: WaveRun) -> None:
    """Admits the nodes of a wave that the cluster still has. It takes the place of the planned one, if there is one."""
    roll, schedule = step.roll, step.roll.schedule
    runs = roll.in_phase(Phase.DUE, among=wave.hosts)
    present = step.send(find_nodes, node_names(runs)) if wave.is_of_workers else node_names(runs)
    for run in runs:
        if run.node in roll.access.survey.addresses and run.node not in present:
            run.move(Phase.SKIPPED, "it has been removed from the cluster")
            run.is_gone = run.is_unreachable = True
    if not (runs := roll.in_phase(Phase.DUE, among=wave.hosts)):
        return
    # A canary that has been taken back, has lapsed or had another task file proves nothing of this work.
    same_work = set(roll.done) - roll.done_otherwise
    untouched = {roll.canary_pool(run.node) for run in runs} - {None, *map(roll.canary_pool, same_work)}
    schedule.proven_pools -= untouched
    wave.began, wave.is_canary, schedule.current = step.play.now(), bool(untouched), wave
    planned = next((other for other in schedule.waves if not other.began and runs[0].host in other.hosts), None)
    runs = runs[:1] if planned and wave.is_canary else runs  # The planned canary may have been skipped.
    wave.hosts = [run.host for run in runs]
    for run in runs:
        run.move(Phase.ADMITTED)
    if planned:
        schedule.waves[schedule.waves.index(planned)] = wave
        if rest := roll.in_phase(Phase.DUE, among=planned.hosts):
            roll.put_off([run.host for run in rest])
    else:
        schedule.waves.append(wave)
    seconds, is_measured = _seconds_left(step, wave)
    schedule.expected_end = wave.began + seconds
    time_left = f" (about {format_duration(seconds)} left in all)" if is_measured else ""
    number = schedule.waves.index(wave) + 1
    step.say(f"Wave {number} of {roll.wave_count}: {listed(node_names(runs), most=12)}{time_left}")


def _seconds_left(step: Step, wave: WaveRun) -> tuple[float, bool]:
    """Also says whether each kind of wave has been timed. One that has not takes as long as a plan presumes."""
    roll, finished = step.roll, step.run.finished_waves
    later = roll.wave_count - sum(bool(other.began) for other in roll.schedule.waves)
    servers = sum(roll.access.role_of(run.node) != "worker" for run in roll.in_phase(Phase.DUE))
    counts = Counter({False: servers, True: max(0, later - servers)}) + Counter([wave.is_of_workers])
    timed = {kind: [other for other in finished if other.is_of_workers == kind] for kind in counts}
    presumed = {True: WORK, False: CONTROL_PLANE_WORK}
    work = (
        count * (expected_seconds(timed[kind], is_of_workers=kind) or presumed[kind]) for kind, count in counts.items()
    )
    own_soak = soak_seconds(roll, [roll.nodes[host].node for host in wave.hosts], is_canary=wave.is_canary)
    soaks = own_soak + (later - 1) * roll.settings.wave_soak if later else 0
    return sum(work) + soaks, all(timed.values())


def end_waves(step: Step, runs: Sequence[NodeRun]) -> None:
    """Ends each wave of these nodes that has no node out any more."""
    roll, hosts = step.roll, {run.host for run in runs}
    for wave in roll.schedule.waves:
        is_open = wave.began and not wave.ended and hosts.intersection(wave.hosts)
        if is_open and not roll.in_phase(*OUT, among=wave.hosts):
            wave.ended = step.play.now() if roll.in_phase(Phase.DONE, among=wave.hosts) else 0
            step.tell_controls(methodcaller("returned", step, wave))
