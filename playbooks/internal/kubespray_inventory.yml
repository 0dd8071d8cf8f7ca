---
# Ansible only warns of an inventory that it cannot parse, and would report success for a run that did nothing.
- name: Check the inventory
  hosts: "{{ 'all' if groups.get('all') else 'localhost' }}"
  gather_facts: false
  tags: always
  tasks:
    - name: Require kubespray's inventory
      ansible.builtin.assert:
        that: lookup('safeupgrade.k8s.cluster_hosts', 'kubespray_hosts') == 'all'
        fail_msg: >-
          The inventory has no host in kube_control_plane. If Ansible could not read it, its warnings say why.
          If -i names a directory, name the file itself: kubespray's ansible.cfg skips .ini files.
        quiet: true
      run_once: true  # noqa: run-once[task]

# From these names, kubespray forms no k8s_cluster, and so would lack variables that the plan has.
- name: Form kubespray's groups from their old names
  ansible.builtin.import_playbook: kubespray_groups.yml
  when: "'kube-master' in groups or 'kube-node' in groups"
  tags: always
