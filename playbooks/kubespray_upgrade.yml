---
# Run it from kubespray's checkout, name that with -e kubespray_dir=..., or install kubespray as a collection.
- name: Check that the overlay is in force
  ansible.builtin.import_playbook: internal/check_overlay.yml

- name: Form kubespray's groups
  ansible.builtin.import_playbook: "{{ lookup('safeupgrade.k8s.kubespray', 'directory') }}/playbooks/boilerplate.yml"

- name: Run the preflight checks
  hosts: kube_control_plane:kube_node:calico_rr
  gather_facts: false
  any_errors_fatal: true
  environment: "{{ proxy_disable_env | default({}) }}"
  tags: [preflight, pre-upgrade]
  roles:
    - role: "{{ lookup('safeupgrade.k8s.kubespray', 'defaults_role') }}"
    - role: safeupgrade.k8s.preflight
      vars:
        preflight_serial: "{{ serial | default('20%') }}"

- name: Run kubespray's upgrade
  ansible.builtin.import_playbook: "{{ lookup('safeupgrade.k8s.kubespray', 'directory') }}/playbooks/upgrade_cluster.yml"
