---
- name: Stand in for kubespray's pre-remove role
  ansible.builtin.import_role:
    name: safeupgrade.k8s.safeupgrade
    tasks_from: drain_for_kubespray
  when: groups['kube_control_plane'] | length > 0
