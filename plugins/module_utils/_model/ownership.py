# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whose a node is. It belongs to one run from its cordon to its return."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .finding import BLOCKER, Finding
from .home import Home
from .node import Node

# What a controller can tell of a run.
OWN, ALIVE, ENDED, UNKNOWN = "own", "alive", "ended", "unknown"


def describe(run: str) -> str:
    host, pid, *_ = (*run.split("/"), "?")
    return f"process {pid} on {host}"


def runs_on(nodes: Iterable[Node], homes: Iterable[Home] = ()) -> list[str]:
    """Returns the runs that hold one of these nodes, or say in one of these homes that they are running."""
    holders = {node.roll.holder for node in nodes if node.roll and node.roll.holder}
    return sorted(holders.union(*(home.runs for home in homes)))


@dataclass(frozen=True)
class Ownership:
    states: Mapping[str, str] = field(default_factory=dict)  # by run
    take_over: bool = False  # the user vouches that a run of unknown state has ended

    def has_ended(self, run: str) -> bool:
        state = self.states.get(run, UNKNOWN)
        return state == ENDED or (state == UNKNOWN and self.take_over)

    def live_runs(self, home: Home, now: float) -> list[str]:
        """Returns the runs that may be at work on a roll. One elsewhere has ended if it has long been silent."""
        is_silent = home.is_silent(now)
        return [run for run in home.runs if not self.has_ended(run) and not (is_silent and self.states[run] == UNKNOWN)]

    def _holder_state(self, node: Node) -> str:
        if node.roll is None or not node.roll.holder:
            return ENDED
        state = self.states.get(node.roll.holder, UNKNOWN)
        # On a node that is back in service, no work is left that a second run could cut into.
        if state == UNKNOWN and (self.take_over or node.roll.returned):
            return ENDED
        return state

    def is_own(self, node: Node) -> bool:
        return self._holder_state(node) == OWN

    def is_anothers(self, node: Node) -> bool:
        return self._holder_state(node) in (ALIVE, UNKNOWN)

    def is_out(self, node: Node) -> bool:
        """Says whether someone may stop the node at any moment, however healthy it looks."""
        if node.cordon and node.cordon.manual:
            return True
        return node.roll is not None and not node.roll.returned and self._holder_state(node) != ENDED

    def is_resumable(self, node: Node) -> bool:
        """Says whether a roll left the node cordoned, for the next run to finish."""
        is_a_rolls = node.cordon is not None and not node.cordon.manual
        return is_a_rolls and node.is_in_maintenance and not self.is_anothers(node)

    def is_back(self, node: Node) -> bool:
        """Says whether a roll took the node out, and now only the cluster's check keeps its record there."""
        if node.roll is None or self.is_anothers(node):
            return False
        return node.roll.returned or (node.cordon is None and not self.is_own(node))

    def refusals(self, nodes: Iterable[Node]) -> list[Finding]:
        return [self._refusal(node) for node in nodes if self.is_anothers(node)]

    def _refusal(self, node: Node) -> Finding:
        if node.roll is None:
            raise AssertionError("node.roll is not set")
        message = f"Another run ({describe(node.roll.holder)}) has held {node.name} since {node.roll.since}."
        return Finding(
            "node_busy", BLOCKER, "Node", "", node.name, message, self.remedy(node.roll.holder), node=node.name
        )

    def remedy(self, run: str) -> str:
        """Says what to do about a run that is in the way."""
        if self.states.get(run) == ALIVE:
            return "That run is still going. Wait for it, or stop it."
        return (
            "This machine cannot tell whether that run is still going. If you are sure that it has ended, "
            "set safeupgrade_take_over=true (take_over, for a module)."
        )
