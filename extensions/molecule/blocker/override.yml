---
- name: Accept the loss on one host
  hosts: w2
  gather_facts: false
  tasks:
    - name: Set its rule
      ansible.builtin.set_fact:
        safeupgrade_allow:
          - {finding: emptydir_data, namespace: default, name: cache}
          - {finding: pod_unschedulable, namespace: default, name: cache}

- name: Run the upgrade again
  ansible.builtin.import_playbook: ../shared/upgrade.yml
