---
# Patches one node's operating system and reboots it. docs/variables.md lists the variables.
- name: Patch the node and reboot it
  become: true
  vars:
    patch_and_reboot_wanted: "{{ patch_and_reboot_packages | default(['*']) }}"
  block:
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
      when: patch_and_reboot_wanted | length > 0 and ansible_facts.pkg_mgr == 'apt'

    - name: Upgrade the packages with any other manager  # noqa: package-latest
      ansible.builtin.package:
        name: "{{ patch_and_reboot_wanted }}"
        state: latest
      when: patch_and_reboot_wanted | length > 0 and ansible_facts.pkg_mgr != 'apt'

    - name: Reboot
      ansible.builtin.reboot:
        reboot_command: "{{ patch_and_reboot_command | default(omit) }}"
        reboot_timeout: "{{ patch_and_reboot_timeout | default(900) }}"

    - name: Have post_upgrade require a new boot ID
      ansible.builtin.set_fact:
        post_upgrade_reboot_expected: true
