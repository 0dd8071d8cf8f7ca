---
# What release 0.1.0 offered, written out from its source. Never edit it.
connection_options:
  kubeconfig: {type: raw}
  context: {type: str}
  host: {type: str}
  api_key: {type: str}
  username: {type: str}
  password: {type: str}
  validate_certs:
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    type: path
    aliases: [cert_file]
  client_key:
    type: path
    aliases: [key_file]
  proxy: {type: str}
  no_proxy: {type: str}
  proxy_headers:
    type: dict
    options:
      proxy_basic_auth: {type: str}
      basic_auth: {type: str}
      user_agent: {type: str}
  persist_config: {type: bool}
  impersonate_user: {type: str}
  impersonate_groups: {type: list, elements: str}
  kubectl: {type: path}
  request_timeout: {type: str, default: 30s}
modules:
  cluster_health_check:
    connects: true
    options:
      snapshot: {type: path}
      fail_on:
        type: str
        default: blocker
        choices: &id001 [blocker, warning, never]
      allow: {type: list, elements: raw}
      node: {type: list, elements: str}
      expected_nodes: {type: list, elements: str}
      baseline: {type: dict}
      tolerate_existing: {type: bool, default: false}
      timeout: {type: str, default: '0'}
    returns: [safe, findings, baseline]
  node_capacity_check:
    connects: true
    options:
      snapshot: {type: path}
      fail_on:
        type: str
        default: blocker
        choices: *id001
      allow: {type: list, elements: raw}
      handover:
        type: str
        default: auto
        choices: &id002 [auto, always, never]
      pod_selector: {type: str}
      operator_budgets: {type: list, elements: str}
      delete_emptydir_data: {type: bool, default: false}
      force: {type: bool, default: false}
      disable_eviction: {type: bool, default: false}
      overrides:
        type: list
        elements: dict
        options:
          node: {type: str, required: true}
          allow: {type: list, elements: raw}
          handover:
            type: str
            choices: *id002
          pod_selector: {type: str}
          grace_period: {type: str}
          timeout: {type: str}
          delete_emptydir_data: {type: bool}
          force: {type: bool}
          disable_eviction: {type: bool}
          drain: {type: bool}
          adopt_cordon: {type: bool}
          uncordon_on_failure: {type: bool}
      node: {type: list, elements: str, required: true}
      headroom: {type: str}
    returns: [safe, findings, placements, free_percent]
  node_health_check:
    connects: true
    options:
      snapshot: {type: path}
      fail_on:
        type: str
        default: blocker
        choices: *id001
      allow: {type: list, elements: raw}
      node: {type: list, elements: str, required: true}
      kubelet_version: {type: str}
      kubelet_config: {type: dict}
      reboot_expected: {type: bool, default: false}
      required_pods: {type: list, elements: str}
      min_free_disk: {type: str, default: 10%}
      stable_for: {type: str}
      baseline: {type: dict}
      timeout: {type: str, default: 5m}
    returns: [safe, findings]
  overlay_check:
    connects: false
    options:
      kubespray_dir: {type: path, required: true}
    returns: [safe, findings]
  pdb_guard:
    connects: true
    options:
      snapshot: {type: path}
      fail_on:
        type: str
        default: blocker
        choices: *id001
      allow: {type: list, elements: raw}
      handover:
        type: str
        default: auto
        choices: *id002
      pod_selector: {type: str}
      operator_budgets: {type: list, elements: str}
      delete_emptydir_data: {type: bool, default: false}
      force: {type: bool, default: false}
      disable_eviction: {type: bool, default: false}
      overrides:
        type: list
        elements: dict
        options:
          node: {type: str, required: true}
          allow: {type: list, elements: raw}
          handover:
            type: str
            choices: *id002
          pod_selector: {type: str}
          grace_period: {type: str}
          timeout: {type: str}
          delete_emptydir_data: {type: bool}
          force: {type: bool}
          disable_eviction: {type: bool}
          drain: {type: bool}
          adopt_cordon: {type: bool}
          uncordon_on_failure: {type: bool}
      node: {type: list, elements: str}
      state:
        type: str
        default: checked
        choices: [checked, relaxed, restored]
    returns: [safe, findings, budgets, relaxed, restored]
  report:
    connects: false
    options:
      results:
        type: list
        elements: dict
        default: []
      title: {type: str, default: Findings}
      text: {type: str}
      list_warnings: {type: bool, default: true}
      fail_on:
        type: str
        default: blocker
        choices: [blocker, warning, never]
    returns: [safe, findings]
  safe_drain:
    connects: true
    options:
      allow: {type: list, elements: raw}
      handover:
        type: str
        default: auto
        choices: *id002
      pod_selector: {type: str}
      operator_budgets: {type: list, elements: str}
      delete_emptydir_data: {type: bool, default: false}
      force: {type: bool, default: false}
      disable_eviction: {type: bool, default: false}
      overrides:
        type: list
        elements: dict
        options:
          node: {type: str, required: true}
          allow: {type: list, elements: raw}
          handover:
            type: str
            choices: *id002
          pod_selector: {type: str}
          grace_period: {type: str}
          timeout: {type: str}
          delete_emptydir_data: {type: bool}
          force: {type: bool}
          disable_eviction: {type: bool}
          drain: {type: bool}
          adopt_cordon: {type: bool}
          uncordon_on_failure: {type: bool}
      node: {type: list, elements: str, required: true}
      state:
        type: str
        default: drained
        choices: [drained, cordoned, uncordoned]
      timeout: {type: str, default: 10m}
      grace_period: {type: str}
      wait_for_jobs: {type: str}
      backup_dir: {type: str, default: ~/.ansible/safeupgrade/pods}
      uncordon_on_failure: {type: bool, default: true}
      avoid_nodes: {type: list, elements: str}
      skip_blocked: {type: bool, default: false}
    returns: [safe, findings, pods, nodes, skipped_nodes, owned_cordons, refused]
  upgrade_plan:
    connects: true
    options:
      snapshot: {type: path}
      fail_on:
        type: str
        default: blocker
        choices: *id001
      allow: {type: list, elements: raw}
      handover:
        type: str
        default: auto
        choices: *id002
      pod_selector: {type: str}
      operator_budgets: {type: list, elements: str}
      delete_emptydir_data: {type: bool, default: false}
      force: {type: bool, default: false}
      disable_eviction: {type: bool, default: false}
      overrides:
        type: list
        elements: dict
        options:
          node: {type: str, required: true}
          allow: {type: list, elements: raw}
          handover:
            type: str
            choices: *id002
          pod_selector: {type: str}
          grace_period: {type: str}
          timeout: {type: str}
          delete_emptydir_data: {type: bool}
          force: {type: bool}
          disable_eviction: {type: bool}
          drain: {type: bool}
          adopt_cordon: {type: bool}
          uncordon_on_failure: {type: bool}
      node: {type: list, elements: str}
      kube_version: {type: str}
      kubelet_config: {type: dict}
      max_parallel: {type: str, default: 20%}
      skip_blocked: {type: bool, default: false}
      each_alone: {type: bool, default: false}
      pod_cidr: {type: list, elements: str}
      service_cidr: {type: list, elements: str}
      reserved_networks: {type: list, elements: str}
      inventory_names: {type: dict}
      report: {type: str}
      roll: {type: str}
      apply_command: {type: str}
    returns: [safe, findings, waves, changes, skipped_nodes, control_plane_nodes, moves, outages, losses, allow,
      host_order, serial, text, report]
  upgrade_state:
    connects: true
    options:
      node: {type: list, elements: str}
      state:
        type: str
        default: listed
        choices: [listed, recovered, finished, cleared]
      roll: {type: str}
    returns: [safe, findings, leftovers, text]
roles:
  post_upgrade:
    post_upgrade_reboot_expected: {type: bool, default: false}
    post_upgrade_stable_for: {type: str, default: ''}
    post_upgrade_min_free_disk: {type: str, default: 10%}
  pre_upgrade:
    pre_upgrade_drain: {type: bool}
    pre_upgrade_timeout: {type: str}
    pre_upgrade_wait_for_jobs: {type: str, default: '0'}
    pre_upgrade_backup_dir: {type: str, default: ~/.ansible/safeupgrade/pods}
    pre_upgrade_avoid_nodes:
      type: list
      elements: str
      default: []
    pre_upgrade_skip_blocked: {type: bool}
  preflight:
    preflight_plan:
      type: dict
      default: {}
    preflight_fail_on:
      type: str
      default: blocker
      choices: [blocker, warning, never]
  safeupgrade:
    safeupgrade_kubeconfig: {type: str, default: ''}
    safeupgrade_context: {type: str, default: ''}
    safeupgrade_delegate: {type: str}
    safeupgrade_node: {type: str}
    safeupgrade_allow:
      type: list
      elements: raw
      default: []
    safeupgrade_handover:
      type: str
      default: auto
      choices: [auto, always, never]
    safeupgrade_delete_emptydir_data: {type: bool, default: false}
    safeupgrade_force: {type: bool, default: false}
    safeupgrade_operator_budgets:
      type: list
      elements: str
      default: []
    safeupgrade_kube_version: {type: str}
    safeupgrade_kubelet_config:
      type: dict
      default: {}
    safeupgrade_pod_cidr: {type: str}
    safeupgrade_service_cidr: {type: str}
    safeupgrade_reserved_networks:
      type: list
      elements: str
      default: []
    safeupgrade_health_timeout: {type: str, default: 10m}
    safeupgrade_skip_blocked: {type: bool, default: false}
other_variables: [bin_dir, drain_fallback_enabled, drain_fallback_grace_period, drain_fallback_retries, drain_fallback_retry_delay_seconds,
  drain_fallback_timeout, drain_grace_period, drain_nodes, drain_pod_selector, drain_retries, drain_retry_delay_seconds,
  drain_timeout, kube_config_dir, kube_network_plugin, kube_override_hostname, kube_pods_subnet, kube_pods_subnets,
  kube_service_addresses, kube_service_subnets, kube_version, kubeadm_upgrade_apply_args, kubeadm_upgrade_node_args,
  kubeadm_upgrade_release_url, kubeadm_upgrade_repository_file, kubespray_dir, needs_cordoning, patch_and_reboot_command,
  patch_and_reboot_packages, patch_and_reboot_timeout, post_upgrade_hooks, pre_upgrade_result, preflight_baseline,
  safeupgrade_apply, safeupgrade_hosts, safeupgrade_max_parallel, safeupgrade_plan, safeupgrade_report, safeupgrade_roll,
  safeupgrade_snapshot, safeupgrade_tasks, upgrade_node_always_cordon, upgrade_node_confirm, upgrade_node_fail_if_drain_fails,
  upgrade_node_pause_seconds, upgrade_node_post_upgrade_confirm, upgrade_node_post_upgrade_pause_seconds, upgrade_node_uncordon_after_drain_failure,
  upgrade_post_cilium_wait_timeout]
playbooks: [kubespray/roles/upgrade/post-upgrade/tasks/main.yml, kubespray/roles/upgrade/pre-upgrade/tasks/main.yml,
  kubespray_upgrade.yml, plan.yml, recover.yml, rolling_upgrade.yml, tasks/kubeadm_upgrade.yml, tasks/patch_and_reboot.yml]
finding_codes: [api_not_ready, api_removed, apiservice_unavailable, batch_too_large, brief_outage, budget_blocks,
  budget_changed, budget_degraded, budget_overlap, budget_waits, cidr_changed, cidr_overlap, control_plane_pod,
  control_plane_unsteady, cordon_foreign, critical_pod, csi_driver_missing, daemonset_not_ready, disk_low, do_not_evict,
  drain_timeout, emptydir_data, error, etcd_quorum, handover_failed, handover_unfinished, job_interrupted, kubelet_config,
  kubelet_version, leftover, long_grace_period, low_headroom, node_busy, node_lease_stale, node_missing, node_not_ready,
  node_not_rebooted, node_offline, node_pressure, not_checked, placement_unknown, pod_pending, pod_preempts, pod_returns,
  pod_stuck, pod_terminating, pod_unschedulable, pod_waits_for_node, request_refused, required_pod, rule_unused,
  runtime_unknown, single_node, state_unreadable, tight_fit, tight_quota, undo_failed, unmanaged_pod, version_downgrade,
  version_skew, version_skipped, volume_attached, webhook_deadlock, webhook_unavailable, workload_degraded, workload_not_recovered]
allowable_codes: [api_not_ready, api_removed, apiservice_unavailable, brief_outage, budget_blocks, budget_degraded,
  budget_overlap, budget_waits, cidr_changed, cidr_overlap, control_plane_pod, control_plane_unsteady, critical_pod,
  csi_driver_missing, daemonset_not_ready, disk_low, do_not_evict, emptydir_data, etcd_quorum, job_interrupted,
  kubelet_config, kubelet_version, long_grace_period, low_headroom, node_lease_stale, node_missing, node_not_ready,
  node_not_rebooted, node_offline, node_pressure, not_checked, placement_unknown, pod_pending, pod_preempts, pod_returns,
  pod_stuck, pod_unschedulable, pod_waits_for_node, required_pod, runtime_unknown, single_node, tight_fit, tight_quota,
  unmanaged_pod, version_downgrade, version_skew, version_skipped, webhook_deadlock, webhook_unavailable, workload_degraded]
