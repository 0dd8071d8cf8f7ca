---
- name: Collect each host's settings
  safeupgrade.k8s.roll_step:
    step: settings_for_take_out

- name: Forecast, cordon and drain the nodes to remove
  safeupgrade.k8s.roll_step:
    step: drain_for_kubespray
  register: __safeupgrade_removal
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]

- name: List the nodes as kubespray's post-remove role expects them
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    nodes:
      stdout_lines: "{{ __safeupgrade_removal.node_names }}"
