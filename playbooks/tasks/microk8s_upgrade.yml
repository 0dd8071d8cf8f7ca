---
# snapd downloads the snap, verifies it against the store's signature, and restarts its services.
- name: Upgrade MicroK8s
  become: true
  environment:
    PATH: /snap/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
  block:
    - name: Refresh the snap
      ansible.builtin.command:
        argv: [snap, refresh, microk8s, "--channel={{ microk8s_channel }}"]
      changed_when: true
      timeout: 1800

    - name: Wait until the node has rejoined the datastore
      ansible.builtin.command: microk8s status --wait-ready --timeout 600
      register: __microk8s_upgrade_status
      changed_when: false
      failed_when: "'microk8s is running' not in __microk8s_upgrade_status.stdout"
      timeout: 900
      when: safeupgrade_node in safeupgrade_control_plane_nodes and not ansible_check_mode
