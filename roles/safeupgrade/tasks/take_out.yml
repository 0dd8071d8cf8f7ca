---
- name: Check that the batch may go
  safeupgrade.k8s.roll_step:
    step: admit
    driver: "{{ __safeupgrade_driver | default(omit) }}"
  register: __safeupgrade_step
  any_errors_fatal: true
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]

- name: Run what comes before the drain
  ansible.builtin.include_tasks:
    file: before_drain.yml
    apply:
      tags: always  # only as far as this include itself is chosen
  when: __safeupgrade_step.has_interlude | default(false)

- name: Forecast, cordon and drain the batch
  safeupgrade.k8s.roll_step:
    step: take_out
  register: pre_upgrade_result  # noqa: var-naming[no-role-prefix]
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]

- name: See to a node that was not drained
  ansible.builtin.include_tasks:
    file: not_drained.yml
    apply:
      tags: always
  when: not __safeupgrade_host.gets_the_work

- name: Set the variables for the work
  ansible.builtin.import_tasks: facts.yml
