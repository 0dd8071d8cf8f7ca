---
- name: Confirm the upgrade, or pause before it
  ansible.builtin.pause:
    prompt: "{{ 'Ready to cordon and upgrade ' ~ ansible_play_batch | join(', ') ~ '?' if asks | bool else omit }}"
    seconds: "{{ omit if asks | bool else upgrade_node_pause_seconds }}"
  vars:
    asks: "{{ upgrade_node_confirm | default(false) }}"
  when: asks | bool or upgrade_node_pause_seconds | default(0) | int > 0

- name: Collect each host's settings
  ansible.builtin.set_fact:
    __safeupgrade_settings: "{{ __safeupgrade_own_settings | combine({'timeout': pre_upgrade_timeout}) }}"
    __pre_upgrade_fallback: "{{ __safeupgrade_own_forecast | combine(limits) }}"
    __pre_upgrade_is_strict: "{{ upgrade_node_fail_if_drain_fails | default(true) | bool }}"
  vars:
    limits:
      timeout: "{{ drain_fallback_timeout | default(pre_upgrade_timeout) }}"
      grace_period: "{{ drain_fallback_grace_period | default(drain_grace_period | default('')) }}"

- name: Take the batch out of service
  run_once: true  # noqa: run-once[task]
  delegate_to: "{{ safeupgrade_delegate }}"
  module_defaults:
    group/safeupgrade.k8s.k8s: "{{ __safeupgrade_connection }}"
    safeupgrade.k8s.safe_drain:
      node: "{{ __safeupgrade_nodes }}"
      operator_budgets: "{{ safeupgrade_operator_budgets }}"
      wait_for_jobs: "{{ pre_upgrade_wait_for_jobs }}"
      backup_dir: "{{ pre_upgrade_backup_dir }}"
      avoid_nodes: "{{ pre_upgrade_avoid_nodes }}"
  block:
    - name: Check that the cluster can spare the batch
      safeupgrade.k8s.cluster_health_check:
        node: "{{ __safeupgrade_nodes }}"
        baseline: "{{ preflight_baseline | default(omit) }}"
        tolerate_existing: true
        allow: "{{ safeupgrade_allow }}"
        timeout: "{{ 0 if ansible_check_mode or preflight_baseline is undefined else safeupgrade_health_timeout }}"
      register: __safeupgrade_health_before
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"

    - name: Forecast, cordon and drain the batch  # noqa: ignore-errors
      safeupgrade.k8s.safe_drain:
        overrides: "{{ __safeupgrade_batch }}"
        skip_blocked: "{{ pre_upgrade_skip_blocked | bool and not __pre_upgrade_falls_back | bool }}"
      register: __pre_upgrade_first
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"
      until: __pre_upgrade_first is not failed or __pre_upgrade_first.refused | default(false)
      retries: "{{ drain_retries | default(0) }}"
      delay: "{{ drain_retry_delay_seconds | default(10) }}"
      ignore_errors: "{{ __pre_upgrade_falls_back | bool or not __pre_upgrade_must_succeed | bool }}"

    - name: Drain again, past the budgets of the hosts that have the fallback  # noqa: ignore-errors
      safeupgrade.k8s.safe_drain:
        overrides: "{{ __pre_upgrade_fallbacks }}"
        skip_blocked: "{{ pre_upgrade_skip_blocked }}"
      register: __pre_upgrade_second
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"
      until: __pre_upgrade_second is not failed or __pre_upgrade_second.refused | default(false)
      retries: "{{ drain_fallback_retries | default(0) }}"
      delay: "{{ drain_fallback_retry_delay_seconds | default(10) }}"
      ignore_errors: "{{ not __pre_upgrade_must_succeed | bool }}"
      when: __pre_upgrade_first is failed and __pre_upgrade_falls_back | bool

- name: Note how each node was left
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    needs_cordoning: "{{ safeupgrade_node in __pre_upgrade_outcome.owned_cordons | default([]) }}"
    pre_upgrade_result: "{{ __pre_upgrade_outcome }}"
  # A condition that skipped the batch's first host has skipped the drain of them all.
  failed_when: __pre_upgrade_first is skipped

- name: Leave out a node that is blocked
  ansible.builtin.meta: end_host
  when: safeupgrade_node in pre_upgrade_result.skipped_nodes | default([])
