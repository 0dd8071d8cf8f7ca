"""Findings: what every module reports."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from .raw import Json
from .text import one_line

BLOCKER, WARNING, INFO = "blocker", "warning", "info"

BUDGET_CODES = frozenset({"budget_blocks", "budget_overlap", "budget_waits", "brief_outage"})
CAPACITY_CODES = frozenset(
    {"pod_unschedulable", "pod_waits_for_node", "pod_preempts", "pod_returns", "tight_fit", "placement_unknown"}
    | {"low_headroom", "single_node", "tight_quota"}
)
FORECAST_CODES = (
    BUDGET_CODES
    | CAPACITY_CODES
    | {"unmanaged_pod", "emptydir_data", "do_not_evict", "job_interrupted", "webhook_deadlock", "long_grace_period"}
    | {"node_offline"}
)
PLAN_CODES = frozenset(
    {"version_downgrade", "version_skipped", "version_skew", "cidr_changed", "cidr_overlap", "api_removed"}
)
NODE_CODES = frozenset(
    {"node_missing", "node_not_ready", "node_pressure", "node_lease_stale", "node_not_rebooted", "kubelet_version"}
    | {"kubelet_config", "runtime_unknown", "daemonset_not_ready", "csi_driver_missing", "pod_stuck", "disk_low"}
    | {"control_plane_pod", "control_plane_unsteady", "api_server_version", "api_not_ready", "required_pod"}
)
CLUSTER_CODES = frozenset(
    {"node_missing", "node_not_ready", "node_pressure", "api_not_ready", "control_plane_pod", "etcd_quorum"}
    | {"critical_pod", "daemonset_not_ready", "apiservice_unavailable", "webhook_unavailable", "workload_degraded"}
    | {"budget_degraded", "pod_pending", "etcd_member_unhealthy"}
)
# Reported by whichever module meets them.
GENERAL_CODES = frozenset({"not_checked", "rule_unused", "handover_unfinished", "state_unreadable"})
ALLOWABLE_CODES = FORECAST_CODES | PLAN_CODES | NODE_CODES | CLUSTER_CODES | {"not_checked"}
ALL_CODES = (
    ALLOWABLE_CODES
    | GENERAL_CODES
    | {"batch_too_large", "node_busy", "handover_failed", "drain_timeout", "pod_terminating", "volume_attached"}
    | {"workload_not_recovered", "request_refused", "undo_failed", "cordon_foreign", "budget_changed"}
    | {"leftover", "error"}
)
# These stop nothing, but the forecast cannot vouch for a drain that has one.
_DOUBTS = ("tight_fit", "pod_preempts", "tight_quota")
_PLAIN_YAML = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][-a-z0-9_.]*", re.IGNORECASE)


@dataclass(frozen=True)
class Finding:
    code: str
    severity: str
    kind: str
    namespace: str
    name: str
    message: str
    cure: str = ""
    workload: str = ""
    node: str = ""
    rule: tuple[tuple[str, str], ...] = ()  # the narrowest allow rule that accepts it
    allowed_by: tuple[str, ...] = ()

    @property
    def fix(self) -> str:
        if self.severity != BLOCKER or not self.rule:
            return self.cure
        return f"{self.cure} Or accept it with the allow rule {rule_text(self.rule)}"

    def softened(self) -> Finding:
        """A blocker, where the user has asked to skip its node and go on."""
        if self.severity != BLOCKER:
            return self
        return replace(self, severity=WARNING, message=f"{self.message} So {self.node} is skipped.", cure=self.fix)

    def as_dict(self) -> Json:
        text = {
            name: one_line(getattr(self, name))
            for name in ("code", "severity", "kind", "namespace", "name", "message", "fix", "workload", "node")
        }
        return {**text, "allowed": bool(self.allowed_by), "rule": dict(self.rule) or None}


def rule_text(rule: Iterable[tuple[str, str]]) -> str:
    """As YAML, ready to paste into a playbook, where braces in a name would start a template."""

    def scalar(value: str) -> str:
        return value if _PLAIN_YAML.fullmatch(value) else json.dumps(re.sub("[{}]", "?", value))

    return "{" + ", ".join(f"{key}: {scalar(value)}" for key, value in rule) + "}"


def blockers(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == BLOCKER]


def is_safe(findings: Iterable[Finding]) -> bool:
    return not any(f.severity == BLOCKER or (f.code in _DOUBTS and f.severity == WARNING) for f in findings)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    rank = {BLOCKER: 0, WARNING: 1, INFO: 2}
    return sorted(set(findings), key=lambda f: (rank[f.severity], f.workload, f.code, f.namespace, f.name, f.message))
