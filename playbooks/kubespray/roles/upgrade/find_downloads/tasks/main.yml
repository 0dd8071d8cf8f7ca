---
- name: List the downloads
  ansible.builtin.import_tasks: list.yml

- name: See whether the host still has all that kubespray_prepare has downloaded
  ansible.builtin.command:
    argv: "{{ ['ls', '-d', '--'] + __safeupgrade_listed.files }}"
  register: __safeupgrade_downloads  # noqa: var-naming[no-role-prefix]
  when: __safeupgrade_listed.files | length > 0
  changed_when: false
  failed_when: false
