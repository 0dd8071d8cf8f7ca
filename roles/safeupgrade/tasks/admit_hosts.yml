---
- name: Check that the host answers
  safeupgrade.k8s.roll_step:
    step: check_host
  become: "{{ true if lookup('safeupgrade.k8s.roll_state', 'needs_become') else omit }}"
  register: __safeupgrade_host

- name: Set the variables for the task files
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    safeupgrade_node: "{{ __safeupgrade_host.node }}"
    safeupgrade_node_role: "{{ __safeupgrade_host.role }}"
    safeupgrade_wave: "{{ __safeupgrade_host.wave }}"
    safeupgrade_wave_count: "{{ __safeupgrade_host.wave_count }}"
    safeupgrade_wave_nodes: "{{ __safeupgrade_host.wave_nodes }}"
    safeupgrade_control_plane_nodes: "{{ __safeupgrade_host.control_plane_nodes }}"
    safeupgrade_wanted_version: "{{ __safeupgrade_host.version }}"
    # An earlier roll of this run may have set these.
    safeupgrade_skip_node: false
    __safeupgrade_needs_nothing: false
    post_upgrade_reboot_expected: "{{ false if __safeupgrade_host.has_stale_reboot_fact else omit }}"

- name: Check that the work is possible on every host
  safeupgrade.k8s.roll_step:
    step: admit_hosts
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]
