# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A roll as a state machine. Nothing here talks to Ansible or to a cluster.

due -> prepared -> draining -> working -> verifying -> returned -> done        or skipped, or failed
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from enum import Enum
from typing import Any


class Phase(str, Enum):
    DUE = "due"
    PREPARED = "prepared"  # its host answers, so the work is possible
    DRAINING = "draining"
    WORKING = "working"
    VERIFYING = "verifying"
    RETURNED = "returned"  # in service again, and the cluster's check has yet to pass
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"

    def __str__(self) -> str:
        return self.value


TRANSITIONS = {
    Phase.DUE: {Phase.PREPARED, Phase.SKIPPED},
    Phase.PREPARED: {Phase.DRAINING, Phase.SKIPPED},
    Phase.DRAINING: {Phase.WORKING, Phase.SKIPPED, Phase.FAILED},
    Phase.WORKING: {Phase.VERIFYING, Phase.FAILED},
    Phase.VERIFYING: {Phase.RETURNED, Phase.FAILED},
    Phase.RETURNED: {Phase.DONE, Phase.SKIPPED, Phase.FAILED},
}
SETTLED = (Phase.DONE, Phase.SKIPPED)
UNDER_WAY = (Phase.DRAINING, Phase.WORKING, Phase.VERIFYING, Phase.RETURNED)


@dataclass
class HostState:
    node: str
    phase: str = Phase.DUE
    reason: str = ""  # why it was skipped, or failed
    failed_in: str = ""
    pods_moved: int = 0
    needs_nothing: bool = False  # it was skipped, and no later run has anything to do there either


@dataclass
class Roll:
    """Hosts are keyed by their inventory names."""

    hosts: dict[str, HostState] = field(default_factory=dict)
    # Only the playbook's roll has waves. Under the roles alone, each play chooses its own batches.
    waves: list[list[str]] | None = None
    not_due: dict[str, str] = field(default_factory=dict)  # by node, why
    refusal: str = ""  # why a planned roll stopped, in full
    pause: str = ""  # why it starts no further wave, though nothing is wrong
    is_check: bool = False
    has_ended: bool = False

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Roll:
        return cls(**{**stored, "hosts": {host: HostState(**state) for host, state in stored["hosts"].items()}})

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def is_planned(self) -> bool:
        return self.waves is not None

    def hosts_in(self, *phases: str) -> list[str]:
        return [host for host, state in self.hosts.items() if state.phase in phases]

    def nodes_of(self, hosts: Iterable[str]) -> list[str]:
        return [self.hosts[host].node for host in hosts]

    def move(self, host: str, phase: Phase, reason: str = "") -> None:
        state = self.hosts[host]
        if phase not in TRANSITIONS.get(Phase(state.phase), ()):
            raise ValueError(f"{host} cannot go from {state.phase} to {phase}")
        if phase == Phase.FAILED:
            state.failed_in = state.phase
        state.phase, state.reason = phase, reason

    def enter(self, host: str, node: str, phase: Phase) -> None:
        """Under the roles alone, a host joins at whichever role it comes to first, and may come again."""
        if not self.is_planned:
            self.hosts[host] = HostState(node, phase)

    def fail_lost(self, lost: Collection[str]) -> list[str]:
        """Ansible has dropped these hosts, so those that are under way will never be returned. Returns those."""
        stranded = [host for host in self.hosts_in(*UNDER_WAY) if host in lost]
        for host in stranded:
            self.move(host, Phase.FAILED, "Its host failed or became unreachable. The node stays cordoned.")
        return stranded

    def gate(self, batch: Collection[str]) -> str:
        """Why these hosts may not be taken out now. Empty if they may."""
        if self.refusal or self.pause:
            return self.refusal or self.pause
        if self.waves is None:
            return self._gate_of_the_roles(batch)
        if failed := self.hosts_in(Phase.FAILED):
            return f"The roll stopped at {', '.join(self.nodes_of(failed))}."
        for wave in self.waves:
            if any(host in batch for host in wave):
                strangers = set(batch) - set(wave)
                return f"{', '.join(sorted(strangers))} came in the wrong wave." if strangers else ""
            if unsettled := [host for host in wave if self.hosts[host].phase not in SETTLED]:
                return f"The roll did not finish {', '.join(self.nodes_of(unsettled))}."
        return ""

    def _gate_of_the_roles(self, batch: Collection[str]) -> str:
        """A play may rescue a drain that failed and go on, but not leave a node behind half done."""
        failed = [
            host
            for host in self.hosts_in(Phase.FAILED)
            if host not in batch and self.hosts[host].failed_in != Phase.DRAINING
        ]
        if failed:
            return f"{', '.join(self.nodes_of(failed))} failed earlier in this run, so no other node is taken out."
        return ""

    @property
    def has_succeeded(self) -> bool:
        return not self.refusal and all(state.phase in SETTLED for state in self.hosts.values())

    @property
    def is_complete(self) -> bool:
        """Whether nothing is left for a later run, which would need the finished marks."""
        return self.has_succeeded and all(self.hosts[host].needs_nothing for host in self.hosts_in(Phase.SKIPPED))

    @property
    def outcome(self) -> str:
        if self.has_succeeded:
            return "succeeded"
        is_clean = not self.refusal and not self.hosts_in(Phase.FAILED, *UNDER_WAY)
        return "paused" if self.pause and is_clean else "stopped"

    def wave_of(self, host: str) -> int:
        """From 1."""
        return next(number for number, wave in enumerate(self.waves or (), 1) if host in wave)
