---
- name: Collect each host's settings
  safeupgrade.k8s.roll_step:
    step: settings_for_take_out

- name: Take the batch out of service
  ansible.builtin.import_role:
    name: safeupgrade.k8s.safeupgrade
    tasks_from: begin_batch

- name: Note how each node was left
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    needs_cordoning: "{{ __pre_upgrade_node in pre_upgrade_result.owned_cordons | default([]) }}"
    safeupgrade_node: "{{ __pre_upgrade_node }}"
    safeupgrade_control_plane_nodes: "{{ pre_upgrade_result.control_plane_nodes }}"
  vars:
    __pre_upgrade_node: >-
      {{ pre_upgrade_result.node_of[inventory_hostname]
      | mandatory('A condition skipped the first host of the batch, and with it the drain of them all.') }}

- name: Leave out a node that was not drained
  ansible.builtin.meta: end_host
  when: inventory_hostname not in pre_upgrade_result.working_hosts
