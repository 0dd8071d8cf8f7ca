---
- name: Remove the nodes in safeupgrade_hosts from the cluster
  ansible.builtin.import_playbook: rolling_upgrade.yml
  vars:
    __safeupgrade_playbook: remove_node
