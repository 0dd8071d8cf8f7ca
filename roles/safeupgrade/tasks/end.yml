---
- name: Sum up the roll
  safeupgrade.k8s.roll_step:
    step: end
    state_directory: "{{ __safeupgrade_state_directory | default(omit) }}"
    all_lost: "{{ __safeupgrade_state_directory is defined }}"
  register: __safeupgrade_end
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]

- name: Give the summary to AWX
  ansible.builtin.set_stats:
    data:
      safeupgrade: "{{ __safeupgrade_end.stats }}"
    aggregate: false
  run_once: true  # noqa: run-once[task]

- name: Run safeupgrade_after_roll, or safeupgrade_on_failure
  ansible.builtin.include_tasks:
    file: "{{ __safeupgrade_hook }}"
    apply:
      delegate_to: localhost
      become: false
  loop: "{{ __safeupgrade_end.hooks }}"
  loop_control:
    loop_var: __safeupgrade_hook
  vars:
    safeupgrade_outcome: "{{ __safeupgrade_end.stats.outcome }}"
    safeupgrade_cause: "{{ __safeupgrade_end.stats.cause }}"
    safeupgrade_summary: "{{ __safeupgrade_end.stats.summary }}"
  run_once: true  # noqa: run-once[task]

- name: Fail if the roll has stopped
  ansible.builtin.fail:
    msg: "{{ __safeupgrade_end.failure }}"
  when: __safeupgrade_end.failure | length > 0
  run_once: true  # noqa: run-once[task]
