---
- name: Run the playbook's step on the cluster
  safeupgrade.k8s.playbook_step:
    step: "{{ __safeupgrade_command }}"
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]
