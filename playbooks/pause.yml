---
- name: Ask the rolls that are running to pause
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

    - name: Leave the request on the cluster
      safeupgrade.k8s.roll_step:
        step: pause
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
