# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Every finding code. A new one is a line in CODES, and a row in docs/findings.md."""

from __future__ import annotations

from typing import NamedTuple

# What a finding is about. A module reports a rule as unused only if the rule is for one of its own subjects.
PDB, CAPACITY, PODS, PLAN, NODE, CLUSTER, ANY = "pdb", "capacity", "pods", "plan", "node", "cluster", "any"
HOST = "host"  # only the node's own files and programs show it


class Code(NamedTuple):
    subjects: tuple[str, ...] = ()  # with none, no allow rule can accept it
    is_doubt: bool = False  # as a warning it stops nothing, but the forecast cannot vouch for the drain
    is_grave: bool = False  # it can break the control plane or every node, so no rule is offered for it


CODES = {
    "brief_outage": Code((PDB,)),
    "budget_blocks": Code((PDB,)),
    "budget_overlap": Code((PDB,)),
    "budget_waits": Code((PDB,)),
    "low_headroom": Code((CAPACITY,)),
    "placement_unknown": Code((CAPACITY,)),
    "pod_preempts": Code((CAPACITY,), is_doubt=True),
    "pod_returns": Code((CAPACITY,)),
    "pod_unschedulable": Code((CAPACITY,)),
    "pod_waits_for_node": Code((CAPACITY,)),
    "single_node": Code((CAPACITY,)),
    "tight_fit": Code((CAPACITY,), is_doubt=True),
    "tight_quota": Code((CAPACITY,), is_doubt=True),
    "volume_stranded": Code((CAPACITY,)),
    "admission_refuses": Code((PODS,)),
    "claim_deleted": Code((PODS,)),
    "do_not_evict": Code((PODS,)),
    "emptydir_data": Code((PODS,)),
    "hostpath_data": Code((PODS,)),
    "image_changes": Code((PODS,)),
    "job_interrupted": Code((PODS,), is_doubt=True),
    "long_grace_period": Code((PODS,)),
    "node_offline": Code((PODS,)),
    "pod_cannot_start": Code((PODS,)),
    "requests_at_risk": Code((PODS,)),
    "rollout_unfinished": Code((PODS,)),
    "service_down": Code((PODS, CLUSTER)),
    "unmanaged_pod": Code((PODS,)),
    "vm_shutdown": Code((PODS,)),
    "webhook_deadlock": Code((PODS,)),
    "addon_unsupported": Code((PLAN,)),
    "api_removed": Code((PLAN,)),
    "certificate_expiring": Code((PLAN,)),
    "cgroup_v1": Code((PLAN,), is_grave=True),
    "cidr_changed": Code((PLAN,), is_grave=True),
    "cidr_overlap": Code((PLAN,), is_grave=True),
    "component_downgrade": Code((PLAN,)),
    "component_replaced": Code((PLAN,), is_grave=True),
    "component_skips": Code((PLAN,)),
    "etcd_outage": Code((PLAN,)),
    "etcd_space": Code((PLAN,)),
    "etcd_version": Code((PLAN,)),
    "feature_gate_ending": Code((PLAN,)),
    "helm_api_removed": Code((PLAN,)),
    "kubespray_refuses": Code((PLAN,), is_grave=True),
    "node_not_in_inventory": Code((PLAN,)),
    "other_reboots": Code((PLAN,)),
    "pool_empty": Code((PLAN,)),
    "release_skipped": Code((PLAN,)),
    "runtime_too_old": Code((PLAN,), is_grave=True),
    "spread_lost": Code((PLAN,)),
    "variable_ignored": Code((PLAN,)),
    "volume_type_removed": Code((PLAN,)),
    "version_downgrade": Code((PLAN,), is_grave=True),
    "version_skew": Code((PLAN,), is_grave=True),
    "version_skipped": Code((PLAN,), is_grave=True),
    "edit_lost": Code((HOST,)),
    "kubeadm_refuses": Code((HOST,)),
    "kubelet_would_fail": Code((HOST,), is_grave=True),
    "setting_refused": Code((HOST,), is_grave=True),
    "api_not_ready": Code((NODE, CLUSTER), is_grave=True),
    "api_server_version": Code((NODE,), is_grave=True),
    "control_plane_pod": Code((NODE, CLUSTER), is_grave=True),
    "control_plane_unsteady": Code((NODE,)),
    "csi_driver_missing": Code((NODE,)),
    "daemonset_not_ready": Code((NODE, CLUSTER)),
    "disk_low": Code((NODE,)),
    "kubelet_config": Code((NODE,)),
    "kubelet_version": Code((NODE,)),
    "node_lease_stale": Code((NODE,)),
    "node_missing": Code((NODE, CLUSTER)),
    "node_not_ready": Code((NODE, CLUSTER)),
    "node_not_rebooted": Code((NODE,)),
    "node_pressure": Code((NODE, CLUSTER)),
    "node_resources": Code((NODE,)),
    "pod_stuck": Code((NODE,)),
    "required_pod": Code((NODE,)),
    "runtime_unknown": Code((NODE,)),
    "static_pod": Code((NODE, CLUSTER)),
    "apiservice_unavailable": Code((CLUSTER,)),
    "budget_degraded": Code((CLUSTER,)),
    "critical_pod": Code((CLUSTER,)),
    "data_not_synced": Code((CLUSTER,)),
    "etcd_member_unhealthy": Code((CLUSTER,), is_grave=True),
    "etcd_quorum": Code((CLUSTER,), is_grave=True),
    "failed_since": Code((CLUSTER,)),
    "pod_pending": Code((CLUSTER,)),
    "rollout_failed": Code((CLUSTER,)),
    "webhook_unavailable": Code((CLUSTER,)),
    "workload_degraded": Code((CLUSTER,)),
    "not_checked": Code((ANY,)),
    "batch_too_large": Code(),
    "budget_changed": Code(),
    "cordon_foreign": Code(),
    "drain_timeout": Code(),
    "error": Code(),
    "handover_failed": Code(),
    "handover_unfinished": Code(),
    "leftover": Code(),
    "node_busy": Code(),
    "own_pod": Code(),
    "pod_terminating": Code(),
    "request_refused": Code(),
    "rule_unused": Code(),
    "state_unreadable": Code(),
    "undo_failed": Code(),
    "volume_attached": Code(),
    "workload_not_recovered": Code(),
}


def _about(*subjects: str) -> frozenset[str]:
    return frozenset(name for name, code in CODES.items() if set(subjects) & set(code.subjects))


BUDGET_CODES = _about(PDB)
CAPACITY_CODES = _about(CAPACITY)
POD_CODES = _about(PODS)
FORECAST_CODES = _about(PDB, CAPACITY, PODS)
PLAN_CODES = _about(PLAN)
NODE_CODES = _about(NODE)
CLUSTER_CODES = _about(CLUSTER)
ALLOWABLE_CODES = frozenset(name for name, code in CODES.items() if code.subjects)
