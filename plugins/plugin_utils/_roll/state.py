# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""All that a run remembers. Nothing here talks to Ansible or to a cluster.

A node goes from due to admitted, draining, working, verifying and done, unless it is skipped or fails.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

from ...module_utils._health.baseline import Baseline
from ...module_utils._model.annotations import RollStatus
from ...module_utils._model.observations import EtcdReport
from ...module_utils._model.policy import Rule
from ...module_utils._model.raw import Json, timestamp
from ...module_utils._operations.node_log import NodeLog
from ...module_utils._plan.plan import NotDue
from ...module_utils._plan.pools import Pool
from .._cluster_access import ClusterAccess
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


_TRANSITIONS = {
    Phase.DUE: {Phase.ADMITTED, Phase.SKIPPED},
    Phase.ADMITTED: {Phase.DUE, Phase.DRAINING, Phase.SKIPPED},
    Phase.DRAINING: {Phase.DUE, Phase.ADMITTED, Phase.WORKING, Phase.SKIPPED, Phase.FAILED},
    Phase.WORKING: {Phase.VERIFYING, Phase.FAILED},
    Phase.VERIFYING: {Phase.DONE, Phase.SKIPPED, Phase.FAILED},
    Phase.DONE: {Phase.FAILED},  # a canary
    Phase.FAILED: {Phase.SKIPPED},  # where the play goes on past a drain that failed
}
OUT = (Phase.DRAINING, Phase.WORKING, Phase.VERIFYING)


@dataclass(eq=False)
class NodeRun:
    host: str
    node: str
    phase: Phase = Phase.DUE
    reason: str = ""  # why it was skipped, or failed
    failed_in: Phase | None = None
    problem: str = ""  # what its host's check or a hook has found, for the next verb to act on
    hooks: dict[str, list[str]] = field(default_factory=dict)  # the files that its host is to run next
    hook_outcome: str = ""  # for safeupgrade_after_node
    play: str = ""  # the one that took it out
    is_unreachable: bool = False
    is_gone: bool = False  # from the cluster, so no later run has anything to do there
    is_put_off: bool = False
    waits_for_jobs: bool = False  # It is put off, and stays cordoned meanwhile.
    is_cordoned_by_us: bool = False
    is_verified: bool = False
    is_hook_owed: bool = False  # its safeupgrade_after_node has failed
    is_undrained: bool = False
    expected_a_reboot: bool = False  # before its work
    pods_moved: int = 0
    log: NodeLog = field(default_factory=NodeLog)

    def move(self, phase: Phase, reason: str = "") -> None:
        if phase not in _TRANSITIONS.get(self.phase, ()):
            raise ValueError(f"{self.host} cannot go from {self.phase.value} to {phase.value}")
        self.phase, self.reason, self.problem, self.hooks = phase, reason, "", {}


@dataclass(eq=False)
class WaveRun:
    hosts: list[str]
    is_of_workers: bool = True
    is_canary: bool = False
    began: float = 0
    ended: float = 0  # once a node of it is done


@dataclass
class Schedule:
    """The waves of a roll. Where a play chooses its own batches, each is added as it comes."""

    waves: list[WaveRun] = field(default_factory=list)
    is_planned: bool = False
    current: WaveRun | None = None  # the last to have begun
    pools: list[Pool] = field(default_factory=list)  # the last has the workers of no other
    proven_pools: set[str] = field(default_factory=set)  # those whose canary has passed
    soaks_until: float = 0
    expected_end: float = 0
    waits_for: str = ""

    def numbers(self) -> dict[str, int]:
        """Returns the number of each host's last wave."""
        return {host: number for number, wave in enumerate(self.waves, 1) for host in wave.hosts}

    def pool_of(self, node: str) -> Pool:
        return next((pool for pool in self.pools if node in pool.nodes), Pool())


class Outcome(str, Enum):
    """A later one outweighs an earlier one."""

    SUCCEEDED = "succeeded"
    PAUSED = "paused"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"


class Cause(NamedTuple):
    outcome: Outcome
    text: str
    node: str = ""  # the one that has failed


@dataclass
class Stop:
    """Why a roll goes no further. With no cause, it goes on."""

    causes: list[Cause] = field(default_factory=list)
    has_failed_a_task: bool = False  # to tell Ansible of it

    def add(self, text: str, outcome: Outcome = Outcome.STOPPED, node: str = "") -> None:
        self.causes.append(Cause(outcome, text, node))

    @property
    def outcome(self) -> Outcome:
        return max((cause.outcome for cause in self.causes), key=list(Outcome).index, default=Outcome.SUCCEEDED)

    @property
    def is_failure(self) -> bool:
        return self.outcome in (Outcome.STOPPED, Outcome.INTERRUPTED)

    @property
    def text(self) -> str:
        """The causes, with a signal first and the nodes' own last. A failure leaves out any pause."""
        left_out = Outcome.PAUSED if self.is_failure else None
        told = (cause for cause in self.causes if cause.text and cause.outcome != left_out)
        in_order = sorted(told, key=lambda cause: (cause.outcome != Outcome.INTERRUPTED, bool(cause.node)))
        return "\n".join(dict.fromkeys(cause.text for cause in in_order))


@dataclass
class Health:
    """What the checks of the cluster compare with."""

    rules: tuple[Rule, ...] = ()  # of every host, as a finding may concern the whole cluster
    baseline: Baseline | None = None
    etcd_reports: dict[str, EtcdReport] = field(default_factory=dict)  # by node
    checked_at: int = 0  # the count of tasks that had run by the last check
    gated_at: int | None = None  # the same, for the last pass between two of kubespray's plays


@dataclass
class Plays:
    """What the roll has seen of Ansible's plays."""

    hosts: list[str]  # due or not
    variables: Json  # those that were parsed into the settings and the controls
    known_lost: set[str]
    entered: set[str] = field(default_factory=set)
    needs_host: bool = False
    needs_become: bool = False
    has_first_server: bool = False  # of kubespray, which installs its add-ons from there
    unmark: set[str] = field(default_factory=set)  # the nodes that were returned, though their work had failed


@dataclass
class Notes:
    """What the summary and the record tell beside the nodes."""

    earlier: RollStatus | None = None  # as the roll's earlier runs have left it
    warnings: list[str] = field(default_factory=list)
    told: set[str] = field(default_factory=set)  # the topics of warnings that no drain need repeat
    passed: dict[str, str] = field(default_factory=dict)  # what the controls have found good
    loads: dict[str, float] = field(default_factory=dict)
    rebalanced: int = 0  # the pods that this run has moved back
    spread_lost: list[str] = field(default_factory=list)  # the workloads that stay less spread
    has_changed_cluster: bool = False
    backup: str = ""  # the name of this run's snapshot of etcd
    etcd_turns: int = 0  # how many of its members this run has come to


@dataclass(eq=False)
class Roll:
    id: str
    name: str
    settings: RollSettings
    controls: Sequence[Control]
    access: ClusterAccess
    plays: Plays
    is_check: bool
    started: float
    ended: float = 0
    has_begun: bool = False
    play: str = ""  # where it last acted
    host: str = ""  # ... and on which host
    work: Work = field(default_factory=Work)
    nodes: dict[str, NodeRun] = field(default_factory=dict)  # by host
    not_due: dict[str, NotDue] = field(default_factory=dict)  # by node
    done_earlier: set[str] = field(default_factory=set)  # the nodes that an earlier run has finished
    done_otherwise: set[str] = field(default_factory=set)  # those of them that had a task file which has changed since
    outdated: set[str] = field(default_factory=set)  # finished too, but due again since kubespray's inputs have changed
    schedule: Schedule = field(default_factory=Schedule)
    health: Health = field(default_factory=Health)
    notes: Notes = field(default_factory=Notes)
    stop: Stop = field(default_factory=Stop)

    def in_phase(self, *phases: Phase, among: Iterable[str] | None = None) -> list[NodeRun]:
        runs = self.nodes.values() if among is None else (self.nodes[host] for host in among if host in self.nodes)
        return [run for run in runs if run.phase in phases]

    def fail(self, run: NodeRun, cause: str, reason: str = "") -> None:
        run.failed_in = run.phase
        run.move(Phase.FAILED, reason or cause.partition("\n")[0])
        self.stop.add(cause, node=run.node)

    def put_off(self, hosts: list[str]) -> None:
        """Makes these hosts a wave of their own, after all the others."""
        self.schedule.waves.append(WaveRun(hosts))
        for host in hosts:
            self.nodes[host].is_put_off = True

    @property
    def digest(self) -> str:
        """Tells this roll from an earlier one of its name. A playbook of the user's has other work in each play."""
        return f"{self.work.digest if self.settings.driver.is_ours else ''} {self.work.version}"

    def done_with(self, *, same_inputs: bool) -> set[str]:
        """Returns the nodes that are known to have been finished with kubespray's present inputs, or with others."""
        marks, inputs = self.access.survey.finished, self.work.inputs
        known = (node for node in self.done_earlier & marks.keys() & inputs.keys() if marks[node].inputs)
        return {node for node in known if (marks[node].inputs == inputs[node]) == same_inputs}

    @property
    def first_started(self) -> str:
        return self.notes.earlier.started if self.notes.earlier else timestamp(self.started)

    @property
    def wave_count(self) -> int:
        """As far as it is known: the hosts that are in no wave yet are taken to go as many at a time as the last."""
        waves, numbers = self.schedule.waves, self.schedule.numbers()
        unplaced = sum(run.host not in numbers for run in self.in_phase(Phase.DUE))
        return len(waves) + ceil(unplaced / len(waves[-1].hosts)) if waves else 0

    @property
    def own_nodes(self) -> list[NodeRun]:
        """Those that are left to this run. Until a plan or a play has decided, `nodes` has the finished ones too."""
        return [run for run in self.nodes.values() if run.node not in self.done_earlier]

    @property
    def done(self) -> list[str]:
        """The nodes that have had the work, in this run or an earlier one."""
        return [*sorted(self.done_earlier), *node_names(self.in_phase(Phase.DONE))]

    def canary_pool(self, node: str) -> str | None:
        """Returns the name of the pool that the node can be the canary of. With no workers, all nodes are one pool."""
        if self.settings.driver.undoes or self.settings.driver.removes:
            return None
        if self.access.role_of(node) != "worker":
            return None if self.access.has_workers else ""
        pool = self.schedule.pool_of(node)
        return pool.name if pool.canary else None

    @property
    def untried_canaries(self) -> list[str]:
        """The nodes that have had the work, in pools where none has passed as the canary yet."""
        untried = [node for node in self.done if self.is_unproven(node)]
        return [node for node in untried if node not in self.done_otherwise] or untried

    def is_unproven(self, node: str) -> bool:
        return self.canary_pool(node) not in (None, *self.schedule.proven_pools)

    @property
    def left_out(self) -> list[str]:
        """The nodes that are left from an earlier run or due again, and that this one lacks, as under --limit."""
        own = {*map(self.access.node_of.get, self.plays.hosts), *node_names(self.nodes.values()), *self.not_due}
        own |= self.done_earlier
        pending = self.notes.earlier.pending if self.notes.earlier and self.access.is_alone else ()
        left = dict.fromkeys((*pending, *sorted(self.outdated)))
        return [node for node in left if node in self.access.survey.addresses and node not in own]

    @property
    def owes_last_plays(self) -> bool:
        """Whether kubespray's plays after the workers' have yet to run on its first server."""
        if self.plays.has_first_server:
            return not self.ended or bool(self.stop.causes)
        return self.notes.earlier is not None and self.notes.earlier.owes_last_plays

    @property
    def has_work(self) -> bool:
        """Whether its first and last hooks run. A play has work to do even where no node is due."""
        return bool(self.nodes) or not self.work.task_file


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
        return [roll for roll in self.rolls if not roll.ended]

    @property
    def current(self) -> Roll | None:
        return next(reversed(self.open_rolls), None)

    @property
    def cluster_name(self) -> str:
        return self.current.access.name if self.current else ""

    @property
    def finished_waves(self) -> list[WaveRun]:
        return [wave for roll in self.rolls for wave in roll.schedule.waves if wave.ended]


def node_names(runs: Iterable[NodeRun]) -> list[str]:
    return [run.node for run in runs]
