---
- name: Check that the host answers
  ansible.builtin.import_tasks: check_host.yml

- name: Find out whether the node needs the work
  ansible.builtin.import_tasks: host_hook.yml
  vars:
    __safeupgrade_hook: prepare
