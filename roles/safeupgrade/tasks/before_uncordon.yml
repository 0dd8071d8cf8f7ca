---
- name: Wait until the node is back
  safeupgrade.k8s.roll_step:
    step: verify
  register: __safeupgrade_node
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
  throttle: 1

- name: Confirm the uncordon, or pause before it
  ansible.builtin.pause:
    prompt: "{{ 'Ready to uncordon ' ~ ansible_play_batch | join(', ') ~ '?' if __safeupgrade_asks else omit }}"
    seconds: "{{ omit if __safeupgrade_asks else upgrade_node_post_upgrade_pause_seconds }}"
  vars:
    __safeupgrade_asks: "{{ upgrade_node_post_upgrade_confirm | default(false) | bool }}"
  when: __safeupgrade_asks or upgrade_node_post_upgrade_pause_seconds | default(0) | int > 0

- name: Run the hooks, so that one host's failure does not cut the others off
  any_errors_fatal: false
  block:
    - name: Run the hooks before the uncordon
      ansible.builtin.include_tasks: "{{ item }}"
      loop: "{{ post_upgrade_hooks | default([]) }}"
      when: __safeupgrade_node.is_healthy
  rescue:
    - name: Note that a hook failed
      safeupgrade.k8s.roll_step:
        step: note_failure
        task: "{{ ansible_failed_task.name | default('') }}"

- name: Wait until the node's etcd member has rejoined
  safeupgrade.k8s.roll_step:
    step: ask_etcd
  become: true
  when: __safeupgrade_node.asks_etcd
