# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""All that a run remembers. Nothing here talks to Ansible or to a cluster.

due -> admitted -> draining -> working -> verifying -> done        or skipped, or failed
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any

from ...module_utils._model.raw import Json
from ...module_utils._plan.plan import NotDue
from ...module_utils._plan.pools import Pool
from .cluster import Survey
from .settings import RollSettings
from .work import Work

if TYPE_CHECKING:
    from .controls.control import Control


class Phase(str, Enum):
    DUE = "due"
    ADMITTED = "admitted"  # its wave has begun
    DRAINING = "draining"
    WORKING = "working"
    VERIFYING = "verifying"
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


class Outcome(str, Enum):
    SUCCEEDED = "succeeded"
    PAUSED = "paused"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"


_TRANSITIONS = {
    Phase.DUE: {Phase.ADMITTED, Phase.SKIPPED},
    Phase.ADMITTED: {Phase.DUE, Phase.DRAINING, Phase.SKIPPED},
    Phase.DRAINING: {Phase.DUE, Phase.WORKING, Phase.SKIPPED, Phase.FAILED},
    Phase.WORKING: {Phase.VERIFYING, Phase.FAILED},
    Phase.VERIFYING: {Phase.DONE, Phase.SKIPPED, Phase.FAILED},
    Phase.DONE: {Phase.FAILED},  # a canary
    Phase.FAILED: {Phase.SKIPPED},  # where the play goes on past a drain that failed
}
OUT = (Phase.DRAINING, Phase.WORKING, Phase.VERIFYING)


@dataclass
class History:
    """What the record keeps of a node."""

    versions_before: Json | None = None
    versions_after: Json | None = None
    left_at: str | None = None
    returned_at: str | None = None
    pods: list[Json] = field(default_factory=list)
    workloads: list[Json] = field(default_factory=list)
    rules_used: list[Json] = field(default_factory=list)
    losses: list[Json] = field(default_factory=list)


@dataclass
class NodeRun:
    host: str
    node: str
    wave: int = 0  # from 1
    phase: Phase = Phase.DUE
    reason: str = ""  # why it was skipped, or failed
    failure: str = ""  # the same in full, if it failed
    failed_in: Phase | None = None
    problem: str = ""  # what its host's check or a hook has found, for the next verb to act on
    hooks: dict[str, list[str]] = field(default_factory=dict)  # the files that its host is to run next
    is_unreachable: bool = False
    is_put_off: bool = False  # until the plan's other waves are done
    hook_outcome: str = ""  # for safeupgrade_after_node
    play: str = ""  # the one that took it out
    is_cordoned_by_us: bool = False
    is_verified: bool = False
    expected_a_reboot: bool = False  # before its work
    needs_nothing: bool = False  # it was skipped, and no later run has anything to do there either
    pods_moved: int = 0
    is_undrained: bool = False  # its drain failed, and the user has it worked on all the same
    history: History = field(default_factory=History)

    def move(self, phase: Phase, reason: str = "") -> None:
        if phase not in _TRANSITIONS.get(self.phase, ()):
            raise ValueError(f"{self.host} cannot go from {self.phase.value} to {phase.value}")
        self.phase, self.reason, self.failure, self.problem, self.hooks = phase, reason, "", "", {}

    def fail(self, failure: str, reason: str = "") -> None:
        self.failed_in = self.phase
        self.move(Phase.FAILED, reason or failure.partition("\n")[0])
        self.failure = failure


@dataclass
class Wave:
    """The nodes that were admitted together."""

    hosts: list[str]
    is_of_workers: bool
    began: float = 0
    ended: float = 0  # once a node of it is done
    is_canary: bool = False
    pools: list[Pool] = field(default_factory=list)


@dataclass
class HealthSettings:
    """How the cluster is checked."""

    rules: list[Any] = field(default_factory=list)  # of every host, as a finding may concern the whole cluster
    timeout: float = 0
    baseline: Json | None = None
    generations: dict[str, int] = field(default_factory=dict)
    checked_at: int = 0  # the count of tasks that had run by the last check


@dataclass(eq=False)
class Roll:
    settings: RollSettings
    variables: Json  # those that were parsed into the settings and the controls
    controls: list[Control]
    id: str
    name: str
    started: float
    is_check: bool
    survey: Survey = field(default_factory=Survey)
    hosts: list[str] = field(default_factory=list)  # due or not
    play: str = ""  # where it last acted
    host: str = ""  # ... and on which host
    entered_plays: set[str] = field(default_factory=set)
    work: Work = field(default_factory=Work)
    needs_host: bool = False
    needs_become: bool = False
    nodes: dict[str, NodeRun] = field(default_factory=dict)  # by host
    not_due: dict[str, NotDue] = field(default_factory=dict)  # by node
    pools: list[Pool] = field(default_factory=list)  # the last has the workers of no other
    plan: list[list[str]] | None = None  # the batches, unless the plays choose their own
    wave_count: int = 0  # as far as it is known
    waves: list[Wave] = field(default_factory=list)
    health: HealthSettings = field(default_factory=HealthSettings)
    etcd_reports: dict[str, Json] = field(default_factory=dict)  # by node
    told: set[str] = field(default_factory=set)  # the topics of warnings that no drain need repeat
    soaks_until: float = 0
    waits_for: str = ""  # what a control holds it up with
    expected_end: float = 0
    planned_wave: float = 0  # the plan's estimate of a wave's seconds
    known_lost: set[str] = field(default_factory=set)
    causes: list[str] = field(default_factory=list)  # why it has stopped, beside the nodes' own failures
    pause: str = ""
    gated_at: int | None = None  # how many tasks had run at the last gate
    interruption: str = ""
    warnings: list[str] = field(default_factory=list)
    passed: dict[str, str] = field(default_factory=dict)  # what the controls have found good, for the record
    loads: dict[str, float] = field(default_factory=dict)
    unmark: list[str] = field(default_factory=list)  # nodes that were returned, though their work had failed
    has_begun: bool = False
    has_changed_cluster: bool = False
    has_failed_a_task: bool = False
    ended: float = 0

    def in_phase(self, *phases: Phase, among: Iterable[str] | None = None) -> list[NodeRun]:
        runs = self.nodes.values() if among is None else (self.nodes[host] for host in among if host in self.nodes)
        return [run for run in runs if run.phase in phases]

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def put_off(self, runs: Sequence[NodeRun]) -> None:
        """They become a wave of their own, after all the others."""
        self.plan = [*(self.plan or ()), [run.host for run in runs]]
        self.wave_count = len(self.plan)
        for run in runs:
            run.wave, run.is_put_off = self.wave_count, True

    def needs_a_canary(self, wave: Wave) -> bool:
        """It is the first worker of its pool to be done or, in a cluster that has no workers, the first node."""
        if self.settings.rolls_back:
            return False
        tried = [earlier for earlier in self.waves if earlier.is_canary and earlier.ended]
        if not any(self.survey.role_of(node) == "worker" for node in self.survey.addresses):
            return not tried
        proven = {pool.name for earlier in tried for pool in earlier.pools}
        return wave.is_of_workers and any(pool.canary and pool.name not in proven for pool in wave.pools)

    @property
    def canary_on_trial(self) -> Wave | None:
        """From its end until another wave begins."""
        last = self.waves[-1] if self.waves else None
        return last if last and last.is_canary and last.ended and not self.is_check else None

    @property
    def has_ended(self) -> bool:
        return bool(self.ended)

    @property
    def has_work(self) -> bool:
        """A play has work to do even where no node is due."""
        return bool(self.nodes) or not self.work.task_file

    @property
    def has_stopped(self) -> bool:
        return bool(self.interruption or self.causes or self.in_phase(Phase.FAILED))

    @property
    def cause(self) -> str:
        """Why it has stopped or paused."""
        failures = (run.failure for run in self.in_phase(Phase.FAILED))
        return "\n".join(dict.fromkeys(filter(None, (self.interruption, *self.causes, *failures)))) or self.pause

    @property
    def outcome(self) -> Outcome:
        if self.has_stopped:
            return Outcome.INTERRUPTED if self.interruption else Outcome.STOPPED
        return Outcome.PAUSED if self.pause else Outcome.SUCCEEDED

    @property
    def is_complete(self) -> bool:
        """Whether nothing is left for a later run, which would need the finished marks."""
        return self.outcome == Outcome.SUCCEEDED and all(run.needs_nothing for run in self.in_phase(Phase.SKIPPED))


@dataclass
class Run:
    """One ansible-playbook. It may hold several rolls, one after another or on several clusters."""

    started: float = 0
    rolls: list[Roll] = field(default_factory=list)  # the one that acted last is last
    arrivals: list[str] = field(default_factory=list)  # the hosts that have come to a role, and wait for its verb
    rebooted_by_work: set[str] = field(default_factory=set)  # hosts whose work set post_upgrade_reboot_expected
    pause: str = ""  # why no later roll starts
    has_planned_a_step: bool = False

    def take_arrivals(self, order: Iterable[str]) -> list[str]:
        arrived, self.arrivals = set(self.arrivals), []
        return [host for host in order if host in arrived]

    @property
    def open_rolls(self) -> list[Roll]:
        return [roll for roll in self.rolls if not roll.has_ended]

    @property
    def current(self) -> Roll | None:
        return next(reversed(self.open_rolls), None)

    @property
    def finished_waves(self) -> list[Wave]:
        return [wave for roll in self.rolls for wave in roll.waves if wave.ended]


def node_names(runs: Iterable[NodeRun]) -> list[str]:
    return [run.node for run in runs]
