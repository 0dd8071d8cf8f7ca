---
- name: Ask etcd, if the last play concerned it
  ansible.builtin.import_tasks: ask_etcd.yml
  vars:
    __safeupgrade_members: "{{ __safeupgrade_roll.etcd_hosts if __safeupgrade_asks_etcd else [] }}"

- name: Check the cluster and the controls before the next play
  safeupgrade.k8s.roll_step:
    step: pass_on
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"
