---
- name: Hold the packages, so that nothing else installs the new version
  ansible.builtin.command: apt-mark hold kubeadm kubelet kubectl
  register: __kubeadm_upgrade_hold
  changed_when: "'set on hold' in __kubeadm_upgrade_hold.stdout | replace('already set', '')"

# The key's expiry date is moved on from time to time, and apt refuses the repository once the old one has passed.
- name: Refresh the repository's signing key
  when:
    - kubeadm_upgrade_refresh_key | default(true) | bool
    - __kubeadm_upgrade_installed.key_url | length > 0
    - __kubeadm_upgrade_installed.keyring | length > 0
  block:
    - name: Download the key
      ansible.builtin.get_url:
        url: "{{ __kubeadm_upgrade_installed.key_url }}"
        dest: "{{ __kubeadm_upgrade_staging }}/key.asc"
        force: true
        mode: "0644"

    - name: Convert it for a binary keyring
      ansible.builtin.command:
        argv: [gpg, --batch, --yes, --output=key.gpg, --dearmor, key.asc]
        chdir: "{{ __kubeadm_upgrade_staging }}"
      changed_when: false
      when: not __kubeadm_upgrade_installed.keyring.endswith('.asc')

    - name: Install the key
      ansible.builtin.copy:
        src: "{{ __kubeadm_upgrade_staging }}/key.{{ 'asc' if __kubeadm_upgrade_installed.keyring.endswith('.asc') else 'gpg' }}"
        dest: "{{ __kubeadm_upgrade_installed.keyring }}"
        remote_src: true
        backup: true
        mode: "0644"
  rescue:
    - name: Go on with the old key, which a mirror may sign with
      ansible.builtin.debug:
        msg: The repository's key could not be refreshed. If the old one no longer serves, apt says so next.

- name: Read the repository
  ansible.builtin.apt:
    update_cache: true
    lock_timeout: 300

# The apt module cannot only download. The first command fills apt's cache, and the second copies the packages out.
- name: Download the packages  # noqa: command-instead-of-module
  ansible.builtin.command:
    argv: "{{ ['apt-get'] + item + __kubeadm_upgrade_packages }}"
    chdir: "{{ __kubeadm_upgrade_staging }}"
  vars:
    __kubeadm_upgrade_packages: >-
      {{ ['kubeadm', 'kubelet', 'kubectl'] | product([kubeadm_upgrade_version[1:] ~ '-*']) | map('join', '=') | list }}
  loop:
    - [install, --download-only, --yes, --allow-change-held-packages, --option=DPkg::Lock::Timeout=300]
    - [download]
  changed_when: true
