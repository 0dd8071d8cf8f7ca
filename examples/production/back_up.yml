---
# For safeupgrade_before_roll, which runs on the controller. If it fails, no node is touched.
- name: Save the cluster's workloads as manifests
  ansible.builtin.shell: |
    umask 077
    kubectl get deployments,statefulsets,daemonsets,services --all-namespaces --output=yaml > "$TARGET"
  environment:
    TARGET: "{{ '.' | realpath }}/workloads-{{ now(fmt='%Y%m%dT%H%M%S') }}.yaml"
  changed_when: true
  timeout: 600
