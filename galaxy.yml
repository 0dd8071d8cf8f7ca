---
namespace: safeupgrade
name: k8s
version: 0.4.0
readme: README.md
authors:
  - The safeupgrade.k8s maintainers
description: Take Kubernetes nodes through upgrades without an outage
license:
  - GPL-3.0-or-later
tags: [kubernetes, kubespray, kubeadm, upgrade, drain, infrastructure]
# Galaxy requires the key; the project has no public home yet.
repository: https://example.org/safeupgrade/k8s
build_ignore:
  - .*
  - "*.tar.gz"
  - "*/__pycache__"
  - Makefile
  - build
  - dist
  - execution-environment
  - extensions
  - requirements
  - tests
