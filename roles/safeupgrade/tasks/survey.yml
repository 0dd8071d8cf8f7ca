---
- name: Collect each host's settings
  safeupgrade.k8s.roll_step:
    step: settings_for_plan

- name: Match the hosts to the cluster's nodes
  safeupgrade.k8s.roll_step:
    step: survey
    snapshot: "{{ __safeupgrade_snapshot | default('') }}"
  register: __safeupgrade_step
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]

- name: Ask etcd
  ansible.builtin.import_tasks: ask_etcd.yml
