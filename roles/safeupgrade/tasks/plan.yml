---
- name: Match the hosts to the cluster's nodes
  safeupgrade.k8s.roll_step:
    step: survey
    driver: "{{ __safeupgrade_driver | default('roles') }}"
  register: __safeupgrade_step
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]

- name: Ask etcd
  ansible.builtin.import_tasks: ask_etcd.yml

- name: Ask the hosts whether they need the work
  ansible.builtin.include_tasks: inspect.yml
  when: __safeupgrade_step.inspects | default(false)
  # Ansible would start a process for each host, only to skip it.
  run_once: "{{ not __safeupgrade_step.inspects | default(false) }}"  # noqa: run-once[task]

- name: Forecast the drains, and check the cluster's health
  safeupgrade.k8s.roll_step:
    step: plan
    later_versions: "{{ __safeupgrade_later_versions | default(omit) }}"
  register: safeupgrade_plan
  diff: false
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]
