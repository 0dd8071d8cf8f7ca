---
- name: List what the host downloads
  safeupgrade.k8s.playbook_step:
    step: list_downloads
  register: __safeupgrade_listed  # noqa: var-naming[no-role-prefix]
