---
- name: Upgrade one wave
  hosts: "{{ lookup('safeupgrade.k8s.roll_state', 'due_hosts') }}"
  serial: "{{ lookup('safeupgrade.k8s.roll_state', 'serial') or 1 }}"
  gather_facts: false
  any_errors_fatal: false
  strategy: ansible.builtin.linear
  tasks:
    # This is the role pre_upgrade, less its question of who is in the batch.
    - name: Take the wave out of service
      ansible.builtin.import_role:
        name: safeupgrade.k8s.safeupgrade
        tasks_from: take_out
        rolespec_validate: false

    - name: Do the work on the node
      ansible.builtin.include_tasks: "{{ __safeupgrade_roll.task_file }}"
      when: __safeupgrade_roll.task_file | length > 0

    - name: Verify the wave and return it
      ansible.builtin.import_role:
        name: safeupgrade.k8s.post_upgrade
        rolespec_validate: false
