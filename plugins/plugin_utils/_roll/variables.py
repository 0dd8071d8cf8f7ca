# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Turns a host's variables, kubespray's included, into the options of the operations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json

from .kubespray import installs_kubernetes


class Variables:
    def __init__(self, look_up: Callable[[str], Any]) -> None:
        """`look_up` gives a variable's value, or None where it is not defined."""
        self._look_up = look_up

    def value(self, name: str, default: Any = None) -> Any:
        found = self._look_up(name)
        return default if found is None else found

    def text(self, name: str, default: str = "") -> str:
        return str(self.value(name, default)).strip()

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.value(name, default)
        try:
            return value != "" and bool(boolean(value))
        except TypeError:
            raise UserError(f"{name}: {value!r} is neither true nor false.") from None

    def number(self, name: str, default: float) -> float:
        try:
            return float(self.value(name, default))
        except (TypeError, ValueError):
            raise UserError(f"{name}: {self.value(name)!r} is not a number.") from None


@dataclass
class HostSettings:
    """Each host works these out for itself, since no other host sees its play's variables or the roles' defaults."""

    node: str  # as the variables name it, which may not be how the cluster does
    drain: Json  # an item of safe_drain's overrides
    fallback: Json  # ... and one for kubespray's second drain
    must_drain: bool
    expected: Json  # options of node_health_check

    @property
    def forecast(self) -> Json:
        """A forecast counts on kubespray's fallback where it is switched on."""
        return {**self.drain, "disable_eviction": self.fallback["disable_eviction"]}


def host_settings(variables: Variables) -> HostSettings:
    timeout = variables.text("pre_upgrade_timeout", variables.text("drain_timeout", "360s"))
    drain = {
        "allow": variables.value("safeupgrade_allow", []),
        "handover": variables.text("safeupgrade_handover", "auto"),
        "delete_emptydir_data": variables.flag("safeupgrade_delete_emptydir_data"),
        "force": variables.flag("safeupgrade_force"),
        "drain": variables.flag("pre_upgrade_drain", variables.flag("drain_nodes", True)),
        "pod_selector": variables.text("drain_pod_selector"),
        "grace_period": variables.text("drain_grace_period"),
        "timeout": timeout,
        "adopt_cordon": variables.flag("upgrade_node_always_cordon"),
        "uncordon_on_failure": variables.flag("upgrade_node_uncordon_after_drain_failure", True),
    }
    fallback = {
        **drain,
        "disable_eviction": variables.flag("drain_fallback_enabled"),
        "timeout": variables.text("drain_fallback_timeout", timeout),
        "grace_period": variables.text("drain_fallback_grace_period", drain["grace_period"]),
    }
    expected = {
        "kubelet_version": version_to_install(variables),
        "kubelet_config": variables.value("safeupgrade_kubelet_config", {}),
        "reboot_expected": variables.flag("post_upgrade_reboot_expected"),
        "stable_for": variables.text("post_upgrade_stable_for"),
        "min_free_disk": variables.text("post_upgrade_min_free_disk", "10%"),
        "allow": drain["allow"],
    }
    must_drain = variables.flag("upgrade_node_fail_if_drain_fails", True)
    return HostSettings(variables.text("safeupgrade_node"), drain, fallback, must_drain, expected)


def version_to_install(variables: Variables) -> str:
    """The wanted version, unless this run of kubespray's playbook leaves out the tasks that install it."""
    if isinstance(variables.value("safeupgrade_kube_version"), list):
        raise UserError(
            "kube_version takes one version. For a list, see the playbook safeupgrade.k8s.stepwise_upgrade."
        )
    groups = variables.value("group_names", [])
    tags, skipped_tags = variables.value("ansible_run_tags", []), variables.value("ansible_skip_tags", [])
    if {"kube_control_plane", "kube_node", "calico_rr"}.intersection(groups) and not installs_kubernetes(
        tags, skipped_tags, on_control_plane="kube_control_plane" in groups
    ):
        return ""
    return variables.text("safeupgrade_kube_version")


def is_remote(variables: Variables) -> bool:
    return variables.text("safeupgrade_delegate", "localhost") != "localhost"


def connection(variables: Variables, groups: Mapping[str, Any]) -> Json:
    """An empty kubeconfig on a delegated host is left for the survey to find."""
    kubeconfig, kubectl = variables.text("safeupgrade_kubeconfig"), variables.text("safeupgrade_kubectl")
    if is_remote(variables):
        if not kubeconfig and variables.text("kube_config_dir"):
            kubeconfig = f"{variables.text('kube_config_dir')}/admin.conf"
        if not kubectl and (variables.text("bin_dir") or "kube_node" in groups):
            kubectl = f"{variables.text('bin_dir', '/usr/local/bin')}/kubectl"
    options = {"kubeconfig": kubeconfig, "kubectl": kubectl, "context": variables.text("safeupgrade_context")}
    return {name: value for name, value in options.items() if value}
