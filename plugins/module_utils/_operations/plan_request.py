# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a plan is asked for."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._model.policy import Policy
from .._plan.etcd_version import KubesprayEtcd
from .._plan.kubespray.run import KubesprayRun
from .._plan.plan import Goal
from .._plan.pools import Pool
from .cluster_health_check import HealthRequest


class WaveRules(NamedTuple):
    widths: Sequence[str] = ("20%",)
    pools: Sequence[Pool] = ()
    by_zone: bool = True
    canary_soak: float = 60
    wave_soak: float = 0
    had_the_work: Collection[str] = ()  # The pools of these nodes have had their canary.
    rebalances: bool = True


@dataclass(frozen=True)
class PlanRequest:
    policy: Policy
    health: HealthRequest
    nodes: Sequence[str]  # none stands for all
    goal: Goal
    needless: Collection[str] = ()  # The work has nothing to do on these.
    waves: WaveRules = field(default_factory=WaveRules)
    batches: Sequence[Sequence[str]] | None = None  # in place of waves: each of these, and each other node alone
    etcd_version: str = ""
    kubespray_etcd: KubesprayEtcd | None = None
    kubespray: KubesprayRun | None = None
    add_ons: Sequence[object] = ()
    networks: Mapping[str, Sequence[str]] = field(default_factory=dict)  # those wanted for "pod" and for "service"
    reserved_networks: Sequence[str] = ()
    skips_blocked: bool = False
    asks_admission: bool = False
    inventory_names: Mapping[str, str] = field(default_factory=dict)  # by node
    lists_moves: bool = False
    report: str = ""
    cluster_name: str = ""
    terms: Mapping[str, Sequence[str]] = field(default_factory=dict)  # more sections for the report, on the run itself
    apply_command: str | None = None  # None stands for that of rolling_upgrade
