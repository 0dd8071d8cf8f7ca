---
# Does beforehand what disturbs nothing. Run it as you would kubespray_upgrade.
- name: Check the inventory
  ansible.builtin.import_playbook: internal/kubespray_inventory.yml

- name: Plan the upgrade
  ansible.builtin.import_playbook: plan.yml

- name: Check the hosts, download, and try the new programs
  ansible.builtin.import_playbook: "{{ lookup('safeupgrade.k8s.kubespray', 'prepare_playbook') }}"

- name: End the preparation
  hosts: kube_control_plane:kube_node
  gather_facts: false
  tasks:
    - name: Say which hosts are prepared
      safeupgrade.k8s.playbook_step:
        step: tell_prepared
      run_once: true  # noqa: run-once[task]
      tags: [always]
