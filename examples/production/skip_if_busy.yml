---
# For safeupgrade_before_drain, which runs on each host.
- name: Look for the file that a long job leaves on its node
  ansible.builtin.stat:
    path: /run/do-not-disturb
  register: marker

- name: Leave such a node for a later run
  ansible.builtin.set_fact:
    safeupgrade_skip_node: "{{ marker.stat.exists }}"
