---
# One roll for each version of safeupgrade_kube_versions. Ansible cannot loop over playbooks, so there are five.
- name: Check the list of versions
  hosts: "{{ safeupgrade_hosts | default(lookup('safeupgrade.k8s.cluster_hosts', 'nodes')) }}"
  gather_facts: false
  any_errors_fatal: true
  vars:
    kube_version: unset
    safeupgrade_kube_version: unset
  tasks:
    - name: Check that each version can follow the one before
      safeupgrade.k8s.roll_step:
        step: check_versions
      run_once: true  # noqa: run-once[task]

- name: Upgrade to the fifth last version
  ansible.builtin.import_playbook: rolling_upgrade.yml
  vars:
    __safeupgrade_versions_left: 5
    kube_version: "{{ safeupgrade_kube_versions[-5] }}"
    safeupgrade_kube_version: "{{ kube_version }}"

- name: Upgrade to the fourth last version
  ansible.builtin.import_playbook: rolling_upgrade.yml
  vars:
    __safeupgrade_versions_left: 4
    kube_version: "{{ safeupgrade_kube_versions[-4] }}"
    safeupgrade_kube_version: "{{ kube_version }}"

- name: Upgrade to the third last version
  ansible.builtin.import_playbook: rolling_upgrade.yml
  vars:
    __safeupgrade_versions_left: 3
    kube_version: "{{ safeupgrade_kube_versions[-3] }}"
    safeupgrade_kube_version: "{{ kube_version }}"

- name: Upgrade to the second last version
  ansible.builtin.import_playbook: rolling_upgrade.yml
  vars:
    __safeupgrade_versions_left: 2
    kube_version: "{{ safeupgrade_kube_versions[-2] }}"
    safeupgrade_kube_version: "{{ kube_version }}"

- name: Upgrade to the last version
  ansible.builtin.import_playbook: rolling_upgrade.yml
  vars:
    __safeupgrade_versions_left: 1
    kube_version: "{{ safeupgrade_kube_versions[-1] }}"
    safeupgrade_kube_version: "{{ kube_version }}"
