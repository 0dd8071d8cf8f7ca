# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Turns variables, kubespray's included, into settings."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...module_utils._health.context import Expectations
from ...module_utils._model.duration import parse_duration
from ...module_utils._model.errors import UserError
from ...module_utils._model.gate import Gate
from ...module_utils._model.policy import Policy, Settings, parse_settings
from ...module_utils._operations.gates import checked_gates
from ...module_utils._operations.operation import parse_percent
from ...module_utils._plan.pools import Pool, parse_pools
from ...module_utils._runtime.local_controller import LocalController
from .._variables import PREFIX, SPECS, Variables, operator_of, version_to_install

DEFAULT_WIDTH = "20%"
HOST_HOOKS = ("prepare", "before_drain", "after_node")
_CONTROLLER_HOOKS = ("before_roll", "after_roll", "on_failure")


class Driver(NamedTuple):
    """The playbook that takes the nodes through a roll."""

    name: str
    is_ours: bool = True  # so it can only plan, and can hold its later plays back after a pause
    runs_kubespray: bool = False
    undoes: bool = False
    removes: bool = False

    @property
    def runs_a_task_file(self) -> bool:
        return self.is_ours and not self.runs_kubespray


DRIVERS = {
    driver.name: driver
    for driver in (
        Driver("rolling_upgrade"),
        Driver("roll_back", undoes=True),
        Driver("remove_node", removes=True),
        Driver("kubespray_upgrade", runs_kubespray=True),
        Driver("kubespray_remove_node", runs_kubespray=True, removes=True),
        Driver("roles", is_ours=False),
        Driver("remove-node.yml", is_ours=False, runs_kubespray=True, removes=True),
    )
}


@dataclass(frozen=True)
class RollSettings:
    """What holds for a whole roll."""

    driver: Driver
    only_plans: bool  # it is the playbook plan
    applies: bool
    name: str  # empty where the roll is named after the user's playbook
    hooks: dict[str, list[str]]
    resume_within: float | None
    max_parallel: str  # empty unless the user has set it
    checks_hosts: bool | None  # None: if the work needs them
    gates: list[Gate]
    pools: list[Pool]
    canary_soak: float
    wave_soak: float
    rebalances: bool
    operator: str
    change: str
    inventories: list[str]


class DrainWay(NamedTuple):
    settings: Settings
    retries: int
    delay: float


@dataclass(frozen=True)
class HostSettings:
    """What a step reads of each host. A play, a role or a hook may change it."""

    drain: DrainWay
    fallback: DrainWay  # kubespray's second drain, which deletes pods if it is switched on
    must_drain: bool
    skips_blocked: bool
    avoided_nodes: list[str]
    backup_dir: str
    policy: Policy  # all of it that is not by node
    health_timeout: float
    version: str
    expected: Expectations  # but for the version
    required_pod: str
    required_pod_timeout: float
    hooks: dict[str, list[str]]
    prompts_before: bool
    prompts_after: bool

    @property
    def forecast(self) -> Settings:
        """A forecast counts on kubespray's fallback where that is switched on."""
        fallback = self.fallback.settings
        return replace(self.drain.settings, disable_eviction=fallback.disable_eviction, rules=fallback.rules)

    @property
    def is_asked_before_drain(self) -> bool:
        return self.prompts_before or bool(self.hooks["before_drain"])


def roll_settings(variables: Variables, driver: Driver, *, only_plans: bool) -> RollSettings:
    task_file = variables.text("safeupgrade_tasks").rpartition("/")[2]
    usual_name = {"rolling_upgrade": task_file, "roles": ""}.get(driver.name, driver.name)
    has_lapse, has_check = map(variables.is_set, ("safeupgrade_resume_within", "safeupgrade_check_hosts"))
    return RollSettings(
        driver=driver,
        only_plans=only_plans,
        applies=variables.flag("safeupgrade_apply", not driver.runs_a_task_file) and not only_plans,
        name=driver.name if driver.undoes or driver.removes else variables.text("safeupgrade_roll") or usual_name,
        hooks={hook: _hook_files(variables, hook) for hook in _CONTROLLER_HOOKS},
        resume_within=variables.duration("safeupgrade_resume_within") if has_lapse else None,
        max_parallel=variables.text("safeupgrade_max_parallel"),
        checks_hosts=variables.flag("safeupgrade_check_hosts") if has_check else None,
        gates=checked_gates(LocalController(), variables.items("safeupgrade_gates"), "safeupgrade_gates"),
        pools=parse_pools(variables.items("safeupgrade_pools"), "safeupgrade_pools", "group"),
        canary_soak=variables.duration("safeupgrade_canary_soak"),
        wave_soak=variables.duration("safeupgrade_wave_soak"),
        rebalances=variables.flag("safeupgrade_rebalance"),
        operator=operator_of(variables),
        change=variables.text("safeupgrade_change"),
        inventories=variables.items("ansible_inventory_sources"),
    )


def host_settings(variables: Variables, driver: Driver = DRIVERS["roles"]) -> HostSettings:
    timeout = variables.text("pre_upgrade_timeout") or variables.text("drain_timeout")
    drain = {
        "allow": variables.items("safeupgrade_allow"),
        "handover": variables.text("safeupgrade_handover"),
        "delete_emptydir_data": variables.flag("safeupgrade_delete_emptydir_data"),
        "force": variables.flag("safeupgrade_force"),
        "drain": variables.flag("pre_upgrade_drain", variables.flag("drain_nodes", True)),
        "pod_selector": variables.text("drain_pod_selector"),
        "grace_period": variables.text("drain_grace_period"),
        "timeout": timeout or "360s",
        "adopt_cordon": variables.flag("upgrade_node_always_cordon"),
        "uncordon_on_failure": variables.flag("upgrade_node_uncordon_after_drain_failure", True),
    }
    if driver.removes:  # A pod that stayed would be lost with no forecast.
        drain.update(drain=True, pod_selector="")
    fallback = {name: variables.text(f"drain_fallback_{name}") or drain[name] for name in ("timeout", "grace_period")}
    fallback["disable_eviction"] = variables.flag("drain_fallback_enabled")
    stable_for = variables.text("post_upgrade_stable_for")
    hooks = {hook: _hook_files(variables, hook) for hook in HOST_HOOKS}
    settings = HostSettings(
        drain=_drain_way(variables, "drain", drain),
        fallback=_drain_way(variables, "drain_fallback", {**drain, **fallback}),
        must_drain=variables.flag("upgrade_node_fail_if_drain_fails", True),
        skips_blocked=variables.flag("pre_upgrade_skip_blocked", variables.flag("safeupgrade_skip_blocked")),
        avoided_nodes=variables.items("pre_upgrade_avoid_nodes"),
        backup_dir=variables.text("pre_upgrade_backup_dir") or SPECS["pre_upgrade_backup_dir"]["default"],
        policy=Policy(
            operator_budgets=tuple(variables.items("safeupgrade_operator_budgets")),
            traffic_delay=variables.duration("safeupgrade_traffic_delay"),
            gives_time=not timeout,
            wait_for_jobs=variables.duration("pre_upgrade_wait_for_jobs"),
        ),
        health_timeout=variables.duration("safeupgrade_health_timeout"),
        version=version_to_install(variables),
        expected=Expectations(
            kubelet_config=variables.mapping("safeupgrade_kubelet_config"),
            reboot=variables.flag("post_upgrade_reboot_expected"),
            min_free_disk=parse_percent(variables.text("post_upgrade_min_free_disk"), "post_upgrade_min_free_disk"),
            stable_for=parse_duration(stable_for, "post_upgrade_stable_for") if stable_for else None,
        ),
        required_pod="k8s-app=cilium" if variables.text("kube_network_plugin") == "cilium" else "",
        required_pod_timeout=variables.duration("upgrade_post_cilium_wait_timeout", "120s"),
        hooks={**hooks, "post_upgrade_hooks": variables.items("post_upgrade_hooks")},
        prompts_before=_prompts(variables, "upgrade_node"),
        prompts_after=_prompts(variables, "upgrade_node_post_upgrade"),
    )
    if driver.removes:
        is_ungraceful = driver.runs_kubespray and variables.flag("allow_ungraceful_removal")
        policy = replace(settings.policy, permanent=True)
        return replace(settings, policy=policy, must_drain=not is_ungraceful, skips_blocked=False)
    if driver.undoes:
        return replace(settings, expected=replace(settings.expected, kubelet_config={}, restores_config=True))
    return settings


def _drain_way(variables: Variables, prefix: str, options: Mapping[str, object]) -> DrainWay:
    retries, delay = variables.number(f"{prefix}_retries"), variables.number(f"{prefix}_retry_delay_seconds", 10)
    return DrainWay(parse_settings(options, Settings()), int(retries), delay)


def policy_of(hosts: Iterable[HostSettings], by_node: Mapping[str, Settings]) -> Policy:
    """Joins the settings of nodes that go together. They share the latest deadline that any of them asks for."""
    policies = [own.policy for own in hosts]
    timeout = max((settings.timeout or 0 for settings in by_node.values()), default=None)
    gives_time = any(policy.gives_time for policy in policies)
    wait_for_jobs = max(policy.wait_for_jobs for policy in policies)
    return replace(
        policies[0], by_node=dict(by_node), timeout=timeout, gives_time=gives_time, wait_for_jobs=wait_for_jobs
    )


def _prompts(variables: Variables, prefix: str) -> bool:
    return variables.flag(f"{prefix}_confirm") or variables.number(f"{prefix}_pause_seconds") > 0


def _hook_files(variables: Variables, hook: str) -> list[str]:
    name = PREFIX + hook
    if not all(isinstance(item, str) for item in variables.items(name)):
        raise UserError(f"{name} must be a list of the paths of task files.")
    paths = [os.path.realpath(os.path.expanduser(item)) for item in variables.items(name)]
    for path in paths:
        if not os.path.isfile(path):
            raise UserError(f"{name} names a task file that does not exist: {path}.")
    return paths
