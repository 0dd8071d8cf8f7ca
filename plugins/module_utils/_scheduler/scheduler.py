"""Where the default scheduler could put one pod, and why not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from .._model.pod import Pod
from .._model.text import listed
from .cluster import Host, World
from .filters.node import has_room
from .filters.volume import claim_refusal, volume_homes
from .plugins import FILTERS
from .reason import Check, Reason, Reasons

_PLACEMENT_FILTERS = [item.prepare for item in FILTERS if not item.has_fast_path]
_REPLACE_AT_ONCE = ("ReplicaSet", "ReplicationController")  # while the old pod is still stopping
_FEW_HOSTS = 32
_PREEMPTION_CANDIDATES = 100


class Misfit(NamedTuple):
    message: str
    cure: str
    reasons: tuple[str, ...]


def refused(cause: str) -> Misfit:
    """For a pod that is stopped before any node is tried."""
    return Misfit(cause, "Remove that cause.", (cause,))


class Fit:
    """One pod against the world as it is now. It is stale once the world changes."""

    def __init__(self, world: World, pod: Pod) -> None:
        self.world, self.pod = world, pod
        self._eligible = world.eligible(pod.spec)
        self._refusal = ""
        self._homes = None  # the only hosts that reach its volumes, where those are confined
        if pod.spec.volumes.has_claims:
            self._refusal, self._homes = claim_refusal(world, pod), volume_homes(world, pod)
        self._checks = [check for prepare in _PLACEMENT_FILTERS if (check := prepare(world, pod))]

    @property
    def shape(self) -> object:
        """Equal for pods that the same hosts have room for."""
        return (id(self._eligible), id(self._homes), *self.pod.usage.items())

    @property
    def only_needs_room(self) -> bool:
        return not (self._checks or self._refusal)

    def depends_on(self) -> set[str]:
        return {owner for item in FILTERS for owner in item.depends_on(self.world, self.pod)}

    def accepts(self, host: Host) -> bool:
        usable = host.rank is not None and host.name in self._eligible and not self._refusal
        return usable and has_room(host, self.pod) and self._suits(host)

    def hosts(self) -> Iterator[Host]:
        """Those that would take the pod, the scheduler's favourite first."""
        if self._refusal or (self.world.no_room and self.shape in self.world.no_room):
            return
        any_room = False
        for host in self._candidates():
            if has_room(host, self.pod):
                any_room = True
                if self._suits(host):
                    yield host
        if not any_room:
            self.world.no_room.add(self.shape)

    def tie(self, home: str) -> str:
        """How a pod that fits nowhere is tied to the node that it left. Empty if it merely lacks a place."""
        spec = self.pod.spec
        if self._refusal:
            return ""
        if self._homes is not None and all(host.cordoned for host in self._homes.values()):
            return "no other node reaches its volume"
        if list(self.world.selected(spec.node_selector, spec.node_terms)) == [home]:
            return "it selects this node alone"
        apart = False
        for host in self._candidates():
            if not any(reason.by_design for check in self._checks for reason in check(host)):
                return ""
            apart = True
        return "its replicas keep apart, and every other node that suits it has its share" if apart else ""

    def explain(self) -> Misfit:
        total = len(self.world.hosts)
        if self._refusal:
            return refused(f"0/{total} nodes are available: {self._refusal}")
        # The emptiest hosts come first, so the shortfall that is named is the easiest to cure.
        hosts = sorted(self.world.hosts.values(), key=lambda host: sum(host.shares()))
        checks = [check for item in FILTERS if (check := item.prepare(self.world, self.pod))]
        reasons = [reason for host in hosts for reason in _first_refusal(checks, host)]
        counts = Counter(reason.text for reason in reasons)
        first: dict[str, Reason] = {reason.text: reason for reason in reversed(reasons)}
        tally = tuple(sorted(f"{count} {text}" for text, count in counts.items()))
        details = "; ".join(first[text].detail for text in sorted(first) if first[text].detail)
        cures = [first[text].cure for text in sorted(first) if first[text].cure]
        cure = listed([*cures, "or add a node" if cures else "uncordon or add a node"], most=8)
        message = f"0/{total} nodes are available: {', '.join(tally)}" + (f" ({details})" if details else "")
        return Misfit(message, f"{cure[0].upper()}{cure[1:]}.", tally)

    def preemption(self) -> tuple[Host, list[Pod]] | None:
        """The host where the fewest pods of lower priority would have to go, and those pods."""
        if not self.pod.spec.preempts or self.pod.spec.priority <= self.world.lowest_priority or self._refusal:
            return None
        hosts = list(islice(self._candidates(), _PREEMPTION_CANDIDATES))
        options = [(host, victims) for host in hosts if (victims := self._victims(host))]
        options = [option for option in options if not self._is_retaken(*option)]
        return min(options, key=lambda option: len(option[1])) if options else None

    def _victims(self, host: Host) -> list[Pod]:
        world, start = self.world, self.world.checkpoint()
        lower = [pod for pod in host.pods if pod.spec.priority < self.pod.spec.priority and not pod.static]
        for pod in lower:
            world.remove(pod)
        victims = []
        if Fit(world, self.pod).accepts(host):
            for pod in sorted(lower, key=lambda pod: (-pod.spec.priority, pod.key)):
                world.add(pod)
                if not Fit(world, self.pod).accepts(host):
                    world.remove(pod)
                    victims.append(pod)
        world.roll_back(start)
        return victims

    def _is_retaken(self, host: Host, victims: list[Pod]) -> bool:
        """A victim's replacement needs no new slot for a volume that is still attached, so it can get in first.

        If it has nowhere else to go, the scheduler preempts one replacement after another, without end.
        """
        world, start = self.world, self.world.checkpoint()
        world.add(replace(self.pod, node=host.name))
        twins = (
            replace(victim, uid="", node="")
            for victim in victims
            if victim.claims and victim.owner and victim.owner.kind in _REPLACE_AT_ONCE
        )
        retaken = any(list(islice(Fit(world, twin).hosts(), 2)) == [host] for twin in twins)
        world.roll_back(start)
        return retaken

    def _candidates(self) -> Iterable[Host]:
        eligible = self._eligible
        narrowest = eligible if self._homes is None else min(eligible, self._homes, key=len)
        if len(narrowest) < min(_FEW_HOSTS, len(self.world.ranking)):
            ranks = sorted(host.rank for name, host in narrowest.items() if host.rank and name in eligible)
            return [rank[3] for rank in ranks]
        return (rank[3] for rank in self.world.ranking if rank[2] in eligible)

    def _suits(self, host: Host) -> bool:
        for check in self._checks:  # noqa: SIM110 - any() is slower, and this is a hot loop
            if check(host):
                return False
        return True


def _first_refusal(checks: Iterable[Check], host: Host) -> Reasons:
    for check in checks:
        if reasons := check(host):
            return reasons
    return ()
