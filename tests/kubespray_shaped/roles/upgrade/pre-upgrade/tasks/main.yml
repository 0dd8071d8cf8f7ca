---
- name: Stand for the stock role, which must never run
  ansible.builtin.fail:
    msg: The stock pre-upgrade role ran.
