---
- name: Sum up the roll, and fail if it has stopped
  safeupgrade.k8s.roll_step:
    step: end
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if safeupgrade_delegate != 'localhost' else false }}"
  run_once: true  # noqa: run-once[task]
