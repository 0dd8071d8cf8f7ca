---
- name: Prepare the node for the upgrade of k3s
  become: true
  vars:
    __rancher_name: k3s
    __rancher_version: "v{{ safeupgrade_wanted_version | regex_replace('^v', '') }}"
    __rancher_staging: "{{ safeupgrade_download_dir }}/{{ __rancher_version }}"
  block:
    - name: Find out how it was installed
      ansible.builtin.include_tasks: ../rancher/inspect.yml
      vars:
        __rancher_services: [k3s, k3s-agent]

    - name: Download the new binary
      ansible.builtin.get_url:
        url: "{{ __k3s_upgrade_release }}/{{ __k3s_upgrade_files[ansible_facts.machine][0] }}"
        checksum: "sha256:{{ __k3s_upgrade_release }}/sha256sum-{{ __k3s_upgrade_files[ansible_facts.machine][1] }}.txt"
        dest: "{{ __rancher_staging }}/k3s"
        mode: "0755"
      vars:
        __k3s_upgrade_release: >-
          {{ k3s_upgrade_release_url | default('https://github.com/k3s-io/k3s/releases/download')
          }}/{{ __rancher_version | urlencode }}
        __k3s_upgrade_files:
          x86_64: [k3s, amd64]
          aarch64: [k3s-arm64, arm64]
          armv7l: [k3s-armhf, arm]
      when: not ansible_check_mode

    - name: Back the server up
      ansible.builtin.include_tasks: ../rancher/back_up.yml
      vars:
        __rancher_server: "{{ k3s_upgrade_data_dir | default('/var/lib/rancher/k3s') }}/server"
      when: __rancher_service.stdout == 'k3s' and not ansible_check_mode
