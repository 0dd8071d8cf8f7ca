---
- name: Verify the nodes
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Read them
      ansible.builtin.command:
        argv: ["{{ lookup('ansible.builtin.env', 'LAB_KUBECTL') }}", get, nodes, --output=json]
      register: listing
      changed_when: false

    - name: Compare their versions and cordons with what is expected
      ansible.builtin.assert:
        that:
          - nodes | selectattr('spec.unschedulable', 'defined') | map(attribute='metadata.name') | list == cordoned | default([])
          - nodes | rejectattr(version, '==', 'v1.34.3') | map(attribute='metadata.name') | list == old | default([])
      vars:
        nodes: "{{ (listing.stdout | from_json)['items'] }}"
        version: status.nodeInfo.kubeletVersion
