---
- name: Set the variables for hooks and task files
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    needs_cordoning: "{{ __safeupgrade_host.is_cordoned_by_us }}"
    safeupgrade_node: "{{ __safeupgrade_host.node }}"
    safeupgrade_node_role: "{{ __safeupgrade_host.role }}"
    safeupgrade_wave: "{{ __safeupgrade_host.wave }}"
    safeupgrade_wave_nodes: "{{ __safeupgrade_host.wave_nodes }}"
    safeupgrade_wave_count: "{{ __safeupgrade_roll.wave_count }}"
    safeupgrade_control_plane_nodes: "{{ __safeupgrade_roll.control_plane_nodes }}"
    safeupgrade_wanted_version: "{{ __safeupgrade_roll.version }}"
    safeupgrade_kubectl_argv: "{{ __safeupgrade_roll.kubectl_argv }}"
    # An earlier roll of this run may have set these.
    safeupgrade_skip_node: false
    __safeupgrade_needs_nothing: false
    post_upgrade_reboot_expected: "{{ false if __safeupgrade_host.has_stale_reboot_fact else omit }}"
