---
- name: Upgrade the simulated node
  ansible.builtin.import_tasks: ../../../../lab/upgrade_node.yml
