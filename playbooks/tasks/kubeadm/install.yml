---
# Installs the programs that prepare.yml downloaded, in the way that kubeadm itself was installed.
- name: Install the binaries
  ansible.builtin.copy:
    src: "{{ __kubeadm_upgrade_staging }}/{{ item.key }}"
    dest: "{{ item.value }}"
    remote_src: true
    mode: "0755"
  loop: "{{ __kubeadm_upgrade_installed.paths | dict2items }}"
  when: __kubeadm_upgrade_installed.method == 'binary'

- name: Install with apt
  ansible.builtin.apt:
    name: "{{ ['kubeadm', 'kubelet', 'kubectl'] | product([kubeadm_upgrade_version[1:] ~ '-*']) | map('join', '=') | list }}"
    allow_change_held_packages: true
    lock_timeout: 300
  when: __kubeadm_upgrade_installed.method == 'apt'

- name: Hold the packages at this version
  ansible.builtin.command: apt-mark hold kubeadm kubelet kubectl
  changed_when: true
  when: __kubeadm_upgrade_installed.method == 'apt'

- name: Install with dnf
  ansible.builtin.dnf:
    name: "{{ ['kubeadm', 'kubelet', 'kubectl'] | product([kubeadm_upgrade_version[1:]]) | map('join', '-') | list }}"
    disable_excludes: all
  when: __kubeadm_upgrade_installed.method == 'dnf'
