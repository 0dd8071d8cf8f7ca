---
- name: Upgrade the control plane
  hosts: kube_control_plane
  serial: 1
  gather_facts: false
  any_errors_fatal: true
  roles:
    - role: kubespray_defaults
    - role: upgrade/pre-upgrade
      tags: pre-upgrade
    - role: lab_work
      tags: node
    - role: upgrade/post-upgrade
      tags: post-upgrade

- name: Upgrade the workers
  hosts: kube_node:!kube_control_plane
  serial: "{{ serial | default('20%') }}"
  gather_facts: false
  any_errors_fatal: true
  roles:
    - role: kubespray_defaults
    - role: upgrade/pre-upgrade
      tags: pre-upgrade
    - role: lab_work
      tags: node
    - role: upgrade/post-upgrade
      tags: post-upgrade
