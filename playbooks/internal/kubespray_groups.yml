---
- name: Form kubespray's groups, whose variables do not exist until then
  hosts: "{{ lookup('safeupgrade.k8s.cluster_hosts', 'kubespray_hosts') }}"
  gather_facts: false
  tasks:
    # With group_by, Ansible would start a process for each host.
    - name: Join them
      ansible.builtin.add_host:
        name: "{{ item.host }}"
        groups: "{{ item.groups }}"
      loop: "{{ lookup('safeupgrade.k8s.cluster_hosts', 'kubespray_groups') }}"
      changed_when: false
