---
- name: Plan the upgrade
  hosts: >-
    {{ safeupgrade_hosts | default('kube_control_plane:kube_node' if groups.get('kube_control_plane')
    else 'all' if groups.get('all') else 'localhost') }}
  gather_facts: false
  any_errors_fatal: true
  roles:
    - safeupgrade.k8s.safeupgrade
  tasks:
    - name: Form kubespray's k8s_cluster group, whose variables do not exist until then
      ansible.builtin.group_by:
        key: k8s_cluster
      changed_when: false
      when: group_names | intersect(['kube_control_plane', 'kube_node']) | length > 0

    - name: Collect each host's settings
      ansible.builtin.set_fact:
        __safeupgrade_settings: "{{ __safeupgrade_own_forecast }}"
        __safeupgrade_roll: "{{ safeupgrade_roll | default(safeupgrade_tasks | default('') | basename) }}"

    - name: Forecast the waves
      safeupgrade.k8s.upgrade_plan:
        max_parallel: "{{ safeupgrade_max_parallel | default('20%') }}"
        report: "{{ safeupgrade_report | default(omit) }}"
        snapshot: "{{ safeupgrade_snapshot | default(omit) }}"
        roll: "{{ __safeupgrade_roll }}"
        apply_command: >-
          {{ __safeupgrade_apply_command | default('give the same inventory and variables to
          safeupgrade.k8s.rolling_upgrade, with -e safeupgrade_tasks=FILE -e safeupgrade_apply=true') }}
      module_defaults:
        group/safeupgrade.k8s.k8s: "{{ __safeupgrade_connection }}"
        safeupgrade.k8s.upgrade_plan: "{{ __safeupgrade_plan_options }}"
      register: safeupgrade_plan
      diff: false
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"
      run_once: true  # noqa: run-once[task]

    - name: Keep the planned hosts for the roll
      when: __safeupgrade_rolls | default(false) | bool
      block:
        - name: Group them
          ansible.builtin.group_by:
            key: safeupgrade_planned
          changed_when: false

        # Apart from the plan, which is large, and is read whole wherever it is used.
        - name: Note the waves, and which host each node is
          ansible.builtin.set_fact:
            __safeupgrade_hosts_of_nodes: "{{ __safeupgrade_host_by_node }}"
            __safeupgrade_waves: "{{ safeupgrade_plan.waves }}"
            __safeupgrade_control_plane: "{{ safeupgrade_plan.control_plane_nodes }}"
            __safeupgrade_verdict: "{{ {'safe': safeupgrade_plan.safe, 'findings': safeupgrade_plan.findings} }}"
          run_once: true  # noqa: run-once[task]

    - name: Show the plan
      safeupgrade.k8s.report:
        text: "{{ safeupgrade_plan.text }}"
      run_once: true  # noqa: run-once[task]

    # Where a roll follows, its preflight stops it, with the cluster's health in the same list.
    - name: Fail on the plan's blockers
      ansible.builtin.fail:
        msg: "{{ safeupgrade_plan.msg }}"
      when: >-
        not __safeupgrade_rolls | default(false) | bool
        and 'blocker' in safeupgrade_plan.findings | map(attribute='severity')
      run_once: true  # noqa: run-once[task]
