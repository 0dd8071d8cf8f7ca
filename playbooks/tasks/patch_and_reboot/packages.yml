---
- name: Find the package manager
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", pkg_mgr]

# The apt module's own upgrade leaves held packages, such as the kubelet, alone.
- name: Upgrade the packages with apt  # noqa: package-latest
  ansible.builtin.apt:
    upgrade: "{{ 'dist' if patch_and_reboot_wanted == ['*'] else omit }}"
    name: "{{ omit if patch_and_reboot_wanted == ['*'] else patch_and_reboot_wanted }}"
    state: latest
    update_cache: true
    lock_timeout: 300
  register: __patch_and_reboot_apt
  when: patch_and_reboot_wanted | length > 0 and ansible_facts.pkg_mgr == 'apt'

- name: Upgrade the packages with any other manager  # noqa: package-latest
  ansible.builtin.package:
    name: "{{ patch_and_reboot_wanted }}"
    state: latest
  register: __patch_and_reboot_other
  when: patch_and_reboot_wanted | length > 0 and ansible_facts.pkg_mgr != 'apt'
