#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: kubeadm_node
short_description: Prepare a kubeadm node for its upgrade
version_added: 0.2.0
author:
  - The safeupgrade.k8s maintainers
description:
  - This is part of the collection's playbooks and task files. It may change in any release, so do not use it.
extends_documentation_fragment:
  - safeupgrade.k8s.common.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: partial
    details: Images are pulled each time.
options:
  part:
    description: What to do.
    type: str
    choices: [installation, configuration, try_programs, unpack, pull_images]
    required: true
  version:
    description: The wanted version.
    type: str
    required: true
  directory:
    description: Where the new programs are.
    type: str
    required: true
  repository_file:
    description: The package repository's file, if it is not to be looked for.
    type: str
  patches:
    description: The directory of kubeadm's patches.
    type: str
  etcd:
    description: Whether etcd is included.
    type: bool
    default: true
  settings:
    description: By program, the flags, the configuration and the image to try, as JSON.
    type: str
  kubelets:
    description: Where the new kubelet may be.
    type: list
    elements: str
  ctr:
    description: The client of containerd, which runs the images.
    type: str
    default: ctr
  preflights:
    description: Lists of arguments to run the new C(kubeadm upgrade) with, for its checks.
    type: list
    elements: raw
"""

EXAMPLES = r"""
- name: Find out how kubeadm was installed
  safeupgrade.k8s.kubeadm_node:
    part: installation
    version: v1.34.3
    directory: /var/lib/safeupgrade/v1.34.3
"""

RETURN = r"""#"""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.kubeadm_node import OPERATION
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.entry import run_module


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
