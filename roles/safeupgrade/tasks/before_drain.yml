---
- name: Go to the summary if the roll has stopped
  ansible.builtin.meta: end_play
  when: __safeupgrade_step.has_stopped

- name: Run the hooks before the drain
  when: inventory_hostname in __safeupgrade_step.hooked_hosts
  block:
    - name: Run safeupgrade_before_drain
      ansible.builtin.include_tasks: "{{ __safeupgrade_hook }}"
      loop: "{{ lookup('safeupgrade.k8s.roll_state', 'before_drain') if __safeupgrade_step.hooked_hosts else [] }}"
      loop_control:
        loop_var: __safeupgrade_hook

    - name: Note what the hooks have set
      safeupgrade.k8s.roll_step:
        step: note_hooks_done
  rescue:
    - name: Note that a hook failed
      safeupgrade.k8s.roll_step:
        step: note_failure
        hook: before_drain
        task: "{{ ansible_failed_task.name | default('') }}"

- name: Confirm the upgrade, or pause before it
  ansible.builtin.pause:
    prompt: "{{ 'Ready to cordon and upgrade ' ~ ansible_play_batch | join(', ') ~ '?' if __safeupgrade_asks else omit }}"
    seconds: "{{ omit if __safeupgrade_asks else upgrade_node_pause_seconds }}"
  vars:
    __safeupgrade_asks: "{{ upgrade_node_confirm | default(false) | bool }}"
  when: __safeupgrade_asks or upgrade_node_pause_seconds | default(0) | int > 0

- name: Ask etcd, if the batch holds a member
  ansible.builtin.import_tasks: ask_etcd.yml
