---
- name: Stand in for kubespray's pre-upgrade role
  ansible.builtin.import_role:
    name: safeupgrade.k8s.pre_upgrade
