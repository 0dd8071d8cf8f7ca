---
# Run it from kubespray's checkout, name that with -e kubespray_dir=..., or install kubespray as a collection.
- name: Check that the overlay is in force
  ansible.builtin.import_playbook: internal/check_overlay.yml

- name: Run kubespray's removal
  ansible.builtin.import_playbook: "{{ lookup('safeupgrade.k8s.kubespray', 'directory') }}/playbooks/remove_node.yml"
