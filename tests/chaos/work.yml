---
# The test does the work on the simulated node, and says whether it failed. No module runs, which keeps a seed cheap.
- name: Work on the node
  ansible.builtin.set_fact:
    chaos_answer: "{{ lookup('ansible.builtin.url', chaos_url ~ '/work/' ~ inventory_hostname, use_proxy=false, timeout=900) }}"

- name: Fail with a secret in the output
  ansible.builtin.fail:
    msg: "The token {{ lookup('ansible.builtin.env', 'CHAOS_SECRET') }} was refused."
  when: chaos_answer == 'fail'
