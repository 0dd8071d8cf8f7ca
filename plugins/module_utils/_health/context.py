# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""All that a health check may look at. A check is a pure function of one of these."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .._model.annotations import RollRecord
from .._model.cluster import Cluster
from .._model.control_plane import api_server_nodes, datastore_members
from .._model.gate import GateReading
from .._model.node import Node
from .._model.observations import Disk, EtcdReport, Readiness
from .._model.ownership import Ownership
from .._model.raw import Json
from .._model.selector import Selector
from .._model.version import Version
from .._scheduler.pending import PendingPods
from .baseline import Baseline, NodeBaseline
from .history import History
from .rollouts import left_by_earlier_run


@dataclass(frozen=True)
class Expectations:
    """What should be so of a node after the work on it."""

    version: Version | None = None
    kubelet_config: Json = field(default_factory=dict)
    reboot: bool = False
    required_pods: Sequence[Selector] = ()
    min_free_disk: float = 0  # percent
    stable_for: float | None = None  # None: the default for its role
    restores_config: bool = False  # the kubelet has its earlier settings again


@dataclass(frozen=True)
class KubeletReport:
    """What the kubelet said of itself. A string is the reason why it could not be asked."""

    disks: Sequence[Disk] | str
    config: Json | str
    has_renewed_lease: bool  # since the first look


@dataclass(frozen=True)
class NodeContext:
    cluster: Cluster
    node: Node
    before: NodeBaseline | None = None
    expected: Expectations = field(default_factory=Expectations)
    kubelet: KubeletReport | None = None
    now: float = float("inf")
    can_wait: bool = True  # the check will be repeated, so what is not there yet can count as missing


@dataclass(frozen=True)
class ClusterContext:
    cluster: Cluster
    baseline: Baseline | None = None
    record: RollRecord | None = None  # from the home of a roll that has done harm with no node out
    leaving: Sequence[str] = ()  # nodes that are about to be taken out
    resuming: Collection[str] = ()  # nodes that an earlier run left cordoned, and that this one is to finish
    expected_nodes: Sequence[str] = ()
    readiness: Readiness | None = None
    ownership: Ownership = field(default_factory=Ownership)
    etcd_nodes: Sequence[str] = ()  # the members that the inventory names
    etcd_reports: Mapping[str, EtcdReport] | None = None  # None: nobody tried to ask them
    is_roll: bool = False  # members go one at a time, even where the quorum could spare two
    history: History | None = None  # of the roll that asks
    steady_for: float = 0  # for how long what has failed must stay up
    follows_a_play: bool = False  # that may have changed any workload
    rolls_back: bool = False  # the work undoes a roll, so that roll's harm is taken as it is
    gates: Sequence[GateReading] = ()

    @property
    def awaits_a_node(self) -> bool:
        """Says whether a node is out that has to return before the storage can recover."""
        has_a_node_out = any(node.is_in_maintenance for node in self.cluster.nodes.values())
        return bool(self.resuming) or (has_a_node_out and not self.leaving)

    def was_known(self, key: str) -> bool:
        """Says whether an issue is in the baseline, or in the record of a node that a roll has taken out."""
        if self.baseline and self.baseline.damage.get(key):
            return True
        return any(record.level_before(key) for record in self._records)

    @cached_property
    def our_rollouts(self) -> set[str]:
        """The keys of the workloads whose rollout is a roll's doing."""
        return self.history.rollouts.ours if self.history else left_by_earlier_run(self.cluster, self.record)

    @cached_property
    def _records(self) -> list[RollRecord]:
        return [node.roll for node in self.cluster.nodes.values() if node.roll]

    @cached_property
    def pending_pods(self) -> PendingPods:
        return PendingPods(self.cluster)

    @cached_property
    def known_members(self) -> list[str]:
        earlier = self.baseline.nodes if self.baseline else {}
        had_a_pod = [name for name, was in earlier.items() if "etcd" in was.static_pods and name in self.cluster.nodes]
        return datastore_members(self.cluster, (*self.etcd_nodes, *had_a_pod))

    @cached_property
    def members(self) -> list[str]:
        """Where nothing shows who holds the datastore, a roll presumes that the control plane does."""
        if self.known_members or not self.is_roll:
            return self.known_members
        return api_server_nodes(self.cluster)
