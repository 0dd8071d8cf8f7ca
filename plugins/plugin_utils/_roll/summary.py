# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a roll did, over all of its runs. The console, the status and the notifications all tell it from here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from ...module_utils._model.annotations import RollStatus
from ...module_utils._model.duration import format_duration
from ...module_utils._model.raw import Json, epoch, timestamp
from ...module_utils._model.text import counted, listed, one_line
from ...module_utils._report.status import LAST_PLAYS_ARE_LEFT, load_lines
from .roll_back import ways_back
from .state import NodeRun, Outcome, Phase, Roll, node_names

_MOST_LINES = 20
_MOST_KEPT = 100  # of the lines of harm, for later runs
_MOST_PENDING = 1000
_LONGEST_CAUSE = 500


def title(roll: Roll) -> str:
    source, version = roll.access.source, f" to {roll.work.version}" if roll.work.version else ""
    name = source.get("name") or source.get("context")
    cluster = name or source.get("server") or roll.access.address.context or "an unreachable cluster"
    server = f" ({source['server']})" if name and source.get("server") else ""
    return one_line(f"The roll {roll.name}{version} on {cluster}{server}")


def headline(roll: Roll) -> str:
    """Returns the message of the task that fails. The summary has the rest."""
    if roll.stop.is_failure:
        return roll.stop.text.partition("\n")[0]
    return f"This is a pause, and the play fails only to hold back the plays after it: {roll.stop.text}"


def _total(roll: Roll) -> int:
    return len(roll.done_earlier) + len(roll.own_nodes) + len(roll.left_out)


def tally(roll: Roll) -> str:
    members = f"It came to {roll.notes.etcd_turns} of etcd's {counted(len(roll.access.etcd_nodes), 'member')}."
    nodes = f"{len(roll.done)} of {counted(_total(roll), 'node')} done."
    return members if roll.notes.etcd_turns and not _total(roll) else nodes


def _harm(roll: Roll) -> tuple[list[str], list[str]]:
    """Returns a line for each outage, and one for each loss."""
    earlier, runs = roll.notes.earlier, roll.nodes.values()
    outages = (one_line(line) for run in runs for line in run.log.outage_lines(run.node))
    losses = (one_line(line) for run in runs for line in run.log.loss_lines(run.node))
    return [*(earlier.outages if earlier else ()), *outages], [*(earlier.losses if earlier else ()), *losses]


def _kept(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_KEPT else [*lines[:_MOST_KEPT], "There were more, which only a record keeps."]


def status_of(roll: Roll, now: float) -> RollStatus:
    earlier, schedule, (outages, losses) = roll.notes.earlier, roll.schedule, _harm(roll)
    pending = [*(run.node for run in roll.own_nodes if run.phase != Phase.DONE), *roll.left_out]
    owed = (
        run for run in roll.own_nodes if Phase.VERIFYING in (run.phase, run.failed_in) or run.hooks.get("after_node")
    )
    return RollStatus(
        run=roll.id.rpartition("@")[0],
        roll=f"{roll.name} to {roll.work.version}" if roll.work.version else roll.name,
        operator=roll.settings.operator,
        started=roll.first_started,
        done=len(roll.done),
        total=_total(roll),
        wave=f"{sum(bool(wave.began) for wave in schedule.waves)} of {roll.wave_count}",
        verifying=node_names(roll.in_phase(Phase.VERIFYING)),
        waits_for=schedule.waits_for,
        expected_end=timestamp(schedule.expected_end) if schedule.expected_end else "",
        outcome=roll.stop.outcome.value if roll.ended else "",
        cause=" ".join(roll.stop.text.split())[:_LONGEST_CAUSE] if roll.ended else "",
        name=roll.name,
        cluster=roll.access.name,
        digest=roll.digest,
        runs=earlier.runs + 1 if earlier else 1,
        seconds=round((earlier.seconds if earlier else 0) + (roll.ended or now) - roll.started),
        has_drained=roll.notes.has_changed_cluster or bool(earlier and earlier.has_drained),
        outages=_kept(outages),
        losses=_kept(losses),
        proven_pools=sorted(schedule.proven_pools),
        pending=pending if len(pending) <= _MOST_PENDING else [],
        leader_services=dict(islice(roll.access.history.leader_services.items(), _MOST_PENDING)),
        owed_hooks=[*node_names(owed), *roll.done_earlier.intersection(earlier.owed_hooks if earlier else ())],
        owes_last_plays=roll.owes_last_plays,
    )


def event_of(run: NodeRun, roll: Roll, now: float) -> str:
    """Says what has just happened to a node."""
    would_be = "would be " if roll.is_check else ""
    if run.phase == Phase.WORKING and run.is_undrained:
        return "not drained, and worked on all the same"
    if run.phase == Phase.WORKING:
        return f"{would_be}drained, {counted(run.pods_moved, 'pod')} moved"
    if run.phase == Phase.DONE and roll.settings.driver.removes:
        return f"{would_be}removed"
    if run.phase == Phase.DONE:
        took = f" after {format_duration(now - epoch(run.log.left_at))}" if run.log.left_at else ""
        return "would be back in service" if roll.is_check else f"verified, and back in service{took}"
    return one_line(f"{run.phase.value}: {run.reason}")


def summary(roll: Roll) -> str:
    """Returns the verdict, the duration, the harm and the next step, and then each node."""
    status, history = status_of(roll, roll.ended), roll.access.history
    verdict = "checked, with nothing changed" if roll.is_check and not roll.stop.causes else roll.stop.outcome.value
    cluster = one_line(f" The cluster is {roll.access.name}.") if roll.access.name else ""
    lines = [f"Summary of the roll: {verdict.upper()}. {tally(roll)}{cluster}"]
    lines += [f"  {line}" for line in roll.stop.text.splitlines()]
    in_all = f", and its {status.runs} runs took {format_duration(status.seconds)}" if status.runs > 1 else ""
    lines.append(f"It took {format_duration(roll.ended - roll.started)}{in_all}.")
    outages, losses = _harm(roll)
    if status.has_drained and not roll.is_check:
        outages, losses = outages or ["No drain left a workload without a Ready pod."], losses or ["Nothing was lost."]
    lines += [*outages, *losses, *_conclusion(roll)]
    lines += [f"  {one_line(line)}" for line in _node_lines(roll)]
    if roll.notes.rebalanced:
        lines.append(f"The rebalance moved {counted(roll.notes.rebalanced, 'pod')}.")
    lines += load_lines(roll.notes.loads)
    lines += [f"warning: {warning}" for warning in roll.notes.warnings]
    lines += [f"Not the roll's doing: {one_line(text)}" for text in history.not_blamed.values()]
    lines += [f"Excused: {one_line(text)}" for text in history.excused.values()]
    return "\n".join(lines)


def _node_lines(roll: Roll) -> Iterator[str]:
    """Yields a line for each node. In a large roll, those that need no attention share one."""
    alike: dict[str, list[str]] = {}
    for run in roll.own_nodes:
        if len(roll.nodes) > _MOST_LINES and run.phase in (Phase.DONE, Phase.DUE) and not run.is_undrained:
            alike.setdefault("done" if run.phase == Phase.DONE else "not started", []).append(run.node)
        else:
            yield f"{run.node}: {_state_of(run, roll)}"
            yield from [f"  {run.reason}"] * (run.phase == Phase.FAILED)
    for node, not_due in roll.not_due.items():
        alike.setdefault(f"not due, {not_due.reason}", []).append(node)
    for node in roll.left_out:
        state = "CORDONED by an earlier run" if node in roll.access.survey.cordoned else "not done"
        alike.setdefault(f"{state}, and left out of this run", []).append(node)
    yield from (f"{listed(nodes, most=12)}: {state}" for state, nodes in alike.items())


def _state_of(run: NodeRun, roll: Roll) -> str:
    driver, would_be = roll.settings.driver, "would be " if roll.is_check else ""
    if run.phase == Phase.SKIPPED:
        is_out = run.node in roll.access.survey.cordoned and not (run.is_gone or run.play)
        return f"SKIPPED, {run.reason}{'. It stays CORDONED, as an earlier run left it' if is_out else ''}"
    if run.phase != Phase.DONE:
        return {Phase.FAILED: "STOPPED HERE", Phase.WORKING: "OUT OF SERVICE"}.get(run.phase, "not started")
    if not run.play:
        return f"verified, but {run.reason}" if run.is_undrained else f"{would_be}returned to service"
    verb = "taken back" if driver.undoes else "removed" if driver.removes else "upgraded"
    return f"{would_be}{verb}, {'though its drain failed' if run.is_undrained else f'pods moved: {run.pods_moved}'}"


def _conclusion(roll: Roll) -> Iterable[str]:
    done, codes = roll.in_phase(Phase.DONE), {not_due.code for not_due in roll.not_due.values()}
    if not roll.stop.causes and not done and not any(run.play for run in roll.nodes.values()):
        yield "This run did no work on any node."
        if "version" in codes:
            yield "To work on nodes whatever their version, add -e safeupgrade_kube_version="
    if "finished" in codes:
        yield (
            "Some nodes were left out because an earlier run of this roll finished them. "
            "To work on them again, add -e safeupgrade_resume_within=0"
        )
    if roll.is_check and done:
        pods = counted(sum(run.pods_moved for run in done), "pod")
        yield f"The roll would upgrade {counted(len(done), 'node')}, and move the {pods} now on them."
    if roll.stop.is_failure:
        yield "The roll has stopped. Fix the cause and run the same command again, and it resumes."
    elif roll.in_phase(Phase.WORKING):
        yield "The roll has paused."
    elif roll.stop.outcome == Outcome.PAUSED:
        yield "The roll has paused. Run the same command again, and it resumes."
    elif roll.owes_last_plays:
        yield LAST_PLAYS_ARE_LEFT
    yield from ways_back(roll)


def stats(roll: Roll) -> Json:
    """Returns the facts for the last hooks, the notifications, and AWX's next job."""
    return {
        "outcome": roll.stop.outcome.value,
        "cause": roll.stop.text,
        "summary": summary(roll),
        "done": roll.done,
        "spread_lost": roll.notes.spread_lost,
        "skipped": {run.node: run.reason for run in roll.in_phase(Phase.SKIPPED)},
        "failed": {run.node: run.reason for run in roll.in_phase(Phase.FAILED)},
        "not_started": [run.node for run in roll.own_nodes if run.phase in (Phase.DUE, Phase.ADMITTED)],
    }
