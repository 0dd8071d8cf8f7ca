---
- name: Wait for the last member, and check the cluster and the controls
  ansible.builtin.import_role:
    name: safeupgrade.k8s.safeupgrade
    tasks_from: pass_on
    rolespec_validate: false
  vars:
    __safeupgrade_asks_etcd: true

- name: Leave the other members as they are, if the roll has paused
  ansible.builtin.meta: end_play
  when: not lookup('safeupgrade.k8s.roll_state', 'is_going')

- name: Check that etcd keeps its quorum without this member
  safeupgrade.k8s.playbook_step:
    step: admit_etcd_member
