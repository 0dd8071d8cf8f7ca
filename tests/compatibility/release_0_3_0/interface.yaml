---
# What release 0.3.0 offered, written out from its source. Never edit it.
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
  request_timeout: {type: str}
modules:
  cluster_health_check:
    connects: true
    options:
      snapshot: {type: path}
      fail_on:
        type: str
        default: blocker
        choices: [blocker, warning, never]
      allow: {type: list, elements: raw}
      etcd_nodes: {type: list, elements: str}
      etcd_reports: {type: dict}
      gates: {type: list, elements: raw}
      node: {type: list, elements: str}
      expected_nodes: {type: list, elements: str}
      baseline: {type: dict}
      tolerate_existing: {type: bool, default: false}
      timeout: {type: str, default: '0'}
    returns: [safe, findings, baseline]
  etcd_member_info:
    connects: false
    options:
      env_file: {type: path, default: /etc/etcd.env}
      endpoint: {type: str}
      ca_cert: {type: path}
      client_cert: {type: path}
      client_key: {type: path}
      timeout: {type: str, default: '0'}
    returns: [asked, healthy, error, id, members, version, size, quota, alarms, certificate_expires]
  node_capacity_check:
    connects: true
    options:
      snapshot: {type: path}
      fail_on:
        type: str
        default: blocker
        choices: [blocker, warning, never]
      allow: {type: list, elements: raw}
      handover:
        type: str
        default: auto
        choices: [auto, always, never]
      traffic_delay: {type: str, default: 5s}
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
            choices: [auto, always, never]
          pod_selector: {type: str}
          grace_period: {type: str}
          timeout: {type: str}
          delete_emptydir_data: {type: bool}
          force: {type: bool}
          disable_eviction: {type: bool}
          drain: {type: bool}
          adopt_cordon: {type: bool}
          uncordon_on_failure: {type: bool}
      permanent: {type: bool, default: false}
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
        choices: [blocker, warning, never]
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
        choices: [blocker, warning, never]
      allow: {type: list, elements: raw}
      handover:
        type: str
        default: auto
        choices: [auto, always, never]
      traffic_delay: {type: str, default: 5s}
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
            choices: [auto, always, never]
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
      namespace: {type: str}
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
        choices: [auto, always, never]
      traffic_delay: {type: str, default: 5s}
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
            choices: [auto, always, never]
          pod_selector: {type: str}
          grace_period: {type: str}
          timeout: {type: str}
          delete_emptydir_data: {type: bool}
          force: {type: bool}
          disable_eviction: {type: bool}
          drain: {type: bool}
          adopt_cordon: {type: bool}
          uncordon_on_failure: {type: bool}
      permanent: {type: bool, default: false}
      take_over: {type: bool, default: false}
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
    returns: [safe, findings, workloads, pods, nodes, skipped_nodes, owned_cordons, refused]
  upgrade_plan:
    connects: true
    options:
      snapshot: {type: path}
      fail_on:
        type: str
        default: blocker
        choices: [blocker, warning, never]
      allow: {type: list, elements: raw}
      handover:
        type: str
        default: auto
        choices: [auto, always, never]
      traffic_delay: {type: str, default: 5s}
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
            choices: [auto, always, never]
          pod_selector: {type: str}
          grace_period: {type: str}
          timeout: {type: str}
          delete_emptydir_data: {type: bool}
          force: {type: bool}
          disable_eviction: {type: bool}
          drain: {type: bool}
          adopt_cordon: {type: bool}
          uncordon_on_failure: {type: bool}
      permanent: {type: bool, default: false}
      etcd_nodes: {type: list, elements: str}
      etcd_reports: {type: dict}
      gates: {type: list, elements: raw}
      add_ons: {type: list, elements: raw}
      take_over: {type: bool, default: false}
      node: {type: list, elements: str}
      expected_nodes: {type: list, elements: str}
      resume_within: {type: str}
      skip_matching: {type: bool, default: true}
      kube_version: {type: str}
      etcd_version: {type: str}
      kubelet_config: {type: dict}
      max_parallel: {type: str, default: 20%}
      pools: {type: list, elements: raw}
      by_zone: {type: bool, default: true}
      canary_soak: {type: str, default: 60s}
      wave_soak: {type: str, default: '0'}
      rolls_back: {type: bool, default: false}
      skip_blocked: {type: bool, default: false}
      ask_admission: {type: bool, default: false}
      list_moves: {type: bool, default: false}
      timeout: {type: str, default: 360s}
      skip_newer: {type: bool, default: false}
      batches: {type: list, elements: raw}
      each_alone: {type: bool, default: false}
      pod_cidr: {type: list, elements: str}
      service_cidr: {type: list, elements: str}
      reserved_networks: {type: list, elements: str}
      inventory_names: {type: dict}
      report: {type: str}
      roll: {type: str}
      roll_digest: {type: str}
      apply_command: {type: str}
    returns: [safe, findings, readiness, readiness_text, waves, wave_roles, wave_pools, wave_zones,
      estimated_seconds, changes, skipped_nodes, skip_codes, control_plane_nodes, moves, outages,
      losses, allow, host_order, serial, baseline, text, report]
  upgrade_state:
    connects: true
    options:
      take_over: {type: bool, default: false}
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
    preflight_serial: {type: raw, default: 1}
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
    safeupgrade_take_over: {type: bool, default: false}
    safeupgrade_resume_within: {type: str, default: ''}
    safeupgrade_check_hosts: {type: raw, default: auto}
    safeupgrade_etcd:
      type: dict
      default: {}
    safeupgrade_kubectl: {type: str, default: ''}
    safeupgrade_download_dir: {type: str, default: /var/lib/safeupgrade}
    safeupgrade_node_backup_dir: {type: str, default: /var/backups/safeupgrade}
    safeupgrade_datastore_snapshot: {type: bool, default: true}
variables: [safeupgrade_kubeconfig, safeupgrade_context, safeupgrade_delegate, safeupgrade_kubectl,
  safeupgrade_node, safeupgrade_allow, safeupgrade_delete_emptydir_data, safeupgrade_force, safeupgrade_handover,
  safeupgrade_traffic_delay, safeupgrade_operator_budgets, safeupgrade_skip_blocked, safeupgrade_kube_version,
  safeupgrade_kube_versions, safeupgrade_add_ons, safeupgrade_kubelet_config, safeupgrade_pod_cidr,
  safeupgrade_service_cidr, safeupgrade_reserved_networks, safeupgrade_tasks, safeupgrade_apply,
  safeupgrade_hosts, safeupgrade_max_parallel, safeupgrade_pools, safeupgrade_by_zone, safeupgrade_remove_count,
  safeupgrade_report, safeupgrade_list_moves, safeupgrade_snapshot, safeupgrade_roll, safeupgrade_resume_within,
  safeupgrade_take_over, safeupgrade_check_hosts, safeupgrade_etcd, safeupgrade_health_timeout, safeupgrade_before_roll,
  safeupgrade_prepare, safeupgrade_before_drain, safeupgrade_after_node, safeupgrade_after_roll,
  safeupgrade_on_failure, safeupgrade_skip_node, safeupgrade_stop_after, safeupgrade_max_waves, safeupgrade_canary_soak,
  safeupgrade_wave_soak, safeupgrade_gates, safeupgrade_prometheus, safeupgrade_alertmanager, safeupgrade_notify,
  safeupgrade_record, safeupgrade_record_formats, safeupgrade_operator, safeupgrade_change, safeupgrade_pause_reason,
  preflight_serial, preflight_plan, preflight_fail_on, pre_upgrade_drain, pre_upgrade_timeout, pre_upgrade_wait_for_jobs,
  pre_upgrade_backup_dir, pre_upgrade_avoid_nodes, pre_upgrade_skip_blocked, post_upgrade_reboot_expected,
  post_upgrade_stable_for, post_upgrade_min_free_disk, safeupgrade_download_dir, safeupgrade_node_backup_dir,
  safeupgrade_datastore_snapshot, kubeadm_upgrade_patches, kubeadm_upgrade_pull_images, kubeadm_upgrade_refresh_key,
  kubeadm_upgrade_release_url, kubeadm_upgrade_repository_file, kubeadm_upgrade_apply_args, kubeadm_upgrade_node_args,
  k3s_upgrade_release_url, k3s_upgrade_data_dir, rke2_upgrade_release_url, rke2_upgrade_data_dir,
  rke2_upgrade_repository_file, rancher_upgrade_images, patch_and_reboot_only_if_needed, patch_and_reboot_packages,
  patch_and_reboot_exclude, patch_and_reboot_command, patch_and_reboot_timeout]
playbooks: [kubespray_remove_node.yml, kubespray_upgrade.yml, pause.yml, plan.yml, recover.yml, remove_node.yml,
  roll_back.yml, rolling_upgrade.yml, status.yml, stepwise_upgrade.yml]
finding_codes: [addon_unsupported, admission_refuses, api_not_ready, api_removed, api_server_version,
  apiservice_unavailable, batch_too_large, brief_outage, budget_blocks, budget_changed, budget_degraded,
  budget_overlap, budget_waits, certificate_expiring, cgroup_v1, cidr_changed, cidr_overlap, claim_deleted,
  control_plane_pod, control_plane_unsteady, cordon_foreign, critical_pod, csi_driver_missing, daemonset_not_ready,
  data_not_synced, disk_low, do_not_evict, drain_timeout, edit_lost, emptydir_data, error, etcd_member_unhealthy,
  etcd_quorum, etcd_space, etcd_version, failed_since, feature_gate_ending, handover_failed, handover_unfinished,
  helm_api_removed, hostpath_data, image_changes, job_interrupted, kubeadm_refuses, kubelet_config,
  kubelet_version, kubelet_would_fail, leftover, long_grace_period, low_headroom, node_busy, node_lease_stale,
  node_missing, node_not_ready, node_not_rebooted, node_offline, node_pressure, node_resources, not_checked,
  other_reboots, own_pod, placement_unknown, pod_cannot_start, pod_pending, pod_preempts, pod_returns,
  pod_stuck, pod_terminating, pod_unschedulable, pod_waits_for_node, request_refused, requests_at_risk,
  required_pod, rule_unused, runtime_too_old, runtime_unknown, single_node, state_unreadable, tight_fit,
  tight_quota, undo_failed, unmanaged_pod, version_downgrade, version_skew, version_skipped, vm_shutdown,
  volume_attached, volume_stranded, volume_type_removed, webhook_deadlock, webhook_unavailable, workload_degraded,
  workload_not_recovered]
allowable_codes: [addon_unsupported, admission_refuses, api_not_ready, api_removed, api_server_version,
  apiservice_unavailable, brief_outage, budget_blocks, budget_degraded, budget_overlap, budget_waits,
  certificate_expiring, cgroup_v1, cidr_changed, cidr_overlap, claim_deleted, control_plane_pod,
  control_plane_unsteady, critical_pod, csi_driver_missing, daemonset_not_ready, data_not_synced,
  disk_low, do_not_evict, edit_lost, emptydir_data, etcd_member_unhealthy, etcd_quorum, etcd_space,
  etcd_version, failed_since, feature_gate_ending, helm_api_removed, hostpath_data, image_changes,
  job_interrupted, kubeadm_refuses, kubelet_config, kubelet_version, kubelet_would_fail, long_grace_period,
  low_headroom, node_lease_stale, node_missing, node_not_ready, node_not_rebooted, node_offline,
  node_pressure, node_resources, not_checked, other_reboots, placement_unknown, pod_cannot_start,
  pod_pending, pod_preempts, pod_returns, pod_stuck, pod_unschedulable, pod_waits_for_node, requests_at_risk,
  required_pod, runtime_too_old, runtime_unknown, single_node, tight_fit, tight_quota, unmanaged_pod,
  version_downgrade, version_skew, version_skipped, vm_shutdown, volume_stranded, volume_type_removed,
  webhook_deadlock, webhook_unavailable, workload_degraded]
