#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_plan
short_description: Show a whole upgrade before it starts
version_added: 0.1.0
author:
  - The safeupgrade.k8s maintainers
description:
  - Says what will change, move, be down and be lost, and lists every blocker. It changes nothing in the cluster.
  - It includes the checks of M(safeupgrade.k8s.cluster_health_check), with old problems as warnings.
  - Control-plane nodes and etcd members go first and alone, then a canary, then the largest sets that can go
    together.
  - A node is skipped only if a version or a setting is wanted and it has it. C(--diff) prints the plan.
extends_documentation_fragment:
  - safeupgrade.k8s.common
  - safeupgrade.k8s.common.etcd
  - safeupgrade.k8s.common.gates
  - safeupgrade.k8s.common.take_over
  - safeupgrade.k8s.common.allow
  - safeupgrade.k8s.common.read_only
  - safeupgrade.k8s.common.policy
  - safeupgrade.k8s.common.permanent
  - safeupgrade.k8s.common.attributes
  - safeupgrade.k8s.common.findings
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  node:
    description: The nodes to plan for. By default, all. Those of the control plane go in this order.
    type: list
    elements: str
  kube_version:
    description: The wanted version, with or without its C(v).
    type: str
  add_ons:
    description:
      - More rows for the table of add-ons, each with C(name), C(version) and C(kubernetes), such as V(1.31-1.35).
      - An add-on that is not in the table yet needs C(image) too, the end of its image's repository.
    type: list
    elements: raw
    version_added: 0.3.0
  etcd_version:
    description:
      - The version of etcd that the upgrade installs, or V(unchanged).
      - By default it is the one that the distribution brings with O(kube_version).
    type: str
  kubelet_config:
    description: The wanted kubelet settings, to compare with each node's C(/configz).
    type: dict
  max_parallel:
    description:
      - The most nodes in a wave, as a count or a percentage of the workers.
      - Several, separated by commas, bound the waves of workers in turn, as a play's C(serial) does.
    type: str
    default: 20%
  pools:
    description:
      - Pools of workers, in their order. Each has a C(name) and either a label C(selector) or a list of C(nodes).
      - A pool can have its own C(max_parallel), C(soak), and C(canary), which is true by default.
      - A worker belongs to the first that matches, and the rest go last. A wave stays within one pool.
    type: list
    elements: raw
    version_added: 0.3.0
  by_zone:
    description: Keeps each wave within one C(topology.kubernetes.io/zone), and finishes a zone before the next.
    type: bool
    default: true
    version_added: 0.3.0
  canary_soak:
    description: The wait after a canary, for the estimate.
    type: str
    default: 60s
    version_added: 0.3.0
  wave_soak:
    description: The wait between waves, for the estimate.
    type: str
    default: "0"
    version_added: 0.3.0
  rolls_back:
    description: The work undoes a roll, so what has gone wrong since that began is no blocker.
    type: bool
    default: false
    version_added: 0.3.0
  skip_matching:
    description:
      - Skips a node that has O(kube_version) and O(kubelet_config) already.
      - With V(false), such a node is skipped only if it also has the finished mark of O(roll).
    type: bool
    default: true
    version_added: 0.3.0
  skip_newer:
    description: Skips a node that is newer than O(kube_version), which is otherwise a blocker.
    type: bool
    default: false
    version_added: 0.2.0
  batches:
    description: With O(each_alone), lists of nodes that a play will drain together. Each is forecast as one.
    type: list
    elements: raw
    version_added: 0.2.0
  each_alone:
    description: Judges every node, alone and against today's cluster, for a roll whose order is not this plan's.
    type: bool
    default: false
  ask_admission:
    description:
      - Asks the API server, by a dry run, whether it would admit each replacement. That needs the right to create pods.
      - It is not asked in check mode.
    type: bool
    default: false
    version_added: 0.2.0
  list_moves:
    description: Lists each workload's moves in RV(text), which otherwise only counts them.
    type: bool
    default: false
    version_added: 0.2.0
  timeout:
    description: The timeout that each drain will have. A pod that may take longer to stop gets a warning.
    type: str
    default: 360s
    version_added: 0.2.0
  skip_blocked:
    description: Reports the blockers of workers as warnings, for a roll that skips those nodes.
    type: bool
    default: false
  pod_cidr:
    description: The wanted pod networks, which must be the live ones.
    type: list
    elements: str
  service_cidr:
    description: The wanted service networks, which must be the live ones.
    type: list
    elements: str
  reserved_networks:
    description: Networks that the pod and service networks must not overlap.
    type: list
    elements: str
  report:
    description:
      - A file on the controller to write the plan to, as Markdown (C(.md)), HTML (C(.html)) or JSON (C(.json)).
      - With JSON, the same plan is also written to an C(.html) file of the same name.
      - It is written in check mode too, and does not count as a change.
    type: str
  inventory_names:
    description: Inventory names by node name, where they differ.
    type: dict
  roll:
    description: A name for the roll. Without O(kube_version) or O(kubelet_config), nodes marked with it are skipped.
    type: str
  roll_digest:
    description: A digest of the roll's task file. A mark that has another digest does not count.
    type: str
    version_added: 0.2.0
  resume_within:
    description: The age past which a finished mark does not count. By default 3 days, or 30 if its roll has paused.
    type: str
    version_added: 0.2.0
  expected_nodes:
    description: Names that must be nodes of the cluster.
    type: list
    elements: str
    version_added: 0.2.0
  apply_command:
    description: The command to show in the plan's last line. If it is empty, there is no such line.
    type: str
"""

EXAMPLES = r"""
- name: Plan the upgrade, and write a page for its review
  safeupgrade.k8s.upgrade_plan:
    kube_version: 1.34.3
    max_parallel: 2
    report: plan.html
  diff: true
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
verdict:
  description: V(blocked) with a blocker, V(attention) where harm is foreseen or something was not seen,
    and else V(ready).
  returned: when the cluster was read
  type: str
readiness:
  description: For each check, its C(subject), C(version), C(detail) and C(state),
    which is V(ok), V(problem), V(unknown) or V(not checked).
  returned: when the cluster was read
  type: list
  elements: dict
readiness_text:
  description: The same, for people.
  returned: when the cluster was read
  type: str
waves:
  description: The node names of each wave.
  returned: when the cluster was read
  type: list
  elements: list
wave_roles:
  description: For each wave, V(control plane), V(etcd), V(canary) or V(workers).
  returned: success
  type: list
  elements: str
  version_added: 0.2.0
wave_pools:
  description: For each wave, the name of its pool, or an empty text.
  returned: when the cluster was read
  type: list
  elements: str
wave_zones:
  description: For each wave, its zone, or an empty text.
  returned: when the cluster was read
  type: list
  elements: str
estimated_seconds:
  description: A rough estimate of the roll's duration.
  returned: when the cluster was read
  type: float
longest_wait_seconds:
  description: The most that Jobs and pods with long grace periods can add to RV(estimated_seconds).
  returned: when the cluster was read
  type: float
rebalance_moves:
  description: A rough count of the pods that a roll would move back at its end.
  returned: when the cluster was read
  type: int
changes:
  description: For each node that is due, a list of C(setting), C(old) and C(new).
  returned: when the cluster was read
  type: dict
skipped_nodes:
  description: For each node that is not due, why.
  returned: when the cluster was read
  type: dict
skip_codes:
  description: For each node that is not due, V(version), V(settings), V(finished) or V(drained).
  returned: when the cluster was read
  type: dict
  version_added: 0.3.0
control_plane_nodes:
  description: The control-plane nodes among those planned for.
  returned: when the cluster was read
  type: list
  elements: str
moves:
  description: Each pod's C(wave), C(pod), C(from), C(to) and C(action).
  returned: when the cluster was read
  type: list
  elements: dict
outages:
  description: Each C(workload) that will be down, its C(wave), and how long that C(lasts).
  returned: when the cluster was read
  type: list
  elements: dict
losses:
  description: Each C(pod) that is lost or loses data, and the finding's C(code).
  returned: when the cluster was read
  type: list
  elements: dict
allow:
  description: Rules that accept all the blockers.
  returned: when the cluster was read
  type: list
  elements: dict
host_order:
  description: The workers' inventory names, in the order of the waves.
  returned: when the cluster was read
  type: list
  elements: str
serial:
  description: The sizes of the workers' waves.
  returned: when the cluster was read
  type: list
  elements: int
baseline:
  description: The cluster's health as it is now, for M(safeupgrade.k8s.cluster_health_check).
  returned: when the cluster was read
  type: dict
  version_added: 0.2.0
text:
  description: The plan for a terminal.
  returned: when the cluster was read
  type: str
report:
  description: The full path of the report.
  returned: with O(report)
  type: str
"""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.upgrade_plan import OPERATION
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.entry import run_module


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
