---
# Upgrades one kubeadm node to safeupgrade_kube_version. docs/variables.md lists the variables.
- name: Upgrade the node with kubeadm
  become: true
  vars:
    kubeadm_upgrade_version: "v{{ safeupgrade_kube_version | regex_replace('^v', '') }}"
    kubeadm_upgrade_admin_conf: "{{ kube_config_dir | default('/etc/kubernetes') }}/admin.conf"
  block:
    - name: Find out how kubeadm was installed
      ansible.builtin.shell: |
        path=$(command -v kubeadm) || { echo "kubeadm is not on the PATH" >&2; exit 1; }
        if dpkg -S "$path" >/dev/null 2>&1; then echo apt
        elif rpm -qf "$path" >/dev/null 2>&1; then echo dnf
        else echo binary; fi
        dirname "$path"
        uname -m
      register: __kubeadm_upgrade_installed
      changed_when: false
      check_mode: false

    - name: Install the new kubeadm
      ansible.builtin.include_tasks: kubeadm/install.yml
      vars:
        kubeadm_upgrade_programs: [kubeadm]

    # The first control-plane node upgrades the cluster's configuration, and the others follow it.
    - name: Read the version that the cluster is configured for
      ansible.builtin.command:
        argv: [kubectl, "--kubeconfig={{ kubeadm_upgrade_admin_conf }}", --request-timeout=30s, --namespace=kube-system,
               get, configmap/kubeadm-config, "--output=jsonpath={.data.ClusterConfiguration}"]
      register: __kubeadm_upgrade_config
      changed_when: false
      check_mode: false
      when: safeupgrade_node in safeupgrade_control_plane_nodes

    - name: Run kubeadm upgrade
      ansible.builtin.command:
        argv: "{{ __kubeadm_upgrade_apply if __kubeadm_upgrade_leads | bool else __kubeadm_upgrade_node }}"
      vars:
        __kubeadm_upgrade_configured: >-
          {{ (__kubeadm_upgrade_config.stdout | default('{}') | from_yaml).kubernetesVersion | default('') }}
        # A lone control-plane node always applies, which also finishes an apply that was interrupted.
        __kubeadm_upgrade_leads: >-
          {{ __kubeadm_upgrade_configured != '' and (__kubeadm_upgrade_configured != kubeadm_upgrade_version
          or safeupgrade_control_plane_nodes | length == 1) }}
        __kubeadm_upgrade_apply: >-
          {{ ['kubeadm', 'upgrade', 'apply', kubeadm_upgrade_version, '--yes'] + kubeadm_upgrade_apply_args | default([]) }}
        __kubeadm_upgrade_node: "{{ ['kubeadm', 'upgrade', 'node'] + kubeadm_upgrade_node_args | default([]) }}"
      changed_when: true
      timeout: 1800

    - name: Install the new kubelet and kubectl
      ansible.builtin.include_tasks: kubeadm/install.yml
      vars:
        kubeadm_upgrade_programs: [kubelet, kubectl]

    - name: Restart the kubelet
      ansible.builtin.systemd_service:
        name: kubelet
        state: restarted
        daemon_reload: true
