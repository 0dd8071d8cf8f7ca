---
- name: Common tasks for every playbook
  ansible.builtin.import_playbook: boilerplate.yml

- name: Remove the nodes
  hosts: "{{ node | default('nobody') }}"
  gather_facts: false
  roles:
    - role: kubespray_defaults
    - role: remove_node/pre_remove
  tasks:
    - name: Say whether there is a Node to delete
      ansible.builtin.debug:
        msg: "{{ inventory_hostname }} is a node: {{ inventory_hostname in nodes.stdout_lines }}"
