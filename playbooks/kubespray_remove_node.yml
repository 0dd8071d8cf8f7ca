---
# Run it from kubespray's checkout, name that with -e kubespray_dir=..., or install kubespray as a collection.
- name: Check the inventory
  ansible.builtin.import_playbook: internal/kubespray_inventory.yml

- name: Run the plays that are derived from kubespray's remove_node.yml
  ansible.builtin.import_playbook: "{{ lookup('safeupgrade.k8s.kubespray', 'remove_playbook') }}"
