---
# Installs kubeadm_upgrade_programs in the way that kubeadm itself was installed.
- name: Install the binaries
  ansible.builtin.get_url:
    url: "{{ base }}/{{ item }}"
    checksum: "sha256:{{ base }}/{{ item }}.sha256"
    dest: "{{ __kubeadm_upgrade_installed.stdout_lines[1] }}/{{ item }}"
    mode: "0755"
  vars:
    machine: "{{ __kubeadm_upgrade_installed.stdout_lines[2] }}"
    arch: "{{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(machine, machine) }}"
    base: >-
      {{ kubeadm_upgrade_release_url | default('https://dl.k8s.io/release') }}/{{ kubeadm_upgrade_version
      }}/bin/linux/{{ arch }}
  loop: "{{ kubeadm_upgrade_programs }}"
  when: __kubeadm_upgrade_installed.stdout_lines[0] == 'binary'

- name: Install the packages
  when: __kubeadm_upgrade_installed.stdout_lines[0] != 'binary'
  vars:
    uses_apt: "{{ __kubeadm_upgrade_installed.stdout_lines[0] == 'apt' }}"
    release: "{{ kubeadm_upgrade_version[1:] }}"
  block:
    # Kubernetes has one package repository for each minor version.
    - name: Point the repository at the new minor version
      ansible.builtin.replace:
        path: >-
          {{ kubeadm_upgrade_repository_file
          | default('/etc/apt/sources.list.d/kubernetes.list' if uses_apt | bool else '/etc/yum.repos.d/kubernetes.repo') }}
        regexp: /v1\.[0-9]+/
        replace: "/v{{ release.split('.')[:2] | join('.') }}/"

    - name: Install with apt
      ansible.builtin.apt:
        name: "{{ kubeadm_upgrade_programs | map('regex_replace', '$', '=' ~ release ~ '-*') | list }}"
        update_cache: true
        allow_change_held_packages: true
        lock_timeout: 300
      when: uses_apt | bool

    - name: Hold the packages at this version
      ansible.builtin.dpkg_selections:
        name: "{{ item }}"
        selection: hold
      loop: "{{ kubeadm_upgrade_programs }}"
      when: uses_apt | bool

    - name: Install with dnf
      ansible.builtin.dnf:
        name: "{{ kubeadm_upgrade_programs | map('regex_replace', '$', '-' ~ release) | list }}"
        disable_excludes: all
        update_cache: true
      when: not uses_apt | bool
