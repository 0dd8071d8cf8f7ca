---
- name: Keep an agent's program and its image archives, for roll_back
  safeupgrade.k8s.previous_files:
    state: saved
    directory: "{{ safeupgrade_node_backup_dir }}"
    program: "{{ __rancher_program.stdout }}"
    files: "{{ __rancher_archives.replaced }}"
    service: "{{ __rancher_service.stdout }}"
    version: "{{ __rancher_version }}"
  when: __rancher_service.stdout.endswith('-agent')
