---
# Upgrades one kubeadm node to safeupgrade_kube_version. docs/variables.md lists the variables.
- name: Upgrade the node with kubeadm
  become: true
  vars:
    kubeadm_upgrade_version: >-
      v{{ safeupgrade_wanted_version | default(safeupgrade_kube_version, true) | regex_replace('^v', '') }}
    __kubeadm_upgrade_staging: "{{ safeupgrade_download_dir }}/{{ kubeadm_upgrade_version }}"
  block:
    - name: Prepare the node now, if this file is included by another
      ansible.builtin.include_tasks: kubeadm/prepare.yml
      when: __kubeadm_upgrade_prepared | default('') != kubeadm_upgrade_version

    - name: Keep a worker's kubelet, its configuration and its flags, for roll_back
      safeupgrade.k8s.previous_files:
        state: saved
        directory: "{{ safeupgrade_node_backup_dir }}"
        program: "{{ __kubeadm_upgrade_installed.paths.kubelet }}"
        files: [/var/lib/kubelet/config.yaml, /var/lib/kubelet/instance-config.yaml, /var/lib/kubelet/kubeadm-flags.env]
        service: kubelet
        version: "{{ kubeadm_upgrade_version }}"
      when: safeupgrade_node not in safeupgrade_control_plane_nodes

    - name: Note that the node's files are about to be those of the new version
      ansible.builtin.copy:
        content: ""
        dest: "{{ __kubeadm_upgrade_staging }}/started"
        mode: "0644"
      when: not ansible_check_mode

    - name: Stop the API server gracefully
      ansible.builtin.import_tasks: stop_api_server.yml

    - name: Read the cluster's configuration, once the API server is back
      ansible.builtin.import_tasks: kubeadm/read_configuration.yml

    - name: Choose between kubeadm upgrade apply and kubeadm upgrade node
      safeupgrade.k8s.playbook_step:
        step: choose_kubeadm_command
      register: __kubeadm_upgrade_command

    - name: Run kubeadm upgrade
      ansible.builtin.command:
        argv: >-
          {{ [__kubeadm_upgrade_staging ~ '/kubeadm', 'upgrade']
          + __kubeadm_upgrade_arguments[__kubeadm_upgrade_command.command] + __kubeadm_upgrade_patches }}
      vars:
        __kubeadm_upgrade_arguments:
          apply: "{{ ['apply', kubeadm_upgrade_version, '--yes'] + kubeadm_upgrade_apply_args | default([]) }}"
          node: "{{ ['node'] + kubeadm_upgrade_node_args | default([]) }}"
        __kubeadm_upgrade_patches: >-
          {{ ['--patches', kubeadm_upgrade_patches] if kubeadm_upgrade_patches | default('') else [] }}
      changed_when: true
      timeout: 1800

    - name: Install the new programs
      ansible.builtin.include_tasks: kubeadm/install.yml
      when: not ansible_check_mode

    - name: Restart the kubelet
      ansible.builtin.systemd_service:
        name: kubelet
        state: restarted
        daemon_reload: true

    - name: Remove the downloads
      ansible.builtin.file:
        path: "{{ __kubeadm_upgrade_staging }}"
        state: absent

    - name: Note that they are gone
      ansible.builtin.set_fact:
        __kubeadm_upgrade_prepared: ""
