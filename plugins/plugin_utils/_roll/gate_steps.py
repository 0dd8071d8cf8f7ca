# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The steps that decide whether a roll begins, and whether it goes on to its next batch."""

import time
from collections.abc import Iterable

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.duration import format_duration
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.text import listed
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import failure

from .bring_back_steps import settle_earlier_batches
from .host_steps import TAKE_OUT
from .machine import Phase, Roll
from .monitoring import end_silences, metrics_refusal
from .pacing import FinishedWave, Pacing, pacing_of
from .step import Step

_PAUSE_POLL = 5
_LOST = "Its host became unreachable, or a hook ended its play."


def admit_hosts(step: Step, _: Json) -> Json:
    """Nothing is drained unless the work is possible on every host that is to get it."""
    with step.roll() as roll:
        problems = {}
        for host in roll.hosts_in(Phase.DUE):
            check = step.store.take("host_check", host) or {"problem": "it failed before it could be checked"}
            if check["problem"]:
                problems[host] = check["problem"]
            else:
                roll.move(host, Phase.PREPARED)
        problems = _without_skippable(step, roll, problems)
        if problems:
            fix = (
                "Fix them, or leave them out with --limit. For workers, safeupgrade_skip_blocked=true does so too. "
                "If the work needs no connection to the hosts, set safeupgrade_check_hosts=false."
            )
            roll.refusal = _listing("The roll changed nothing, because it cannot work on these hosts:", problems, fix)
    return {}


def stop_before_roll(step: Step, arguments: Json) -> Json:
    with step.roll() as roll:
        roll.refusal = (
            f"The roll changed nothing, because the task '{arguments['task']}' of safeupgrade_before_roll failed."
        )
    return {}


def _listing(headline: str, problems: dict[str, str], *more: str) -> str:
    return "\n".join(
        (headline, *(f"  {host}: {problem}".replace("\n", "\n  ") for host, problem in problems.items()), *more)
    )


def _without_skippable(step: Step, roll: Roll, problems: dict[str, str]) -> dict[str, str]:
    if not problems or not step.variables.flag("safeupgrade_skip_blocked"):
        return problems
    survey = step.survey({})
    for host, problem in problems.items():
        if not survey.is_serial(host):
            roll.move(host, Phase.SKIPPED, f"its host cannot be worked on: {problem.partition(chr(10))[0]}")
    return {host: problem for host, problem in problems.items() if survey.is_serial(host)}


def settle_hooks(step: Step, roll: Roll, hosts: Iterable[str], hook: str) -> None:
    """Acts on how a hook that comes before the drain went on these hosts."""
    survey, problems = step.survey({}), {}
    for host in hosts:
        outcome, note = step.store.take("hook_outcome", host), step.store.take("failure", host)
        if note or outcome is None:
            problems[host] = note or _LOST
        elif outcome["needs_nothing"] and survey.node_of[host] not in survey.cordoned:
            roll.move(host, Phase.SKIPPED, "it has nothing to install and needs no reboot")
            roll.hosts[host].needs_nothing = True
        elif outcome["skips"] and step.planned.version and survey.node_of[host] in survey.control_plane:
            problems[host] = "A hook set safeupgrade_skip_node, but no other node may overtake the control plane."
        elif outcome["skips"]:
            roll.move(host, Phase.SKIPPED, "a hook set safeupgrade_skip_node")
    if hook == "prepare":
        problems = _without_skippable(step, roll, problems)
    if problems:
        subject = "No node was drained" if hook == "prepare" else "The wave was not drained"
        roll.refusal = _listing(f"{subject}, because the tasks before the drain did not pass:", problems)


def settle_last_wave(step: Step, roll: Roll) -> None:
    settle_earlier_batches(step, roll)
    if step.store.take("is_preparing") and not roll.refusal:
        settle_hooks(step, roll, roll.hosts_in(Phase.PREPARED), "prepare")
    wave = step.store.take("wave") if roll.is_planned else None
    if wave is None:
        return
    done = [host for host in wave["hosts"] if roll.hosts[host].phase == Phase.DONE]
    if done:
        finished = [*(step.store.read("finished_waves") or ()), FinishedWave(wave["role"], time.time() - wave["began"])]
        step.store.write("finished_waves", "", finished)
    if step.planned.hooks["after_node"]:
        lost = set(step.play.everyone) - set(step.play.alive)
        notes = {host: step.store.take("failure", host) or (_LOST if host in lost else "") for host in done}
        if problems := {host: note for host, note in notes.items() if note}:
            roll.refusal = roll.refusal or _listing("These nodes are back in service, but a hook failed:", problems)
    end_silences(step, at_once=bool(roll.hosts_in(Phase.FAILED)))


def begin_batch(step: Step, _: Json) -> Json:
    """The gate. It reads from the state, and not from how Ansible has counted the hosts that failed."""
    settings = step.settings(TAKE_OUT, step.play.batch)
    with step.roll() as roll:
        if not roll.refusal:
            settle_last_wave(step, roll)
        due = [host for host in settings if roll.is_planned and roll.hosts[host].phase == Phase.PREPARED]
        if due and not roll.gate(settings):
            step.save(roll)
            _begin_wave(step, roll, due)
        if cause := roll.gate(settings):
            return {"has_stopped": True, "has_interlude": True} if roll.is_planned else failure(cause, set())
        survey = step.survey(settings)
    etcd_hosts = survey.etcd_hosts if any(host in settings for host in survey.etcd_hosts) else []
    pauses = step.variables.flag("upgrade_node_confirm") or step.variables.number("upgrade_node_pause_seconds", 0) > 0
    hooked = due if due and step.planned.hooks["before_drain"] else []
    return {
        "has_stopped": False,
        "etcd_hosts": etcd_hosts,
        "hooked_hosts": hooked,
        "has_interlude": bool(etcd_hosts or pauses or hooked),
    }


def _begin_wave(step: Step, roll: Roll, hosts: list[str]) -> None:
    """Pauses or stops the roll, or else announces the wave."""
    roles, number = step.planned.wave_roles, roll.wave_of(hosts[0])
    role, pacing = roles[number - 1], pacing_of(step.variables, step.store.read("run")["started"])
    finished = [FinishedWave(*wave) for wave in step.store.read("finished_waves") or ()]
    soak = 0 if step.is_check else pacing.soak_after(finished)
    roll.pause = pacing.reason_to_pause(finished, role, time.time() + soak) or _soak(step, soak)
    if roll.pause:
        return
    # The alerts of a node that an earlier run left out must not stand in the way of its repair.
    if not set(roll.nodes_of(hosts)) <= set(step.survey({}).cordoned):
        roll.refusal = metrics_refusal(step)
    roll.pause = "" if roll.refusal else pacing.reason_to_pause(finished, role, time.time())
    if not roll.refusal and not roll.pause:
        step.store.write("wave", "", {"hosts": hosts, "role": role, "began": time.time()})
        nodes = listed(roll.nodes_of(hosts), most=12)
        step.show(f"Wave {number} of {len(roles)}: {nodes}{_time_left(pacing, finished, roles[number - 1 :])}")


def _time_left(pacing: Pacing, finished: list[FinishedWave], roles: list[str]) -> str:
    return f" (about {format_duration(pacing.seconds_left(finished, roles))} left in all)" if finished else ""


def _soak(step: Step, seconds: float) -> str:
    """Returns early, with the reason, if someone asks for a pause."""
    if seconds:
        step.show(f"Soaking for {format_duration(seconds)} before the next wave.")
    until = time.monotonic() + seconds
    while True:
        reason = requested_pause(step, step.roll_operation("read_pause", {}))
        if reason or time.monotonic() >= until:
            return reason
        step.wait(max(0, min(_PAUSE_POLL, until - time.monotonic())))


def requested_pause(step: Step, result: Json) -> str:
    """A request from before this run began is not meant for it."""
    old = step.store.read("run")["pause_requests"]
    new = [request for request in result.get("pause_requests", ()) if request not in old]
    return f"Someone asked for a pause at {new[0][1]}." if new else ""
