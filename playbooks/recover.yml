---
- name: Find what interrupted runs left
  hosts: "{{ 'kube_control_plane[0]' if groups.get('kube_control_plane') else 'localhost' }}"
  gather_facts: false
  roles:
    - safeupgrade.k8s.safeupgrade
  vars:
    undoes: "{{ safeupgrade_apply | default(false) }}"
  tasks:
    - name: Form kubespray's k8s_cluster group, whose variables do not exist until then
      ansible.builtin.group_by:
        key: k8s_cluster
      changed_when: false
      when: "'kube_control_plane' in group_names"

    - name: List the leftovers, and undo them on request
      safeupgrade.k8s.upgrade_state:
        state: "{{ 'recovered' if undoes | bool else 'listed' }}"
      module_defaults:
        group/safeupgrade.k8s.k8s: "{{ __safeupgrade_connection }}"
      register: found
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"

    - name: Show them
      safeupgrade.k8s.report:
        text: |-
          {{ found.text }}
          {{ 'To undo them, run this again with -e safeupgrade_apply=true' if found.leftovers and not undoes | bool else '' }}
