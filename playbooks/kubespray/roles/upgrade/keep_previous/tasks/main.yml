---
- name: Keep the worker's kubelet and runtime, for roll_back
  safeupgrade.k8s.previous_files:
    state: saved
    directory: "{{ safeupgrade_node_backup_dir }}"
    program: "{{ bin_dir }}/kubelet"
    files: "{{ __safeupgrade_kubelet_files + __safeupgrade_runtimes[container_manager].files }}"
    service: kubelet
    runtime_services: "{{ __safeupgrade_runtimes[container_manager].services }}"
    version: "v{{ kube_version.lstrip('v') }}"
    roll: "{{ lookup('safeupgrade.k8s.roll_state', 'roll').first_started }}"
    resumed: "{{ lookup('safeupgrade.k8s.roll_state', 'host').has_had_work }}"
  become: true
