---
# The steps keep the roll's state, and decide from that. plugins/plugin_utils/_roll/machine.py has the rules.
- name: Plan the upgrade
  ansible.builtin.import_playbook: plan.yml
  vars:
    __safeupgrade_is_roll: true

- name: Check the hosts
  hosts: "{{ lookup('safeupgrade.k8s.roll_state', 'due_hosts') }}"
  gather_facts: false
  tasks:
    - name: Check the hosts
      ansible.builtin.import_role:
        name: safeupgrade.k8s.safeupgrade
        tasks_from: admit_hosts

- name: Run the hooks before the roll
  hosts: "{{ lookup('safeupgrade.k8s.roll_state', 'host_before_roll') }}"
  gather_facts: false
  tasks:
    - name: Run them, and stop the roll if one fails
      block:
        - name: Run safeupgrade_before_roll
          ansible.builtin.include_tasks:
            file: "{{ __safeupgrade_hook }}"
            apply:
              delegate_to: localhost
              become: false
          loop: "{{ lookup('safeupgrade.k8s.roll_state', 'before_roll') }}"
          loop_control:
            loop_var: __safeupgrade_hook
      rescue:
        - name: Note that a hook failed
          safeupgrade.k8s.roll_step:
            step: stop_before_roll
            task: "{{ ansible_failed_task.name | default('') }}"

- name: Prepare the hosts
  hosts: "{{ lookup('safeupgrade.k8s.roll_state', 'hosts_to_prepare') }}"
  gather_facts: false
  any_errors_fatal: false
  tasks:
    - name: Prepare the hosts
      ansible.builtin.import_role:
        name: safeupgrade.k8s.safeupgrade
        tasks_from: prepare

- name: Upgrade one wave
  hosts: "{{ lookup('safeupgrade.k8s.roll_state', 'due_hosts') }}"
  serial: "{{ lookup('safeupgrade.k8s.roll_state', 'serial') }}"
  gather_facts: false
  any_errors_fatal: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Take the wave out of service
      ansible.builtin.import_role:
        name: safeupgrade.k8s.safeupgrade
        tasks_from: begin_batch

    - name: Do the work, so that one host's failure does not cut the others off
      when: inventory_hostname in pre_upgrade_result.working_hosts
      vars:
        needs_cordoning: "{{ safeupgrade_node in pre_upgrade_result.owned_cordons }}"
      block:
        - name: Do the work on the node
          ansible.builtin.include_tasks: "{{ lookup('safeupgrade.k8s.roll_state', 'work') }}"
      rescue:
        - name: Note that the work failed
          safeupgrade.k8s.roll_step:
            step: note_failure
            task: "{{ ansible_failed_task.name | default('') }}"

    - name: Verify the wave and return it
      ansible.builtin.import_role:
        name: safeupgrade.k8s.safeupgrade
        tasks_from: bring_back
      when: inventory_hostname in pre_upgrade_result.working_hosts

    - name: Go on to the next wave, unless there are hooks
      ansible.builtin.meta: end_batch
      when: lookup('safeupgrade.k8s.roll_state', 'after_node') | length == 0

    - name: Run the hooks after the node's return
      when: inventory_hostname in pre_upgrade_result.working_hosts and __safeupgrade_return.is_done
      block:
        - name: Run safeupgrade_after_node
          ansible.builtin.include_tasks: "{{ __safeupgrade_hook }}"
          loop: "{{ lookup('safeupgrade.k8s.roll_state', 'after_node') }}"
          loop_control:
            loop_var: __safeupgrade_hook
          vars:
            safeupgrade_outcome: done
      rescue:
        - name: Note that a hook failed
          safeupgrade.k8s.roll_step:
            step: note_failure
            hook: after_node
            task: "{{ ansible_failed_task.name | default('') }}"

- name: End the roll
  hosts: "{{ lookup('safeupgrade.k8s.roll_state', 'all_hosts') }}"
  gather_facts: false
  max_fail_percentage: 0
  tasks:
    - name: Sum up the roll
      ansible.builtin.import_role:
        name: safeupgrade.k8s.safeupgrade
        tasks_from: end
