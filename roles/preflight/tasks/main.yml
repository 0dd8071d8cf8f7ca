---
- name: Collect each host's settings
  ansible.builtin.set_fact:
    __safeupgrade_settings: "{{ __safeupgrade_own_forecast }}"

- name: Look at the whole cluster
  run_once: true  # noqa: run-once[task]
  delegate_to: "{{ safeupgrade_delegate }}"
  module_defaults:
    group/safeupgrade.k8s.k8s: "{{ __safeupgrade_connection }}"
    safeupgrade.k8s.upgrade_plan: "{{ __safeupgrade_plan_options }}"
  block:
    - name: Check the cluster's health
      safeupgrade.k8s.cluster_health_check:
        expected_nodes: "{{ __safeupgrade_nodes }}"
        tolerate_existing: true
        allow: "{{ safeupgrade_allow }}"
        fail_on: never
      register: __preflight_health
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"

    - name: Forecast every node
      safeupgrade.k8s.upgrade_plan:
        node: "{{ __safeupgrade_nodes | select('in', __preflight_health.baseline.nodes) | list }}"
        each_alone: true
      register: __preflight_forecast
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"
      when: not preflight_plan

- name: Report all findings together
  safeupgrade.k8s.report:
    title: Preflight
    results: ["{{ __preflight_health }}", "{{ preflight_plan or __preflight_forecast }}"]
    fail_on: "{{ preflight_fail_on }}"
  run_once: true  # noqa: run-once[task]

- name: Keep the baseline for the batches to come
  ansible.builtin.set_fact:
    preflight_baseline: "{{ __preflight_health.baseline }}"
  run_once: true  # noqa: run-once[task]
