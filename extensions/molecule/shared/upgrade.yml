---
- name: Run the wrapper around a kubespray-shaped checkout
  ansible.builtin.import_playbook: safeupgrade.k8s.kubespray_upgrade
