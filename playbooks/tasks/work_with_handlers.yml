---
- name: Do the work on the node
  ansible.builtin.include_tasks: "{{ lookup('safeupgrade.k8s.roll_state', 'task_file') }}"

- name: Run the work's handlers before the node is verified
  ansible.builtin.meta: flush_handlers
