---
- name: Find what interrupted runs left
  hosts: >-
    {{ 'kube_control_plane[0]' if groups.get('kube_control_plane')
    else lookup('safeupgrade.k8s.cluster_hosts', 'server') or 'localhost' }}
  gather_facts: false
  roles:
    - safeupgrade.k8s.safeupgrade
  tasks:
    - name: Form kubespray's k8s_cluster group, whose variables do not exist until then
      ansible.builtin.group_by:
        key: k8s_cluster
      changed_when: false
      when: "'kube_control_plane' in group_names"

    - name: List the leftovers, and undo them on request
      safeupgrade.k8s.roll_step:
        step: recover
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
