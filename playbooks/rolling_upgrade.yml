---
- name: Plan the upgrade
  ansible.builtin.import_playbook: plan.yml
  vars:
    __safeupgrade_rolls: "{{ safeupgrade_apply | default(false) }}"
    __safeupgrade_apply_command: run this again with -e safeupgrade_apply=true

- name: Prepare the roll
  hosts: "{{ 'safeupgrade_planned' if 'safeupgrade_planned' in groups else '!all' }}"
  gather_facts: false
  any_errors_fatal: true
  vars:
    own_file: "{{ safeupgrade_tasks | default('') | expanduser | realpath }}"
    shipped_file: "{{ playbook_dir }}/tasks/{{ safeupgrade_tasks | default('') | splitext | first }}.yml"
    task_file: "{{ own_file if own_file is file else shipped_file }}"
  tasks:
    - name: Check what the roll needs
      ansible.builtin.assert:
        that:
          - task_file is file
          - __safeupgrade_waves | flatten is subset(__safeupgrade_hosts_of_nodes | list)
          - safeupgrade_snapshot is undefined
        fail_msg: >-
          To apply, safeupgrade_tasks must name a task file, or kubeadm_upgrade or patch_and_reboot
          (it is '{{ safeupgrade_tasks | default('') }}'), the inventory must hold the nodes,
          and safeupgrade_snapshot must not be set.
        quiet: true
      run_once: true  # noqa: run-once[task]

    - name: Require a version for the kubeadm upgrade
      ansible.builtin.assert:
        that: safeupgrade_kube_version | length > 0
        fail_msg: kubeadm_upgrade needs kube_version, the version that you want.
        quiet: true
      when: task_file == playbook_dir ~ '/tasks/kubeadm_upgrade.yml'
      run_once: true  # noqa: run-once[task]

    - name: Read the task file, so that a broken one is found before any drain
      ansible.builtin.set_fact:
        __safeupgrade_task_file: "{{ task_file }}"
        __safeupgrade_task_count: "{{ lookup('ansible.builtin.file', task_file) | from_yaml | length }}"
      run_once: true  # noqa: run-once[task]

    - name: Run the preflight checks
      ansible.builtin.import_role:
        name: safeupgrade.k8s.preflight
      vars:
        preflight_plan: "{{ __safeupgrade_verdict }}"

    - name: Line the hosts up in the order of the waves
      ansible.builtin.add_host:
        name: "{{ __safeupgrade_hosts_of_nodes[item] }}"
        groups: safeupgrade_due
      loop: "{{ __safeupgrade_waves | flatten }}"
      changed_when: false
      check_mode: false

- name: Upgrade one wave
  hosts: "{{ 'safeupgrade_due' if 'safeupgrade_due' in groups else '!all' }}"
  serial: >-
    {{ hostvars[groups['safeupgrade_due'][0]]['__safeupgrade_waves'] | map('length') | list
    if 'safeupgrade_due' in groups else 1 }}
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Take the wave through its upgrade
      block:
        - name: Take the wave out of service
          ansible.builtin.import_role:
            name: safeupgrade.k8s.pre_upgrade
          vars:
            pre_upgrade_avoid_nodes: >-
              {{ (__safeupgrade_waves | flatten)[ansible_play_hosts_all.index(ansible_play_batch[-1]) + 1 :] }}
            pre_upgrade_skip_blocked: >-
              {{ safeupgrade_skip_blocked | bool and safeupgrade_node not in __safeupgrade_control_plane }}

        - name: Do the work on the node
          ansible.builtin.include_tasks: "{{ __safeupgrade_task_file }}"

        - name: Verify the wave and return it
          ansible.builtin.import_role:
            name: safeupgrade.k8s.post_upgrade

        - name: Mark the node as finished, for a rerun to skip
          safeupgrade.k8s.upgrade_state:
            state: finished
            node: "{{ safeupgrade_node }}"
            roll: "{{ __safeupgrade_roll }}"
          module_defaults:
            group/safeupgrade.k8s.k8s: "{{ __safeupgrade_connection }}"
          register: __safeupgrade_marked
          delegate_to: "{{ safeupgrade_delegate }}"
          become: "{{ omit if __safeupgrade_is_remote | bool else false }}"
      rescue:
        - name: Sum up the roll so far
          safeupgrade.k8s.report:
            text: "{{ lookup('ansible.builtin.template', 'summary.j2') }}"
          run_once: true  # noqa: run-once[task]

        - name: Stop the roll
          ansible.builtin.fail:
            msg: The roll stopped here. Mend the cause shown above and run it again, and it resumes.

- name: End the roll
  hosts: "{{ 'safeupgrade_planned' if 'safeupgrade_planned' in groups else '!all' }}"
  gather_facts: false
  run_once: true  # noqa: run-once[play]
  roles:
    - safeupgrade.k8s.safeupgrade
  tasks:
    - name: Remove the finished marks, unless a skipped node is still to come
      safeupgrade.k8s.upgrade_state:
        state: cleared
        node: "{{ __safeupgrade_hosts_of_nodes | list }}"
      module_defaults:
        group/safeupgrade.k8s.k8s: "{{ __safeupgrade_connection }}"
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"
      when: >-
        groups.get('safeupgrade_due', []) | map('extract', hostvars)
        | selectattr('__safeupgrade_marked', 'undefined') | list | length == 0

    - name: Sum up the roll
      safeupgrade.k8s.report:
        text: "{{ lookup('ansible.builtin.template', 'summary.j2') }}"
