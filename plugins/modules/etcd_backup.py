#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_backup
short_description: Take a part of a backup of etcd, or of its restore
version_added: 0.4.0
author:
  - The safeupgrade.k8s maintainers
description:
  - This is part of the collection's playbooks. It may change in any release, so do not use it.
extends_documentation_fragment:
  - safeupgrade.k8s.common.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: partial
    details: Each restore replaces the data again.
options:
  part:
    description: What to do. The parts of a restore are listed in their order.
    type: str
    choices: [save, inspect, make_room, unpack, stop, replace_data, start_etcd, start_servers]
    required: true
  directory:
    description: The directory for backups.
    type: str
  name:
    description: The name of a new backup, or of the data that a restore replaces.
    type: str
  roll:
    description: What the backups of one roll have in common.
    type: str
  versions:
    description: The versions that the whole control plane has, if it is not halfway between two.
    type: str
  etcd:
    description: Whether the backup has a snapshot of etcd.
    type: bool
    default: true
  size:
    description: The bytes of the snapshot.
    type: int
  flags:
    description: The flags for C(etcdutl) that are the same on all members.
    type: list
    elements: str
  bin_dir:
    description: Where to look for C(etcdutl) first.
    type: str
"""

EXAMPLES = r"""
- name: List the backups of a host
  safeupgrade.k8s.etcd_backup:
    part: inspect
    directory: /var/backups/safeupgrade
"""

RETURN = r"""#"""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.etcd_backup import OPERATION
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.entry import run_module


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
