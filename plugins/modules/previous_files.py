#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: previous_files
short_description: Keep the files that an upgrade replaces on a worker, and put them back
version_added: 0.3.0
author:
  - The safeupgrade.k8s maintainers
description:
  - This is part of the collection's task files. It may change in any release, so do not use it.
extends_documentation_fragment:
  - safeupgrade.k8s.common.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: partial
    details: Files are put back each time.
options:
  state:
    description: V(checked) fails unless there are files that can be put back.
    type: str
    choices: [saved, checked, restored]
    required: true
  directory:
    description: The directory for backups.
    type: str
    required: true
  program:
    description: The path of the program to keep.
    type: str
  files:
    description: More files to keep, as patterns.
    type: list
    elements: str
  service:
    description: The service that runs the program.
    type: str
  runtime_services:
    description: The services to restart before that one.
    type: list
    elements: str
    version_added: 0.4.0
  version:
    description: The version that is about to be installed.
    type: str
  roll:
    description: What tells this work from earlier work with the same version.
    type: str
    version_added: 0.4.0
  resumed:
    description: Whether an unfinished roll has worked on the node, so that the files which it kept are to stay.
    type: bool
    default: false
    version_added: 0.4.0
"""

EXAMPLES = r"""
- name: Put the old files back
  safeupgrade.k8s.previous_files:
    state: restored
    directory: /var/backups/safeupgrade
"""

RETURN = r"""#"""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.previous_files import OPERATION
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.entry import run_module


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
