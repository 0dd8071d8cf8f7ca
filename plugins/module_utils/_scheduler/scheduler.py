# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Where the default scheduler could put one pod, and why not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from .._model.pod import Pod
from .._model.text import listed
from .cluster import NodeInfo, SimulatedCluster
from .filters.node import has_room
from .filters.volume import claim_refusal, volume_homes
from .plugins import FILTERS
from .reason import Check, Reason, Reasons

_PLACEMENT_FILTERS = [item.prepare for item in FILTERS if not item.has_fast_path]
_DEPENDENCIES = list(dict.fromkeys(item.depends_on for item in FILTERS))
_REPLACE_AT_ONCE = ("ReplicaSet", "ReplicationController")  # while the old pod is still stopping
_FEW_NODES = 32
PINNED_BY_VOLUME = "no other node reaches its volume"
PINNED_BY_SELECTOR = "it selects this node alone"
_PREEMPTION_CANDIDATES = 100


class FitError(NamedTuple):
    message: str
    remedy: str
    reasons: tuple[str, ...]


def refused(cause: str) -> FitError:
    """Returns the error for a pod that is stopped before any node is tried."""
    return FitError(cause, "Remove that cause.", (cause,))


class PodScheduler:
    """One pod against the simulated cluster as it is now. It is stale once the simulated cluster changes."""

    def __init__(self, simulated: SimulatedCluster, pod: Pod) -> None:
        self.simulated, self.pod = simulated, pod
        self._eligible = simulated.eligible(pod.spec)
        self._refusal = ""
        self._homes = None  # the only nodes that reach its volumes, where those are confined
        if pod.spec.volumes.has_claims:
            self._refusal, self._homes = claim_refusal(simulated, pod), volume_homes(simulated, pod)
        self._checks = [check for prepare in _PLACEMENT_FILTERS if (check := prepare(simulated, pod))]

    @property
    def shape(self) -> object:
        """Equal for pods that the same nodes have room for."""
        return (id(self._eligible), id(self._homes), *self.pod.usage.items())

    @property
    def only_needs_room(self) -> bool:
        return not (self._checks or self._refusal)

    def depends_on(self) -> set[str]:
        return {owner for owners_of in _DEPENDENCIES for owner in owners_of(self.simulated, self.pod)}

    def accepts(self, node_info: NodeInfo) -> bool:
        usable = node_info.rank is not None and node_info.name in self._eligible and not self._refusal
        return usable and has_room(node_info, self.pod) and self._suits(node_info)

    def feasible_nodes(self, zone: str = "") -> Iterator[NodeInfo]:
        """Yields the nodes that would take the pod, the scheduler's favourite first."""
        if self._refusal or (self.simulated.no_room and self.shape in self.simulated.no_room):
            return
        any_room = False
        for node_info in self._candidates():
            if zone and node_info.node.zone != zone:
                any_room = True  # It is not known that there is none.
            elif has_room(node_info, self.pod):
                any_room = True
                if self._suits(node_info):
                    yield node_info
        if not any_room:
            self.simulated.no_room.add(self.shape)

    def pinned_reason(self, home: str) -> str:
        """Returns how a pod that fits nowhere is tied to the node that it left, or "" if it merely lacks a place."""
        spec = self.pod.spec
        if self._refusal:
            return ""
        if self._homes is not None and all(node_info.cordoned for node_info in self._homes.values()):
            return PINNED_BY_VOLUME
        if list(self.simulated.selected(spec.node_selector, spec.node_terms)) == [home]:
            return PINNED_BY_SELECTOR
        apart = False
        for node_info in self._candidates():
            if not any(reason.by_design for check in self._checks for reason in check(node_info)):
                return ""
            apart = True
        return "its replicas keep apart, and every other node that suits it has its share" if apart else ""

    def explain(self) -> FitError:
        total = len(self.simulated.node_infos)
        if self._refusal:
            return refused(f"0/{total} nodes are available: {self._refusal}")
        # The emptiest nodes come first, so the shortfall that is named is the easiest to fix.
        node_infos = sorted(self.simulated.node_infos.values(), key=lambda node_info: sum(node_info.shares()))
        checks = [check for item in FILTERS if (check := item.prepare(self.simulated, self.pod))]
        reasons = [reason for node_info in node_infos for reason in _first_refusal(checks, node_info)]
        counts = Counter(reason.text for reason in reasons)
        first: dict[str, Reason] = {reason.text: reason for reason in reversed(reasons)}
        counted = tuple(sorted(f"{count} {text}" for text, count in counts.items()))
        details = "; ".join(first[text].detail for text in sorted(first) if first[text].detail)
        remedies = [first[text].remedy for text in sorted(first) if first[text].remedy]
        remedy = listed([*remedies, "or add a node" if remedies else "uncordon or add a node"], most=8)
        message = f"0/{total} nodes are available: {', '.join(counted)}" + (f" ({details})" if details else "")
        return FitError(message, f"{remedy[0].upper()}{remedy[1:]}.", counted)

    def preemption(self) -> tuple[NodeInfo, list[Pod]] | None:
        """Returns the node where the fewest pods of lower priority would have to go, and those pods."""
        if not self.pod.spec.preempts or self.pod.spec.priority <= self.simulated.lowest_priority or self._refusal:
            return None
        node_infos = list(islice(self._candidates(), _PREEMPTION_CANDIDATES))
        options = [(node_info, victims) for node_info in node_infos if (victims := self._victims(node_info))]
        options = [option for option in options if not self._is_retaken(*option)]
        return min(options, key=lambda option: len(option[1])) if options else None

    def _victims(self, node_info: NodeInfo) -> list[Pod]:
        simulated, start = self.simulated, self.simulated.checkpoint()
        lower = [pod for pod in node_info.pods if pod.spec.priority < self.pod.spec.priority and not pod.static]
        for pod in lower:
            simulated.remove(pod)
        victims = []
        if PodScheduler(simulated, self.pod).accepts(node_info):
            for pod in sorted(lower, key=lambda pod: (-pod.spec.priority, pod.key)):
                simulated.add(pod)
                if not PodScheduler(simulated, self.pod).accepts(node_info):
                    simulated.remove(pod)
                    victims.append(pod)
        simulated.roll_back(start)
        return victims

    def _is_retaken(self, node_info: NodeInfo, victims: list[Pod]) -> bool:
        """Says whether a victim's replacement would take the place back, having nowhere else to go.

        It needs no new slot for a volume that is still attached, so it can get in first. The scheduler then preempts
        one replacement after another, without end.
        """
        simulated, start = self.simulated, self.simulated.checkpoint()
        simulated.add(replace(self.pod, node=node_info.name))
        twins = (
            replace(victim, uid="", node="")
            for victim in victims
            if victim.claims and victim.owner and victim.owner.kind in _REPLACE_AT_ONCE
        )
        retaken = any(list(islice(PodScheduler(simulated, twin).feasible_nodes(), 2)) == [node_info] for twin in twins)
        simulated.roll_back(start)
        return retaken

    def _candidates(self) -> Iterable[NodeInfo]:
        eligible = self._eligible
        narrowest = eligible if self._homes is None else min(eligible, self._homes, key=len)
        if len(narrowest) < min(_FEW_NODES, len(self.simulated.ranking)):
            ranks = sorted(
                node_info.rank for name, node_info in narrowest.items() if node_info.rank and name in eligible
            )
            return [rank[3] for rank in ranks]
        return (rank[3] for rank in self.simulated.ranking if rank[2] in eligible)

    def _suits(self, node_info: NodeInfo) -> bool:
        for check in self._checks:  # noqa: SIM110 - any() is slower, and this is a hot loop
            if check(node_info):
                return False
        return True


def _first_refusal(checks: Iterable[Check], node_info: NodeInfo) -> Reasons:
    for check in checks:
        if reasons := check(node_info):
            return reasons
    return ()
