---
- name: Stand in for kubespray's post-upgrade role
  ansible.builtin.import_role:
    name: safeupgrade.k8s.post_upgrade
