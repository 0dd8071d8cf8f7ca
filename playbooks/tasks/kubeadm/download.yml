---
- name: Make a directory for the new programs
  ansible.builtin.file:
    path: "{{ __kubeadm_upgrade_staging }}"
    state: directory
    mode: "0755"

- name: Download the binaries
  ansible.builtin.get_url:
    url: "{{ __kubeadm_upgrade_base }}/{{ item }}"
    checksum: "sha256:{{ __kubeadm_upgrade_base }}/{{ item }}.sha256"
    dest: "{{ __kubeadm_upgrade_staging }}/{{ item }}"
    mode: "0755"
  vars:
    __kubeadm_upgrade_base: >-
      {{ kubeadm_upgrade_release_url | default('https://dl.k8s.io/release') }}/{{ kubeadm_upgrade_version
      }}/bin/linux/{{ __kubeadm_upgrade_installed.architecture }}
  loop: [kubeadm, kubelet, kubectl]
  when: __kubeadm_upgrade_installed.method == 'binary'

# Kubernetes has one package repository for each minor version. So has CRI-O, which is left as it is.
- name: Point the repository at the new minor version
  ansible.builtin.replace:
    path: "{{ __kubeadm_upgrade_installed.repository_file }}"
    regexp: ^(?!.*cri-o)(.*)/v1\.[0-9]+/
    replace: \1/{{ kubeadm_upgrade_version.split('.')[:2] | join('.') }}/
  when: __kubeadm_upgrade_installed.method != 'binary' and __kubeadm_upgrade_installed.repository_file | length > 0

- name: Download the packages with apt
  ansible.builtin.include_tasks: download_with_apt.yml
  when: __kubeadm_upgrade_installed.method == 'apt'

# Once into dnf's cache, from which they are installed with their signatures checked, and once to be tried out.
- name: Download the packages with dnf
  ansible.builtin.dnf:
    name: "{{ ['kubeadm', 'kubelet', 'kubectl'] | product([kubeadm_upgrade_version[1:]]) | map('join', '-') | list }}"
    disable_excludes: all
    update_cache: true
    download_only: true
    download_dir: "{{ __kubeadm_upgrade_staging if item == 'to try' else omit }}"
  loop: [to try, to install]
  when: __kubeadm_upgrade_installed.method == 'dnf'

- name: Unpack the new programs, and check their version
  safeupgrade.k8s.kubeadm_node:
    part: unpack
    version: "{{ kubeadm_upgrade_version }}"
    directory: "{{ __kubeadm_upgrade_staging }}"
