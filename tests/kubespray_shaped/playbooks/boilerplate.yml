---
# This directory has the shape of a kubespray checkout, with the lab's work in place of its system-changing roles.
- name: Form the k8s_cluster group
  hosts: kube_control_plane:kube_node
  gather_facts: false
  tags: always
  tasks:
    - name: Join it
      ansible.builtin.group_by:
        key: k8s_cluster
      changed_when: false
