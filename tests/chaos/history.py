"""Answers the judge's questions about a timeline. A place is an index into its entries."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from . import timeline as t
from .scenario import Scenario

E = TypeVar("E", bound=t.Entry)
_SUMMARY = re.compile(r"Summary of the roll: (SUCCEEDED|PAUSED|STOPPED|INTERRUPTED)\. (\d+) of (\d+) nodes? done\.")


class Summary(NamedTuple):
    verdict: str
    done: int
    total: int
    text: str


def summary_in(output: str) -> Summary | None:
    found = _SUMMARY.search(output)
    if not found:
        return None
    text = re.split(r"^(?:PLAY|TASK) ", output[found.start() :], flags=re.M)[0]
    return Summary(found[1], int(found[2]), int(found[3]), text)


@dataclass
class Run:
    started: t.RunStarted
    ended: t.RunEnded
    start: int
    end: int
    signal: str

    @property
    def number(self) -> int:
        return self.started.run

    @property
    def summary(self) -> Summary | None:
        return summary_in(self.ended.output)

    @property
    def verdict(self) -> str:
        return self.summary.verdict if self.summary else ""


class History:
    def __init__(self, scenario: Scenario, entries: list[t.Entry]) -> None:
        self.scenario, self.entries = scenario, entries
        self.all_runs: dict[int, Run] = {}
        for end, ended in self.find(t.RunEnded):
            start, started = self.find(t.RunStarted, run=ended.run)[0]
            signals = [entry.signal for _, entry in self.find(t.Signalled, run=ended.run)]
            self.all_runs[ended.run] = Run(started, ended, start, end, signals[0] if signals else "")
        self.runs = [run for run in self.all_runs.values() if not run.started.beside]

    def find(self, kind: type[E], after: int = -1, before: int | None = None, **wanted) -> list[tuple[int, E]]:
        """Returns the places and the entries of a kind that have the wanted fields."""
        places = range(after + 1, len(self.entries) if before is None else before)
        found = ((place, self.entries[place]) for place in places if isinstance(self.entries[place], kind))
        return [(place, entry) for place, entry in found if all(getattr(entry, k) == v for k, v in wanted.items())]

    def last(self, kind: type, before: int, **wanted) -> int:
        """Returns the place of the last such entry, or -1."""
        found = self.find(kind, before=before, **wanted)
        return found[-1][0] if found else -1

    def run_at(self, place: int) -> Run:
        """Returns the last of the operator's runs to have started."""
        return next((run for run in reversed(self.runs) if run.start < place), self.runs[0])

    def node(self, name: str, place: int) -> t.NodeSeen:
        return self.entries[self.last(t.NodeSeen, place + 1, node=name)]

    def pods(self, place: int) -> list[t.PodSeen]:
        latest = {pod.name: pod for _, pod in self.find(t.PodSeen, before=place + 1)}
        return [pod for pod in latest.values() if not pod.is_gone]

    def pod_changes(self) -> Iterator[tuple[int, t.PodSeen, t.PodSeen]]:
        latest: dict[str, t.PodSeen] = {}
        for place, pod in self.find(t.PodSeen):
            if pod.name in latest:
                yield place, latest[pod.name], pod
            latest[pod.name] = pod

    def evictions(self) -> Iterator[tuple[int, t.PodSeen]]:
        """Yields the place of each eviction, and the pod as it was. Nothing but the collection evicts."""
        for place, before, pod in self.pod_changes():
            if pod.is_evicted and pod.is_stopping and not before.is_stopping and not before.is_gone:
                yield place, before

    def cordoned_at(self, name: str, place: int) -> int:
        """Returns where the cordon that a node has at this place began, or the place itself if it has none."""
        in_service = self.last(t.NodeSeen, place, node=name, is_cordoned=False)
        since = self.find(t.NodeSeen, in_service, place, node=name)
        return since[0][0] if since else place

    def returned_at(self, name: str, after: int) -> int:
        """Returns where a node is next in service, or the end of the timeline."""
        found = self.find(t.NodeSeen, after, node=name, is_cordoned=False)
        return found[0][0] if found else len(self.entries)

    def done(self, place: int) -> set[str]:
        """Returns the nodes that have had the work, and have been returned to service after it."""
        worked = self.find(t.WorkEnded, before=place, has_failed=False)
        return {work.node for at, work in worked if self.returned_at(work.node, at) < place}

    def gone(self, place: int) -> set[str]:
        names = {node.name for node in self.scenario.nodes}
        return names & {entry.node for _, entry in self.find(t.NodeSeen, before=place, is_gone=True)}

    def out(self, run: int, place: int) -> set[str]:
        """Returns the nodes on which this run has begun the work, and which are not back."""
        begun = self.find(t.WorkBegan, before=place, run=run)
        return {work.node for at, work in begun if self.returned_at(work.node, at) > place}

    def waves(self, run: int) -> list[list[tuple[int, t.WorkBegan]]]:
        waves: list[list[tuple[int, t.WorkBegan]]] = []
        for place, work in self.find(t.WorkBegan, run=run):
            if not self.out(run, place):
                waves.append([])
            waves[-1].append((place, work))
        return waves

    def fault(self, place: int) -> t.Broken | None:
        """Returns the fault that has struck and has not been repaired."""
        struck = self.last(t.Broken, place)
        return self.entries[struck] if struck > self.last(t.Repaired, place) else None

    def ever_broken(self, place: int) -> set[str]:
        return {entry.node for _, entry in self.find(t.Broken, before=place)}

    def lasting_damage(self, place: int) -> str:
        """Names damage that was plain to see from the end of the last work up to this place.

        The roll has to look at the cluster somewhere in that span, so no timing can excuse a miss.
        """
        since = self.last(t.WorkEnded, place)
        fault = self.fault(place)
        if not fault or since < 0 or self.fault(since) is not fault:
            return ""
        if not self.node(fault.node, since).is_ready and not self.node(fault.node, place).is_ready:
            return f"{fault.node} was NotReady"
        for pod in self.pods(since):
            is_unchanged = not self.find(t.PodSeen, since, place, name=pod.name)
            if pod.node == fault.node and pod.is_failing and not pod.is_stopping and is_unchanged:
                return f"{pod.name} was failing on {fault.node}"
        return ""
