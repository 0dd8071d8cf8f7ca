---
# All that can fail is done before anything is stopped. A run that is cut short after that is finished by the next.
- name: Form kubespray's groups
  ansible.builtin.import_playbook: internal/kubespray_groups.yml

- name: Take etcd back to a snapshot
  hosts: "{{ lookup('safeupgrade.k8s.cluster_hosts', 'control_plane') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  become: true
  tags: always
  tasks:
    - name: Find the host's member of etcd, and its backups
      safeupgrade.k8s.etcd_backup:
        part: inspect
        directory: "{{ safeupgrade_node_backup_dir | default('/var/backups/safeupgrade') }}"
      register: __safeupgrade_etcd_host
      ignore_unreachable: true
      any_errors_fatal: false  # The next task says what to do about a host that does not answer.

    - name: Choose the snapshot
      safeupgrade.k8s.playbook_step:
        step: plan_restore
      register: __safeupgrade_restore
      run_once: true  # noqa: run-once[task]

    - name: Restore it
      ansible.builtin.include_tasks: tasks/restore_etcd.yml
      when: inventory_hostname in __safeupgrade_restore.hosts
