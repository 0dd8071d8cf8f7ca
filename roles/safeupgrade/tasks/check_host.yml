---
- name: Check that the host answers
  safeupgrade.k8s.roll_step:
    step: check_host
  become: "{{ true if __safeupgrade_roll.needs_become else omit }}"
