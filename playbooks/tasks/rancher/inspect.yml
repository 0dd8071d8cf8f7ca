---
# For k3s and RKE2, which are laid out alike.
- name: Require a whole release name
  ansible.builtin.assert:
    that: "('+' ~ __rancher_name) in __rancher_version"
    fail_msg: The version must name its build, as v1.34.3+k3s1 and v1.34.3+rke2r1 do.
    quiet: true

- name: Find the node's architecture and package manager
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", platform, pkg_mgr, python]

- name: Find the service that runs the node
  ansible.builtin.shell: |
    for service in {{ __rancher_services | join(' ') }}; do
      if systemctl is-active --quiet "$service"; then echo "$service"; exit; fi
    done
    # An upgrade that failed may have left it stopped.
    for service in {{ __rancher_services | join(' ') }}; do
      if systemctl is-enabled --quiet "$service"; then echo "$service"; exit; fi
    done
    echo "None of {{ __rancher_services | join(', ') }} is running or enabled." >&2
    exit 1
  register: __rancher_service
  changed_when: false
  check_mode: false

- name: Find the program
  ansible.builtin.shell: |
    PATH=$PATH:/usr/local/bin:/opt/bin:/opt/rke2/bin
    command -v {{ __rancher_name }}
  register: __rancher_program
  changed_when: false
  check_mode: false

- name: Make a directory for the downloads
  ansible.builtin.file:
    path: "{{ __rancher_staging }}"
    state: directory
    mode: "0755"
