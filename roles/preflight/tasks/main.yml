---
- name: Survey the cluster
  ansible.builtin.import_role:
    name: safeupgrade.k8s.safeupgrade
    tasks_from: survey

- name: Forecast every node, and check the cluster's health
  safeupgrade.k8s.roll_step:
    step: preflight
  register: __preflight_result
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]

- name: Report all findings together
  safeupgrade.k8s.report:
    title: Preflight
    results: ["{{ __preflight_result }}", "{{ preflight_plan }}"]
    fail_on: "{{ preflight_fail_on }}"
  run_once: true  # noqa: run-once[task]

- name: Keep the baseline for the batches to come
  ansible.builtin.set_fact:
    preflight_baseline: "{{ __preflight_result.baseline }}"
  run_once: true  # noqa: run-once[task]
