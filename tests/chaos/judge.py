"""Judges a timeline by the roll's invariants, which docs/architecture.md numbers. It knows nothing of the collection.

A rule rests on the order of entries, and on a time only where a delay could not make it fire.
"""

import json
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from . import timeline as t
from .history import History, Run
from .scenario import JOINING, SECRET, SHORT_TIMEOUT, SPARE, Scenario

_TALLY = re.compile(r"(\d+) of (\d+) nodes? (?:are |is )?done")
_NO_ROLL = "No roll is running"
_EVENTS = {"SUCCEEDED": "finished", "PAUSED": "paused", "STOPPED": "stopped", "INTERRUPTED": "stopped"}

Rule = Callable[[History], Iterator[str]]
RULES: list[tuple[str, Rule]] = []


class Violation(NamedTuple):
    invariant: str
    rule: str
    message: str


def judge(scenario: Scenario, entries: list[t.Entry]) -> list[Violation]:
    history = History(scenario, entries)
    found = (Violation(name, rule.__name__, message) for name, rule in RULES for message in rule(history))
    return list(dict.fromkeys(found))


def invariant(name: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.append((name, rule))
        return rule

    return register


@invariant("1")
def impossible_work_drains_nothing(history: History) -> Iterator[str]:
    for run in history.runs:
        cordons = history.find(t.NodeSeen, run.start, run.end, is_cordoned=True)
        if run.started.mistake and (cordons or run.ended.code == 0):
            yield f"Run {run.number} was not refused before its first cordon, in spite of a {run.started.mistake}."


@invariant("2")
def a_wave_waits_for_the_last(history: History) -> Iterator[str]:
    for place, work in history.find(t.WorkBegan):
        if out := history.out(work.run, history.cordoned_at(work.node, place)):
            yield f"Run {work.run} took {work.node} while {min(out)} was not back."
        if len(history.out(work.run, place)) >= history.scenario.width:
            yield f"With {work.node}, a wave of run {work.run} was wider than {history.scenario.width}."


@invariant("3")
def siblings_finish(history: History) -> Iterator[str]:
    for run in history.runs:
        if run.signal or history.scenario.driver == "overlay":  # kubespray's plays have any_errors_fatal
            continue
        for node in sorted(history.out(run.number, run.end) - history.ever_broken(run.end)):
            yield f"Run {run.number} left {node} out of service, though nothing was wrong with it."


@invariant("4")
def only_a_sound_node_returns(history: History) -> Iterator[str]:
    for place, work in history.find(t.WorkEnded):
        back = history.returned_at(work.node, place)
        if back == len(history.entries) or history.find(t.WorkEnded, place, back, node=work.node):
            continue
        if work.has_failed:
            yield f"{work.node} was returned to service, though its work had failed."
        elif not history.node(work.node, back).is_ready:
            yield f"{work.node} was returned to service while it was NotReady."


@invariant("5")
def damage_stops_the_roll(history: History) -> Iterator[str]:
    for place, work in history.find(t.WorkBegan):
        is_fresh = not history.find(t.WorkBegan, before=place, node=work.node)
        if is_fresh and (damage := history.lasting_damage(history.cordoned_at(work.node, place))):
            yield f"Run {work.run} went on to {work.node} while {damage}."


@invariant("5")
def an_unasked_reboot_stops_the_roll(history: History) -> Iterator[str]:
    for place, fault in history.find(t.Broken, how="reboots later"):
        for run in (run for run in history.runs if run.start < place < run.end):
            if run.verdict == "SUCCEEDED" or any(wave[0][0] > place for wave in history.waves(run.number)):
                yield f"Run {run.number} went on after {fault.node}, which had had the work, rebooted by itself."


@invariant("6")
def a_second_start_is_refused(history: History) -> Iterator[str]:
    for second in history.all_runs.values():
        first = history.all_runs.get(second.started.beside)
        if not first:
            continue
        if first.started.has_short_timeouts and not history.find(t.WorkEnded, second.end, run=first.number):
            continue  # the first may have timed out before the second looked
        hooks = [hook for _, hook in history.find(t.HookRan, run=second.number) if hook.hook != "on_failure"]
        subject = f"Run {second.number}, a second start beside run {first.number},"
        if hooks or history.find(t.WorkBegan, run=second.number):
            yield f"{subject} ran the work or a hook."
        elif second.ended.code == 0:
            yield f"{subject} exited with 0."
        elif not re.search(rf"\b({first.started.pid}|operator-{first.number})\b", second.ended.output):
            yield f"{subject} did not name it."


@invariant("7")
def a_rerun_does_only_the_rest(history: History) -> Iterator[str]:
    for place, work in history.find(t.WorkBegan):
        start = history.last(t.RunStarted, place, run=work.run)
        is_suspect = work.node in history.ever_broken(place) or history.node(work.node, start).is_cordoned
        if work.node in history.done(place) and not is_suspect:
            yield f"Run {work.run} worked on {work.node}, which was already done."


@invariant("7")
def anothers_cordon_stays(history: History) -> Iterator[str]:
    if history.find(t.NodeSeen, node=SPARE, is_cordoned=False):
        yield f"Someone else's cordon on {SPARE} was lifted."


@invariant("8")
def the_control_plane_goes_first_and_singly(history: History) -> Iterator[str]:
    servers = history.scenario.servers
    for place, work in history.find(t.WorkBegan):
        if work.node in servers:
            others = (history.node(name, place) for name in servers if name != work.node)
            for other in (other for other in others if other.is_cordoned or not other.is_ready):
                yield f"{work.node} had the work while {other.node} was out."
        elif history.scenario.is_planned and (waiting := set(servers) - history.done(place)):
            yield f"{work.node} had the work before {min(waiting)} was done."


@invariant("9")
def every_run_ends_with_a_summary(history: History) -> Iterator[str]:
    for run in history.all_runs.values():
        if run.ended.has_hung:
            yield f"Run {run.number} did not end."
        elif not run.summary and run.signal != "SIGKILL" and not run.started.beside:
            yield f"Run {run.number} ended with no summary."


@invariant("9")
def exit_zero_means_done_or_paused(history: History) -> Iterator[str]:
    for run in history.runs:
        # A play of one's own fails at a pause to hold back its later batches, and the rebalance has none after it.
        may_pause = history.scenario.is_planned or "only the rebalance is left" in run.ended.output
        is_good = run.verdict == "SUCCEEDED" or (run.verdict == "PAUSED" and may_pause)
        if run.summary and (run.ended.code == 0) != is_good and not (run.signal and is_good):
            yield f"Run {run.number} said {run.verdict}, and exited with {run.ended.code}."
        if run.verdict == "PAUSED" and (out := history.out(run.number, run.end)):
            yield f"Run {run.number} paused with {min(out)} out of service."
        if run.verdict == "SUCCEEDED":
            yield from _untrue_success(history, run)


def _untrue_success(history: History, run: Run) -> Iterator[str]:
    done, gone = history.done(run.end), history.gone(run.end)
    for name in (node.name for node in history.scenario.nodes if node.name not in gone):
        if history.node(name, run.end).is_cordoned:
            yield f"Run {run.number} succeeded with {name} cordoned."
        elif name not in done and f"{name}: SKIPPED" not in run.summary.text:
            yield f"Run {run.number} succeeded, though {name} was neither done nor listed as skipped."
    if damage := history.lasting_damage(run.end):
        yield f"Run {run.number} succeeded while {damage}."


@invariant("10")
def the_canary_passes_first(history: History) -> Iterator[str]:
    scenario = history.scenario
    for pool in dict.fromkeys(tuple(scenario.pool_of(name)) for name in scenario.workers):
        works = [(place, work) for place, work in history.find(t.WorkBegan) if work.node in pool]
        if not works:
            continue
        first, canaries = works[0][0], {works[0][1].node}
        if not scenario.is_planned:  # the play may put several workers into its first batch
            canaries |= {name for name in pool if history.node(name, first).is_cordoned}
        second = next((place for place, work in works if work.node not in canaries), None)
        if second and (flaw := _flaw_in_the_trial(history, canaries, first, second)):
            yield f"{history.entries[second].node} had the work, though the canary {min(canaries)} {flaw}."


def _flaw_in_the_trial(history: History, canaries: set[str], first: int, second: int) -> str:
    seen = [pod for _, pod in history.find(t.PodSeen, first, second) if pod.node in canaries and not pod.is_daemon]
    started = [pod.started_at for pod in seen if pod.is_ready]
    if not started:
        return "had not run a pod"
    soak_ends = min(started) + history.scenario.canary_soak
    if history.entries[second].at < soak_ends:
        return "had not been soaked"
    remaining = {pod.name for pod in history.pods(second) if not pod.is_stopping}
    if any(pod.restarts and pod.at < soak_ends and pod.name in remaining for pod in seen):
        return "had a pod that crashed in its soak"
    return ""


@invariant("11")
def pods_leave_only_a_node_that_may_be_drained(history: History) -> Iterator[str]:
    for place, pod in history.evictions():
        if not pod.app:
            continue
        answers = history.find(t.HookRan, before=place, hook="before_drain", node=pod.node, skips=False)
        run = history.run_at(place)
        is_rebalanced = "Rebalancing" in run.ended.output and not history.find(t.WorkBegan, place, run.end)
        if not history.node(pod.node, place).is_cordoned and not pod.is_released and not is_rebalanced:
            yield f"{pod.name} was evicted from {pod.node}, which was not cordoned."
        if "before_drain" in history.scenario.hooks and not answers:
            yield f"{pod.name} was evicted from {pod.node} before the hook before_drain had agreed."


@invariant("11")
def a_move_keeps_the_application_up(history: History) -> Iterator[str]:
    for place, before, pod in history.pod_changes():
        app = history.scenario.app(pod.app)
        is_moved = before.is_serving and (pod.is_withdrawn or (pod.is_evicted and pod.is_stopping))
        if not app or not is_moved or _is_disturbed(history, app.name, place):
            continue
        serving = sum(other.app == app.name and other.is_serving for other in history.pods(place))
        if serving < app.least_ready:
            yield f"The move of {pod.name} left {app.name} with {serving} of {app.replicas} pods serving."
        if pod.is_released and app.has_service and not app.has_budget and not pod.is_withdrawn:
            yield f"{pod.name} was handed over, and then evicted while it was still in its Service."


def _is_disturbed(history: History, app: str, place: int) -> bool:
    """Tells whether something else may have taken one of an application's pods in the same instant."""
    changes = history.find(t.Changed, before=place)
    fault = history.fault(place)
    is_changed = any(change.subject == app or change.what == "worker leaves" for _, change in changes)
    return is_changed or bool(fault and fault.how not in ("work fails", "NotReady", "no pod starts"))


@invariant("12")
def a_service_keeps_an_endpoint_unless_that_was_foretold(history: History) -> Iterator[str]:
    for place, before, pod in history.pod_changes():
        if not before.is_serving or not (pod.is_withdrawn or (pod.is_evicted and pod.is_stopping)):
            continue
        run = history.run_at(place)
        for service in (item for item in history.scenario.services if item.selects(pod.app, pod.name)):
            is_served = any(
                other.is_serving and service.selects(other.app, other.name) for other in history.pods(place)
            )
            is_disturbed = any(_is_disturbed(history, app, place) for app in service.apps)
            foretold = run.ended.output.partition("Summary of the roll")[0]
            if not (
                is_served or is_disturbed or run.verdict == "STOPPED" or f"Service default/{service.name}" in foretold
            ):
                yield f"The move of {pod.name} left the Service {service.name} with no endpoint, unannounced."


@invariant("13")
def only_a_drained_node_is_changed(history: History) -> Iterator[str]:
    for place, work in history.find(t.WorkBegan):
        if not history.node(work.node, place).is_cordoned:
            yield f"{work.node} had the work while it was in service."
            continue
        # The scheduler may bind a pod just after the cordon, when the drain has already looked.
        earlier = {pod.name for pod in history.pods(history.cordoned_at(work.node, place))}
        for pod in history.pods(place):
            if pod.node == work.node and pod.app and not pod.is_daemon and pod.name in earlier:
                yield f"{work.node} had the work while {pod.name} was on it."


@invariant("14")
def the_verdict_is_true(history: History) -> Iterator[str]:
    for run in history.runs:
        has_failed = history.find(t.WorkEnded, run=run.number, has_failed=True)
        if run.verdict == "INTERRUPTED" and not run.signal:
            yield f"Run {run.number} said INTERRUPTED, and had got no signal."
        if run.verdict == "SUCCEEDED" and run.signal:
            yield f"Run {run.number} said SUCCEEDED after {run.signal}."
        if run.verdict in ("SUCCEEDED", "PAUSED") and has_failed:
            yield f"Run {run.number} said {run.verdict}, though its work had failed."


@invariant("14")
def the_totals_are_those_of_all_runs(history: History) -> Iterator[str]:
    for run in history.runs:
        if not run.summary or run.started.mistake:
            continue
        if error := _wrong_tally(history, run, run.end, run.summary.done, run.summary.total):
            yield f"The summary of run {run.number} {error}."


def _unsure(history: History, run: Run) -> set[str]:
    """Returns the nodes that may count as done or not: a suspect, and the wave in which a run was cut short."""
    suspects = {name for name in history.done(run.end) if history.node(name, run.end).is_cordoned}
    last_waves = history.waves(run.number)[-1:] if run.signal or run.verdict == "STOPPED" else []
    return history.ever_broken(run.end) | suspects | {work.node for wave in last_waves for _, work in wave}


def _wrong_tally(history: History, run: Run, place: int, done: int, total: int) -> str:
    most, gone = history.done(place), history.gone(place)
    unsure = _unsure(history, run)
    nodes = len(history.scenario.nodes)
    is_total_known = history.scenario.is_planned or (run.verdict == "SUCCEEDED" and place >= run.end)
    least_total = nodes - len(gone) if is_total_known else done
    if len(most - unsure) <= done <= len(most) and least_total <= total <= nodes:
        return ""
    return f"counts {done} of {total} nodes done, and it was {len(most)} of {nodes}"


@invariant("14")
def the_summary_names_the_harm(history: History) -> Iterator[str]:
    for place, pod in history.evictions():
        app = history.scenario.app(pod.app)
        if not app or not app.suffers_from_a_move or not pod.is_running:
            continue
        # A drain that was cut short may not have got as far as to note it.
        drained = history.find(t.WorkBegan, place, history.returned_at(pod.node, place), node=pod.node)
        if not drained or history.find(t.RunEnded, place, drained[0][0]):
            continue
        for run in history.runs:
            if run.end > place and run.summary and app.name not in run.summary.text:
                yield f"The summary of run {run.number} does not name {app.name}, whose only pod was evicted."


@invariant("14")
def the_notifications_agree(history: History) -> Iterator[str]:
    for run in _runs_that_ended_in_order(history) if history.scenario.has_webhook else ():
        posts = [post for _, post in history.find(t.Notified, run=run.number) if post.event != "started"]
        events = [post.event for post in posts]
        if events != [_EVENTS[run.verdict]]:
            yield f"Run {run.number} said {run.verdict}, and the webhook was told {events}."
            continue
        tally = _TALLY.search(posts[0].body.get("text", ""))
        if not tally or (int(tally[1]), int(tally[2])) != (run.summary.done, run.summary.total):
            yield f"The notification of run {run.number} does not count as its summary does."


def _runs_that_ended_in_order(history: History) -> list[Run]:
    """Leaves out a run that was refused, or that got its signal when it was already ending."""
    runs = (run for run in history.runs if run.summary and not run.started.mistake)
    return [run for run in runs if not run.signal or (run.verdict == "INTERRUPTED" and run.signal != "SIGKILL")]


@invariant("14")
def the_record_agrees(history: History) -> Iterator[str]:
    for run in _runs_that_ended_in_order(history) if history.scenario.has_record else ():
        try:
            record = json.loads(run.ended.record)
            entries = {entry["change"]: entry for entry in record["runs"]} if record["format"] == 1 else {}
            outcome = entries[f"run-{run.number}"]["outcome"]
            listed = {
                node["node"] for entry in entries.values() for node in entry["nodes"] if node["outcome"] == "done"
            }
        except (ValueError, KeyError, TypeError):
            yield f"After run {run.number}, there is no record of format 1 that has this run."
            continue
        if outcome != run.verdict.lower():
            yield f"Run {run.number} said {run.verdict}, and its record says {outcome}."
        done = history.done(run.end)
        for node in sorted(listed - done):
            yield f"The record has {node} as done, which it was not."
        for _, work in history.find(t.WorkEnded, before=run.end):
            own = history.all_runs[work.run]
            if work.node in done - listed - _unsure(history, own) - _unsure(history, run):
                yield f"The record does not have {work.node} as done."


@invariant("14")
def status_and_pause_know_the_roll(history: History) -> Iterator[str]:
    for place, asked in history.find(t.Asked):
        run = history.all_runs.get(asked.run)
        is_running = asked.is_while_planning or history.find(t.WorkEnded, place, run=asked.run)
        if asked.code != 0:
            yield f"The playbook {asked.playbook} exited with {asked.code}."
        elif is_running and _NO_ROLL in asked.output:
            yield f"The playbook {asked.playbook} said that no roll is running, during run {asked.run}."
        elif asked.playbook == "status" and run and run.verdict != "SUCCEEDED" and history.done(run.end):
            tally = _TALLY.search(asked.output)
            if not tally and place > run.end:
                yield f"After run {run.number}, the status counts no nodes."
            elif place > run.end and (error := _wrong_tally(history, run, place, int(tally[1]), int(tally[2]))):
                yield f"After run {run.number}, the status {error}."


@invariant("15")
def a_complete_roll_leaves_nothing(history: History) -> Iterator[str]:
    for run in history.runs:
        if _is_complete(history, run) and run.ended.leftovers:
            yield f"Run {run.number} completed the roll, and left its marks on {', '.join(run.ended.leftovers)}."


@invariant("15")
def a_workload_is_as_spread_as_before_or_is_named(history: History) -> Iterator[str]:
    # A run that succeeds without a skipped node has ended its part, and the next run starts from there.
    start = next((run.start for run in history.runs if not run.started.mistake), 0)
    for run in (run for run in history.runs if run.verdict == "SUCCEEDED"):
        changed = {change.subject for _, change in history.find(t.Changed, before=run.end)}
        for app in history.scenario.apps:
            if app.kind in ("Job", "DaemonSet") or app.name in changed or _is_disturbed(history, app.name, run.end):
                continue
            before, after = (_spread(history, app.name, place) for place in (start, run.end))
            is_named = re.search(rf"\[spread_lost\] \w+ default/{app.name}\b", run.summary.text)
            if any(map(operator.lt, after, before)) and not is_named:
                yield f"Run {run.number} succeeded with {app.name} less spread than before, and did not name it."
        start = run.end


def _spread(history: History, app: str, place: int) -> list[int]:
    """Returns, for the zones and for the nodes, in how many the application is, and minus its most pods in one."""
    zones = {node.name: node.zone for node in history.scenario.nodes}
    zones[JOINING] = history.scenario.nodes[-1].zone
    nodes = [pod.node for pod in history.pods(place) if pod.app == app and not pod.is_stopping]
    counts = Counter(map(zones.get, nodes)), Counter(nodes)
    return [number for one in counts for number in (len(one), -max(one.values(), default=0))]


def _is_complete(history: History, run: Run) -> bool:
    accounted_for = history.done(run.end) | history.gone(run.end)
    return run.verdict == "SUCCEEDED" and len(accounted_for) == len(history.scenario.nodes)


@invariant("secret")
def a_tasks_output_stays_on_the_console(history: History) -> Iterator[str]:
    places = {
        "the record": [run.ended.record for run in history.all_runs.values()],
        "the cluster or a page of the record": [run.ended.stored for run in history.all_runs.values()],
        "a notification": [json.dumps(post.body) for _, post in history.find(t.Notified)],
        "the status": [asked.output for _, asked in history.find(t.Asked)],
    }
    for place, texts in places.items():
        if any(SECRET in text for text in texts):
            yield f"A failed task's secret is in {place}."


@invariant("pause")
def a_pause_is_honoured(history: History) -> Iterator[str]:
    for place, asked in history.find(t.Asked, playbook="pause"):
        for wave in history.waves(asked.run):
            start, work = wave[0]
            if asked.is_while_planning or history.find(t.WorkEnded, place, start, run=asked.run):
                yield f"Run {asked.run} went on to {work.node} after it had been asked to pause."
                break
    for run in history.runs:
        if 0 < run.started.max_waves < len(history.waves(run.number)):
            yield f"Run {run.number} took more than {run.started.max_waves} waves."


@invariant("harmless")
def only_a_cause_stops_the_roll(history: History) -> Iterator[str]:
    last_pause = -1
    for run in history.runs:
        has_cause = run.signal or run.started.mistake or history.fault(run.end)
        if run.verdict == "STOPPED" and not has_cause and not _may_have_been_too_slow(history, run):
            cause = run.summary.text.partition("\n")[2].strip().partition("\n")[0]
            yield f"Run {run.number} stopped, though nothing was wrong: {cause}"
        if run.verdict == "PAUSED":
            if not run.started.max_waves and not history.find(t.Asked, last_pause, run.end, playbook="pause"):
                yield f"Run {run.number} paused, though nobody had asked for that."
            last_pause = run.end


def _may_have_been_too_slow(history: History, run: Run) -> bool:
    """Tells whether a short timeout can have run out while the cluster was still on its way."""
    since = max(run.start, history.last(t.WorkEnded, run.end))
    if not run.started.has_short_timeouts or run.ended.at - history.entries[since].at < SHORT_TIMEOUT:
        return False
    changes = [change for _, change in history.find(t.Changed, before=run.end) if change.subject != "never Ready"]
    has_drained = history.find(t.NodeSeen, since, run.end, is_cordoned=True)
    return bool(changes or has_drained or history.find(t.PodSeen, since, run.end, is_daemon=False))


@invariant("harmless")
def the_roll_completes(history: History) -> Iterator[str]:
    if not history.runs or not _is_complete(history, history.runs[-1]):
        yield f"The roll is not complete after {len(history.runs)} runs, with every fault repaired."
