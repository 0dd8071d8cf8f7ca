---
# Installs kubeadm_upgrade_programs in the way that kubeadm itself was installed.
- name: Install the binaries
  ansible.builtin.get_url:
    url: "{{ __kubeadm_upgrade_base }}/{{ item }}"
    checksum: "sha256:{{ __kubeadm_upgrade_base }}/{{ item }}.sha256"
    dest: "{{ __kubeadm_upgrade_installed.stdout_lines[1] }}/{{ item }}"
    mode: "0755"
  vars:
    __kubeadm_upgrade_machine: "{{ __kubeadm_upgrade_installed.stdout_lines[2] }}"
    __kubeadm_upgrade_arch: >-
      {{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(__kubeadm_upgrade_machine, __kubeadm_upgrade_machine) }}
    __kubeadm_upgrade_base: >-
      {{ kubeadm_upgrade_release_url | default('https://dl.k8s.io/release') }}/{{ kubeadm_upgrade_version
      }}/bin/linux/{{ __kubeadm_upgrade_arch }}
  loop: "{{ kubeadm_upgrade_programs }}"
  when: __kubeadm_upgrade_installed.stdout_lines[0] == 'binary'

- name: Install the packages
  when: __kubeadm_upgrade_installed.stdout_lines[0] != 'binary'
  vars:
    __kubeadm_upgrade_uses_apt: "{{ __kubeadm_upgrade_installed.stdout_lines[0] == 'apt' }}"
    __kubeadm_upgrade_release: "{{ kubeadm_upgrade_version[1:] }}"
  block:
    # Kubernetes has one package repository for each minor version.
    - name: Point the repository at the new minor version
      ansible.builtin.replace:
        path: >-
          {{ kubeadm_upgrade_repository_file
          | default('/etc/apt/sources.list.d/kubernetes.list' if __kubeadm_upgrade_uses_apt | bool
          else '/etc/yum.repos.d/kubernetes.repo') }}
        regexp: /v1\.[0-9]+/
        replace: "/v{{ __kubeadm_upgrade_release.split('.')[:2] | join('.') }}/"

    - name: Install with apt
      ansible.builtin.apt:
        name: "{{ kubeadm_upgrade_programs | map('regex_replace', '$', '=' ~ __kubeadm_upgrade_release ~ '-*') | list }}"
        update_cache: true
        allow_change_held_packages: true
        lock_timeout: 300
      when: __kubeadm_upgrade_uses_apt | bool

    - name: Hold the packages at this version
      ansible.builtin.dpkg_selections:
        name: "{{ item }}"
        selection: hold
      loop: "{{ kubeadm_upgrade_programs }}"
      when: __kubeadm_upgrade_uses_apt | bool

    - name: Install with dnf
      ansible.builtin.dnf:
        name: "{{ kubeadm_upgrade_programs | map('regex_replace', '$', '-' ~ __kubeadm_upgrade_release) | list }}"
        disable_excludes: all
        update_cache: true
      when: not __kubeadm_upgrade_uses_apt | bool
