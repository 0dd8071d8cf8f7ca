---
# A node that has the release's image archives has probably no registry, and the new version needs its own to start.
- name: Look for the release's image archives
  ansible.builtin.find:
    paths: "{{ __rancher_data_dir }}/agent/images"
    patterns: ['(k3s-airgap-images-\w+|rke2-images[-\w]*\.linux-\w+)\.tar(\.gz|\.zst)?$']
    use_regex: true
  register: __rancher_images
  when: rancher_upgrade_images | default(true) | bool

- name: Find out whether the node runs RKE2's ingress-nginx
  ansible.builtin.find:
    paths: "{{ __rancher_pod_logs | default('/var/log/pods') }}"
    patterns: kube-system_rke2-ingress-nginx-*
    file_type: directory
  register: __rancher_ingress_nginx
  when: __rancher_images.matched | default(0) > 0

- name: Choose the new image archives
  safeupgrade.k8s.playbook_step:
    step: choose_image_archives
  register: __rancher_archives

- name: Download the new image archives
  ansible.builtin.get_url:
    url: "{{ __rancher_release }}/{{ item }}"
    checksum: "sha256:{{ __rancher_release }}/sha256sum-{{ __rancher_architecture }}.txt"
    dest: "{{ __rancher_staging }}/{{ item }}"
    mode: "0644"
  loop: "{{ __rancher_archives.names }}"
  when: not ansible_check_mode
