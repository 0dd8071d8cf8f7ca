---
- name: List the downloads
  ansible.builtin.import_tasks: list.yml

- name: Note that the host has them all, for kubespray_upgrade
  ansible.builtin.copy:
    dest: "{{ __safeupgrade_listed.files[0] }}"
    content: ""
    mode: "0644"
  when: __safeupgrade_listed.files | length > 0 and not ansible_check_mode
