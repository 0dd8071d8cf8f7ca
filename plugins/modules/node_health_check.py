#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: node_health_check
short_description: Wait until a node is really back
version_added: 0.1.0
author:
  - The safeupgrade.k8s maintainers
description:
  - Checks that the node is Ready and under no pressure, that its kubelet is alive, and that its runtime is known.
  - Also its DaemonSet pods, CSI drivers, stuck pods and free disk.
  - On a control-plane node, also the static pods and C(/readyz), which must stay healthy for a while.
  - It rides out an API server that is away. What was wrong before the cordon is only a warning.
extends_documentation_fragment:
  - safeupgrade.k8s.common
  - safeupgrade.k8s.common.allow
  - safeupgrade.k8s.common.read_only
  - safeupgrade.k8s.common.attributes
  - safeupgrade.k8s.common.info_module
  - safeupgrade.k8s.common.findings
options:
  node:
    description: The nodes.
    type: list
    elements: str
    required: true
  kubelet_version:
    description: The version that the kubelet must report, with or without its C(v).
    type: str
  kubelet_config:
    description: Kubelet settings that C(/configz) must show.
    type: dict
  reboot_expected:
    description: Requires a boot ID other than the one that the cordon or O(baseline) recorded.
    type: bool
    default: false
  required_pods:
    description: Label selectors. For each, a pod on the node must be Ready, whatever was so before.
    type: list
    elements: str
  min_free_disk:
    description: The least free share of the root and image disks, where the kubelet's stats can be read.
    type: str
    default: 10%
  stable_for:
    description:
      - How long the node must stay healthy, at most half of O(timeout).
      - By default 15 seconds for a control-plane node, and no time for a worker.
    type: str
  baseline:
    description: What M(safeupgrade.k8s.cluster_health_check) returned earlier. The cordon's own record is always used.
    type: dict
  timeout:
    description: How long to wait. With V(0), it looks once.
    type: str
    default: 5m
"""

EXAMPLES = r"""
- name: Wait for the new kubelet
  safeupgrade.k8s.node_health_check:
    node: w1
    kubelet_version: 1.33.4
    timeout: 3m
"""

RETURN = r"""
safe:
  description: Whether it is safe to go on. See the notes.
  returned: always
  type: bool
findings:
  description: What was found, with the blockers first. See the notes.
  returned: always
  type: list
  elements: dict
"""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.node_health_check import OPERATION
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.entry import run_module


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
