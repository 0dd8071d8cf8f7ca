---
- name: Read the version that the cluster is configured for
  ansible.builtin.command:
    argv: [kubectl, "--kubeconfig={{ kubeadm_upgrade_admin_conf }}", --request-timeout=30s, --namespace=kube-system,
           get, configmap/kubeadm-config, "--output=jsonpath={.data.ClusterConfiguration}"]
  vars:
    kubeadm_upgrade_admin_conf: "{{ kube_config_dir | default('/etc/kubernetes') }}/admin.conf"
  register: __kubeadm_upgrade_config
  changed_when: false
  check_mode: false
  until: __kubeadm_upgrade_config is succeeded  # admin.conf may name this node's own server
  retries: 30
  delay: 3
  when: safeupgrade_node in safeupgrade_control_plane_nodes
