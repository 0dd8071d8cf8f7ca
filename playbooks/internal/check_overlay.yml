---
- name: Check that the overlay is in force
  hosts: "{{ 'all' if groups.get('all') else 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  tags: always
  tasks:
    # Ansible only warns of an inventory that it cannot parse, and would report success for a run that did nothing.
    - name: Require kubespray's inventory
      ansible.builtin.assert:
        that: (groups.get('kube_control_plane') or groups.get('kube-master', [])) | length > 0
        fail_msg: >-
          The inventory has no host in kube_control_plane. Give -i the file itself:
          kubespray's ansible.cfg skips the .ini files of a directory.
        quiet: true
      run_once: true  # noqa: run-once[task]

    - name: Fail if kubespray's own drain roles would run
      safeupgrade.k8s.overlay_check:
        kubespray_dir: "{{ lookup('safeupgrade.k8s.kubespray', 'directory') }}"
      run_once: true  # noqa: run-once[task]
