---
- name: Run safeupgrade_after_node
  ansible.builtin.import_tasks: host_hook.yml
  vars:
    __safeupgrade_hook: after_node
    safeupgrade_outcome: "{{ __safeupgrade_host.outcome }}"

- name: Go on only if all has passed
  safeupgrade.k8s.roll_step:
    step: confirm
  any_errors_fatal: true
  run_once: true  # noqa: run-once[task]
