---
- name: Verify the batch and return it
  ansible.builtin.import_role:
    name: safeupgrade.k8s.safeupgrade
    tasks_from: bring_back
