# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Where each roll is, from its home and from the marks on the nodes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from .._model.annotations import RollStatus
from .._model.cluster import Cluster
from .._model.duration import format_duration
from .._model.home import Home
from .._model.node import Node
from .._model.ownership import UNKNOWN, Ownership, describe
from .._model.raw import epoch
from .._model.text import counted, listed, one_line

LAST_PLAYS_ARE_LEFT = "Kubespray has yet to upgrade its add-ons. To finish the roll, run it again without --limit."
_NOTABLE_IMBALANCE = 0.1
_VERDICTS = {"running": "is running", "killed": "was killed", "interrupted": "was interrupted"}


class Status(NamedTuple):
    """The state and the counts are those of the roll that was heard from last."""

    state: str
    done: int
    total: int
    out: dict[str, str]  # by node, what is happening to it
    text: str


def status_of(cluster: Cluster, homes: Sequence[Home], ownership: Ownership) -> Status:
    state, done, total, lines = "none", 0, 0, list[str]()
    for home in sorted(homes, key=lambda home: home.status.at if home.status else ""):
        running, mark = ownership.live_runs(home, cluster.now), home.status
        if mark and (mark.run in running or not running):
            state, done, total = mark.outcome or ("running" if running else "killed"), mark.done, mark.total
            lines += _roll_lines(mark, state, ownership, cluster.now)
        if others := [run for run in running if mark is None or run != mark.run]:
            state = "running"
            lines += [f"A roll is running as {describe(run)}." for run in others]
        if home.pause and running:
            lines.append(f"{home.pause.text} The roll pauses before its next wave.")
    verifying = {name for home in homes if home.status for name in home.status.verifying}
    out = {name: step for name, node in sorted(cluster.nodes.items()) if (step := _step(node, verifying, ownership))}
    lines = lines or ["No roll is running, and none is waiting to be resumed."]
    lines += [f"  {name}: {step}" for name, step in out.items()]
    return Status(state, done, total, out, "\n".join(map(one_line, lines)))


def _roll_lines(mark: RollStatus, state: str, ownership: Ownership, now: float) -> Iterator[str]:
    verdict = _VERDICTS.get(state, f"has {state}")
    tally = (
        f"{mark.done} of {counted(mark.total, 'node')} done" if mark.total else "it takes no node out, as with --tags"
    )
    yield f"The roll {mark.roll}{f' on {mark.cluster}' if mark.cluster else ''} {verdict}: {tally}."
    yield f"{mark.operator} started it at {mark.started}, as {describe(mark.run)}."
    yield from (*mark.outages, *mark.losses)
    if state == "succeeded" and mark.owes_last_plays and not mark.pending:
        yield LAST_PLAYS_ARE_LEFT
    elif state == "succeeded":
        yield f"It has left out {listed(mark.pending, most=12) or 'some nodes'}, which a later run can take."
    elif state != "running":
        heard = f"It was last heard from at {mark.at}."
        yield f"{mark.cause or 'It could not say why.'} {heard} Run the same command again, and it resumes."
    else:
        if ownership.states.get(mark.run) == UNKNOWN:
            silence = format_duration(max(0, now - epoch(mark.at)))
            yield f"It was last heard from {silence} ago. Only its own machine can see if it was killed."
        if mark.expected_end:
            end = "should end at about" if epoch(mark.expected_end) > now else "was expected to end by"
            yield f"It is in wave {mark.wave}, and {end} {mark.expected_end}."
        if mark.waits_for:
            yield f"As of {mark.at}: {mark.waits_for}"


def _step(node: Node, verifying: Collection[str], ownership: Ownership) -> str:
    if not ownership.is_anothers(node):
        if node.cordon is None:
            return ""
        how = "drained with safe_drain or for a removal" if node.cordon.manual else "left cordoned by a roll"
        return f"{how} at {node.cordon.at}"
    if node.cordon is None:
        return "back in service, while the cluster is checked"
    if node.waits_for_jobs:
        return f"cordoned since {node.cordon.at}, and waits for a Job to finish"
    if node.cordon.phase != "drained":
        return f"draining, since {node.cordon.at}"
    step = "being verified" if node.name in verifying else "drained, and being worked on"
    return f"{step}, out since {node.cordon.at}"


def load_lines(loads: dict[str, float]) -> list[str]:
    """Says how uneven the load is."""
    if len(loads) < 2 or max(loads.values()) - min(loads.values()) < _NOTABLE_IMBALANCE:
        return []
    fullest, emptiest = (pick(loads, key=loads.__getitem__) for pick in (max, min))
    return [
        f"The fullest node is now {fullest}, with {loads[fullest]:.0%} of its CPU, memory or pod slots requested, and "
        f"the emptiest is {emptiest}, with {loads[emptiest]:.0%}."
    ]
