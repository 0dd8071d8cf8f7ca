---
# Puts back what kubespray_upgrade, kubeadm_upgrade, k3s_upgrade or rke2_upgrade replaced on a worker.
- name: Take the node back
  become: true
  block:
    - name: Put the old files back
      safeupgrade.k8s.previous_files:
        state: restored
        directory: "{{ safeupgrade_node_backup_dir }}"
      register: __safeupgrade_previous

    - name: Note the version that the node must report
      ansible.builtin.set_fact:
        __safeupgrade_restored_version: "{{ __safeupgrade_previous.version }}"

    - name: Restart the services
      ansible.builtin.systemd_service:
        name: "{{ item }}"
        state: restarted
        daemon_reload: true
      loop: "{{ __safeupgrade_previous.services }}"
      timeout: 900
