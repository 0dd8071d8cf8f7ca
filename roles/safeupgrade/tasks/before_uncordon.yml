---
- name: Wait until the node is back
  safeupgrade.k8s.roll_step:
    step: verify
  register: __safeupgrade_node
  throttle: 1
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"

- name: Confirm the uncordon, or pause before it
  ansible.builtin.pause:
    prompt: "{{ 'Ready to uncordon ' ~ ansible_play_batch | join(', ') ~ '?' if __safeupgrade_asks else omit }}"
    seconds: "{{ omit if __safeupgrade_asks else upgrade_node_post_upgrade_pause_seconds }}"
  vars:
    __safeupgrade_asks: "{{ upgrade_node_post_upgrade_confirm | default(false) | bool }}"
  when: __safeupgrade_asks or upgrade_node_post_upgrade_pause_seconds | default(0) | int > 0

- name: Run kubespray's post_upgrade_hooks
  ansible.builtin.import_tasks: host_hook.yml
  vars:
    __safeupgrade_hook: post_upgrade_hooks

- name: Wait until the node's etcd member has rejoined
  safeupgrade.k8s.roll_step:
    step: ask_etcd
  become: true
  when: __safeupgrade_node.asks_etcd
