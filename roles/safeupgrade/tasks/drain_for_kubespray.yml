---
# Kubespray uses one role both to remove a node and to replace its container runtime.
- name: Drain the nodes whose runtime is replaced
  ansible.builtin.import_tasks: command.yml
  vars:
    __safeupgrade_command: drain_for_runtime
  when: ansible_parent_role_names | join is search('container-engine')

- name: Drain the nodes to remove
  when: ansible_parent_role_names | join is not search('container-engine')
  block:
    - name: Take the nodes out of service
      ansible.builtin.import_tasks: take_out.yml
      vars:
        __safeupgrade_driver: remove-node.yml

    - name: List the nodes as kubespray's post-remove role expects them
      ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
        nodes:
          stdout_lines: "{{ lookup('safeupgrade.k8s.roll_state', 'node_names') }}"
