---
- name: Check that the host answers
  ansible.builtin.import_tasks: check_host.yml

- name: Begin the roll
  safeupgrade.k8s.roll_step:
    step: begin
  register: __safeupgrade_step
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]

- name: Run safeupgrade_before_roll
  ansible.builtin.import_tasks: controller_hook.yml
  vars:
    __safeupgrade_hook: before_roll

- name: Prepare the host
  ansible.builtin.include_tasks:
    file: prepare.yml
    apply:
      tags: always  # only as far as this include itself is chosen
  when: __safeupgrade_host.hooks.prepare | length > 0 or __safeupgrade_host.hooks.after_node | length > 0
