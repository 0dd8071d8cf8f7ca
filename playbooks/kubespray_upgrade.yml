---
# Run it from the kubespray checkout, or name that with -e kubespray_dir=... or KUBESPRAY_DIR.
- name: Check that the overlay is in force
  hosts: "{{ 'all' if groups.get('all') else 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  tags: always
  tasks:
    # Ansible only warns of an inventory that it cannot parse, and would report success for a run that did nothing.
    - name: Require kubespray's inventory
      ansible.builtin.assert:
        that: groups.get('kube_control_plane', []) | length > 0
        fail_msg: >-
          The inventory has no host in kube_control_plane. Give -i the file itself:
          kubespray's ansible.cfg skips the .ini files of a directory.
        quiet: true
      run_once: true  # noqa: run-once[task]

    - name: Fail if kubespray's own drain roles would run
      safeupgrade.k8s.overlay_check:
        kubespray_dir: "{{ kubespray_dir | default(lookup('ansible.builtin.env', 'KUBESPRAY_DIR') or '.') | realpath }}"
      run_once: true  # noqa: run-once[task]

- name: Form kubespray's groups
  ansible.builtin.import_playbook: >-
    {{ kubespray_dir | default(lookup('ansible.builtin.env', 'KUBESPRAY_DIR') or '.') | realpath
    }}/playbooks/boilerplate.yml

- name: Run the preflight checks
  hosts: kube_control_plane:kube_node
  gather_facts: false
  any_errors_fatal: true
  environment: "{{ proxy_disable_env | default({}) }}"
  tags: [preflight, pre-upgrade]
  roles:
    - kubespray_defaults
    - safeupgrade.k8s.preflight

- name: Run kubespray's upgrade
  ansible.builtin.import_playbook: >-
    {{ kubespray_dir | default(lookup('ansible.builtin.env', 'KUBESPRAY_DIR') or '.') | realpath
    }}/playbooks/upgrade_cluster.yml
