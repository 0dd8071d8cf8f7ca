---
# docs/awx.md has the two commands that build this.
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.18,<2.19
  ansible_runner:
    package_pip: ansible-runner
  system:
    - openssh-clients
  galaxy:
    collections:
      - {name: collection/safeupgrade-k8s-0.4.0.tar.gz, type: file}
additional_build_files:
  - {src: "../safeupgrade-k8s-*.tar.gz", dest: collection}
