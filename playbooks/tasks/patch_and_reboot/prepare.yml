---
- name: Find out whether the node needs anything
  become: true
  vars:
    patch_and_reboot_wanted: "{{ patch_and_reboot_packages | default(['*']) }}"
  block:
    - name: Find the package manager
      ansible.builtin.setup:
        gather_subset: ["!all", "!min", pkg_mgr]

    # In check mode, the apt module does not do this. A plan only reads, so it goes by the lists that the host has.
    - name: Read apt's repositories
      ansible.builtin.apt:
        update_cache: true
        lock_timeout: 300
      when: ansible_facts.pkg_mgr == 'apt' and __safeupgrade_roll.applies

    - name: Read dnf's repositories
      ansible.builtin.dnf:
        update_cache: true
      when: ansible_facts.pkg_mgr is match('dnf') and __safeupgrade_roll.applies

    - name: See what would be installed
      ansible.builtin.import_tasks: packages.yml
      check_mode: true

    # A node that cannot tell counts as needing one.
    - name: Ask whether a reboot is pending  # noqa: risky-shell-pipe
      ansible.builtin.shell: |
        case {{ ansible_facts.pkg_mgr | quote }} in
          apt)
            # On Debian, a new kernel makes that file only if a helper package is installed.
            running=$(uname -r)
            newest=$(ls -v /boot/vmlinuz-*-"${running##*-}" 2>/dev/null | tail -n 1)
            test ! -e /run/reboot-required && test "${newest:-/boot/vmlinuz-$running}" = "/boot/vmlinuz-$running" ;;
          dnf*) dnf needs-restarting -r ;;
          zypper) zypper needs-rebooting ;;
          *) false ;;
        esac
      register: __patch_and_reboot_pending
      changed_when: false
      failed_when: false
      check_mode: false

    - name: Leave the node alone if it needs nothing
      ansible.builtin.set_fact:
        __safeupgrade_needs_nothing: >-
          {{ __patch_and_reboot_apt is not changed and __patch_and_reboot_other is not changed
          and __patch_and_reboot_pending.rc == 0 }}
