---
- name: Prepare the host, so that one host's failure does not hide another's
  block:
    - name: Run safeupgrade_prepare
      ansible.builtin.include_tasks: "{{ __safeupgrade_hook }}"
      loop: "{{ lookup('safeupgrade.k8s.roll_state', 'prepare') }}"
      loop_control:
        loop_var: __safeupgrade_hook

    - name: Note what the tasks have set
      safeupgrade.k8s.roll_step:
        step: note_hooks_done
  rescue:
    - name: Note that a task failed
      safeupgrade.k8s.roll_step:
        step: note_failure
        hook: prepare
        task: "{{ ansible_failed_task.name | default('') }}"
