---
- name: Collect each host's settings
  safeupgrade.k8s.roll_step:
    step: settings_for_take_out

- name: Check that every earlier node is done
  safeupgrade.k8s.roll_step:
    step: begin_batch
  register: __safeupgrade_step
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if safeupgrade_delegate != 'localhost' else false }}"
  run_once: true  # noqa: run-once[task]

- name: Go to the summary if the roll has stopped
  ansible.builtin.meta: end_play
  when: __safeupgrade_step.has_stopped | default(false)

- name: Confirm the upgrade, or pause before it
  ansible.builtin.pause:
    prompt: "{{ 'Ready to cordon and upgrade ' ~ ansible_play_batch | join(', ') ~ '?' if __pre_upgrade_asks else omit }}"
    seconds: "{{ omit if __pre_upgrade_asks else upgrade_node_pause_seconds }}"
  vars:
    __pre_upgrade_asks: "{{ upgrade_node_confirm | default(false) | bool }}"
  when: __pre_upgrade_asks or upgrade_node_pause_seconds | default(0) | int > 0

- name: Ask etcd, if the batch holds a member
  ansible.builtin.import_role:
    name: safeupgrade.k8s.safeupgrade
    tasks_from: ask_etcd

- name: Forecast, cordon and drain the batch
  safeupgrade.k8s.roll_step:
    step: take_out
  register: __pre_upgrade_drain
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if safeupgrade_delegate != 'localhost' else false }}"
  run_once: true  # noqa: run-once[task]

- name: Note how each node was left
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    pre_upgrade_result: "{{ __pre_upgrade_drain }}"
    needs_cordoning: "{{ __pre_upgrade_node in __pre_upgrade_drain.owned_cordons | default([]) }}"
    safeupgrade_node: "{{ __pre_upgrade_node }}"
    safeupgrade_control_plane_nodes: "{{ __pre_upgrade_drain.control_plane_nodes }}"
  vars:
    __pre_upgrade_node: >-
      {{ __pre_upgrade_drain.node_of[inventory_hostname]
      | mandatory('A condition skipped the first host of the batch, and with it the drain of them all.') }}

- name: Leave out a node that was not drained
  ansible.builtin.meta: end_host
  when: inventory_hostname not in __pre_upgrade_drain.working_hosts
