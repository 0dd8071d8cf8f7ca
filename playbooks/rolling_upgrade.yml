---
# A play of your own can use the same four roles. plugins/plugin_utils/_roll/engine.py shows their order.
- name: Form kubespray's groups
  ansible.builtin.import_playbook: internal/kubespray_groups.yml

- name: Plan the roll
  hosts: "{{ __safeupgrade_hosts | default(lookup('safeupgrade.k8s.cluster_hosts', 'nodes')) }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Plan the roll, and begin it
      ansible.builtin.import_role:
        name: safeupgrade.k8s.preflight
        rolespec_validate: false
      vars:
        __safeupgrade_driver: "{{ __safeupgrade_playbook | default('rolling_upgrade') }}"

- name: Upgrade the waves of the plan
  ansible.builtin.import_playbook: internal/waves.yml

- name: Upgrade the nodes that were put off
  ansible.builtin.import_playbook: internal/waves.yml

- name: End the roll
  hosts: "{{ lookup('safeupgrade.k8s.roll_state', 'first_host') }}"
  gather_facts: false
  tasks:
    - name: End the roll
      ansible.builtin.import_role:
        name: safeupgrade.k8s.finish
        rolespec_validate: false
