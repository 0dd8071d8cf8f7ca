---
- name: Start on a batch, and stop there
  hosts: w1
  gather_facts: false
  roles:
    - safeupgrade.k8s.pre_upgrade
