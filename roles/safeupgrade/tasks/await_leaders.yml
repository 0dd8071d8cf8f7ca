---
- name: Wait for the controller manager and the scheduler
  safeupgrade.k8s.roll_step:
    step: await_leaders
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"
