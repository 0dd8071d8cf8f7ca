---
- name: Run safeupgrade_prepare
  ansible.builtin.import_tasks: host_hook.yml
  vars:
    __safeupgrade_hook: prepare

- name: Run any safeupgrade_after_node that an earlier run owes, and go on only if all has passed
  ansible.builtin.import_tasks: after_node.yml
