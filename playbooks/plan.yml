---
- name: Plan the upgrade
  hosts: >-
    {{ '!all' if lookup('safeupgrade.k8s.roll_state', 'version_count') | int < __safeupgrade_versions_left | default(0)
    else safeupgrade_hosts | default(lookup('safeupgrade.k8s.cluster_hosts', 'nodes')) }}
  gather_facts: false
  max_fail_percentage: 0
  roles:
    - safeupgrade.k8s.safeupgrade
  tasks:
    - name: Form kubespray's k8s_cluster group, whose variables do not exist until then
      ansible.builtin.group_by:
        key: k8s_cluster
      changed_when: false
      when: group_names | intersect(['kube_control_plane', 'kube_node']) | length > 0

    - name: Survey the cluster
      ansible.builtin.import_role:
        name: safeupgrade.k8s.safeupgrade
        tasks_from: survey
      vars:
        __safeupgrade_snapshot: "{{ safeupgrade_snapshot | default('') }}"

    - name: Forecast the waves, and check the cluster's health
      safeupgrade.k8s.roll_step:
        step: plan
        is_roll: "{{ __safeupgrade_is_roll | default(false) }}"
      register: safeupgrade_plan
      diff: false
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
      run_once: true  # noqa: run-once[task]

    # A task of its own, since a callback prints the whole result of one that fails.
    - name: Fail if the plan has blockers
      ansible.builtin.fail:
        msg: "{{ safeupgrade_plan.msg.splitlines()[0] }}"
      when: safeupgrade_plan.has_blockers | default(false)
      run_once: true  # noqa: run-once[task]
