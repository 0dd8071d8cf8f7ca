---
- name: Check the cluster a last time, and sum up the roll
  safeupgrade.k8s.roll_step:
    step: finish
  register: __safeupgrade_step
  vars:
    safeupgrade_delegate: "{{ __safeupgrade_roll.delegate }}"
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]

- name: Give the summary to AWX
  ansible.builtin.set_stats:
    data:
      safeupgrade: "{{ __safeupgrade_step.stats }}"
    aggregate: false
  when: __safeupgrade_step.stats is defined
  run_once: true  # noqa: run-once[task]

- name: Run safeupgrade_after_roll, or safeupgrade_on_failure
  ansible.builtin.import_tasks: controller_hook.yml
  vars:
    safeupgrade_outcome: "{{ __safeupgrade_step.stats.outcome }}"
    safeupgrade_cause: "{{ __safeupgrade_step.stats.cause }}"
    safeupgrade_summary: "{{ __safeupgrade_step.stats.summary }}"

- name: Fail if the roll has stopped
  ansible.builtin.fail:
    msg: "{{ __safeupgrade_step.failure }}"
  when: __safeupgrade_step.failure | default('') | length > 0
  any_errors_fatal: true
  run_once: true  # noqa: run-once[task]
