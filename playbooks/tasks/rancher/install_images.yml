---
- name: Install the new image archives
  ansible.builtin.copy:
    src: "{{ __rancher_staging }}/{{ item }}"
    dest: "{{ __rancher_archives.replaced[0] | dirname }}/{{ item }}"
    remote_src: true
    mode: "0644"
  loop: "{{ __rancher_archives.names }}"

- name: Remove the image archives that the new release no longer has
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ __rancher_archives.obsolete }}"
