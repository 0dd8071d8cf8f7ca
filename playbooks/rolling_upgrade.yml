---
# The steps keep the roll's state, and decide from that. plugins/plugin_utils/_roll/machine.py has the rules.
- name: Plan the upgrade
  ansible.builtin.import_playbook: plan.yml
  vars:
    __safeupgrade_is_roll: true

- name: Prepare the roll
  hosts: "{{ lookup('safeupgrade.k8s.roll_state', 'due_hosts') }}"
  gather_facts: false
  tasks:
    - name: Check that the host answers
      safeupgrade.k8s.roll_step:
        step: check_host
      become: "{{ true if lookup('safeupgrade.k8s.roll_state', 'needs_become') else omit }}"
      register: __safeupgrade_host

    - name: Forget the reboot of an earlier roll in this run
      ansible.builtin.set_fact:
        post_upgrade_reboot_expected: false
      when: __safeupgrade_host.has_stale_reboot_fact

- name: Upgrade one wave
  hosts: "{{ lookup('safeupgrade.k8s.roll_state', 'due_hosts') }}"
  serial: "{{ lookup('safeupgrade.k8s.roll_state', 'serial') }}"
  gather_facts: false
  any_errors_fatal: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Take the wave out of service
      ansible.builtin.import_role:
        name: safeupgrade.k8s.pre_upgrade

    - name: Do the work, so that one host's failure does not cut the others off
      block:
        - name: Do the work on the node
          ansible.builtin.include_tasks: "{{ lookup('safeupgrade.k8s.roll_state', 'task_file') }}"

        - name: Run the work's handlers before the node is verified
          ansible.builtin.meta: flush_handlers
      rescue:
        - name: Note that the work failed
          safeupgrade.k8s.roll_step:
            step: note_failure
            task: "{{ ansible_failed_task.name | default('') }}"

    - name: Verify the wave and return it
      ansible.builtin.import_role:
        name: safeupgrade.k8s.post_upgrade

- name: End the roll
  hosts: "{{ lookup('safeupgrade.k8s.roll_state', 'all_hosts') }}"
  gather_facts: false
  max_fail_percentage: 0
  tasks:
    - name: Sum up the roll
      ansible.builtin.import_role:
        name: safeupgrade.k8s.safeupgrade
        tasks_from: end
