---
- name: Have the new programs judge the settings that they will get
  safeupgrade.k8s.playbook_step:
    step: try_kubesprays_settings
  when: not ansible_check_mode  # which has downloaded nothing
