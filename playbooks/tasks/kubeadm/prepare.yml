---
# All that can be done to a kubeadm node while it is still in service.
- name: Prepare the node for kubeadm's upgrade
  become: true
  vars:
    kubeadm_upgrade_version: >-
      v{{ safeupgrade_wanted_version | default(safeupgrade_kube_version, true) | regex_replace('^v', '') }}
    __kubeadm_upgrade_staging: "{{ safeupgrade_download_dir }}/{{ kubeadm_upgrade_version }}"
  block:
    - name: Find out how kubeadm was installed
      safeupgrade.k8s.kubeadm_node:
        part: installation
        version: "{{ kubeadm_upgrade_version }}"
        directory: "{{ __kubeadm_upgrade_staging }}"
        repository_file: "{{ kubeadm_upgrade_repository_file | default(omit) }}"
      register: __kubeadm_upgrade_installed

    - name: Download the new version
      ansible.builtin.include_tasks: download.yml
      when: not ansible_check_mode

    - name: Read the cluster's configuration
      ansible.builtin.import_tasks: read_configuration.yml

    - name: Pull the new images
      safeupgrade.k8s.kubeadm_node:
        part: pull_images
        version: "{{ kubeadm_upgrade_version }}"
        directory: "{{ __kubeadm_upgrade_staging }}"
      when: kubeadm_upgrade_pull_images | default(true) | bool

    - name: Look for edits that would be lost, and for what would break the node
      safeupgrade.k8s.playbook_step:
        step: check_kubeadm_node

    - name: Save a snapshot of etcd, and /etc/kubernetes
      safeupgrade.k8s.playbook_step:
        step: back_up_etcd
      when: safeupgrade_node in safeupgrade_control_plane_nodes

    - name: Note that the node is prepared
      ansible.builtin.set_fact:
        __kubeadm_upgrade_prepared: "{{ kubeadm_upgrade_version }}"
