#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: safe_drain
short_description: Drain nodes without an outage
version_added: 0.1.0
author:
  - The safeupgrade.k8s maintainers
description:
  - Forecasts before it cordons. On a blocker it changes nothing, and lists every blocker.
  - Otherwise it moves the pods, and succeeds once they are gone and their workloads are as Ready as before.
  - On a failure, Ctrl-C or SIGTERM it undoes its hand-overs and lifts its own cordon.
  - DaemonSet pods and static pods stay.
extends_documentation_fragment:
  - safeupgrade.k8s.common
  - safeupgrade.k8s.common.take_over
  - safeupgrade.k8s.common.allow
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
    description: The nodes, cordoned together and drained side by side.
    type: list
    elements: str
    required: true
  state:
    description:
      - V(cordoned) only cordons, with no forecast.
      - V(uncordoned) ends any hand-over that was left on the nodes, and lifts the cordon if this collection set it.
    type: str
    choices: [drained, cordoned, uncordoned]
    default: drained
  timeout:
    description:
      - How long the drain may take before it is undone.
      - By default it has ten minutes, beside the time that pods take to stop within their grace periods, and up to
        three hours for a Job that an eviction would fail.
    type: str
  grace_period:
    description: Time that pods get to stop, and at least a second. By default each keeps its own.
    type: str
  wait_for_jobs:
    description:
      - Time that running Jobs get to finish before their pods are evicted.
      - It counts against O(timeout), if you set that.
    type: str
  backup_dir:
    description: Directory on the controller for the manifests of unmanaged pods, which are saved with mode 0600.
    type: str
    default: ~/.ansible/safeupgrade/pods
  uncordon_on_failure:
    description: Whether a failed drain lifts the cordon that it set.
    type: bool
    default: true
  avoid_nodes:
    description: Nodes to taint C(PreferNoSchedule) while the drain runs, so that pods do not move twice.
    type: list
    elements: str
  skip_blocked:
    description: Leaves out the nodes that have a blocker, and drains the rest. The control plane is never left out.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: See what a drain would do
  safeupgrade.k8s.safe_drain:
    node: w1
  check_mode: true

- name: Drain a node, giving up one workload's emptyDir data
  safeupgrade.k8s.safe_drain:
    node: w1
    timeout: 6m
    allow:
      - {finding: emptydir_data, namespace: monitoring, name: "prometheus-*"}

- name: Return it to service
  safeupgrade.k8s.safe_drain:
    node: w1
    state: uncordoned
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
workloads:
  description:
    - Each workload that was serving from the nodes, with C(workload), C(nodes), C(seconds_down), which is its time
      without a Ready pod during the drain, C(is_still_down) and C(was_preempted).
    - C(is_lower_bound) is true of a Service that still had no endpoint when the drain ended.
    - C(forecast_outage) is what the forecast said beforehand, and is V(none), V(brief) or V(until_uncordon).
  returned: with O(state=drained), once the cluster has been read
  type: list
  elements: dict
  version_added: 0.2.0
pods:
  description:
    - For each pod, its C(namespace), C(name), C(uid), C(node) and C(workload).
    - C(action) is what was forecast, one of V(evict), V(handover), V(delete), V(await) and V(stay).
    - C(outcome) is what happened, one of V(evicted), V(handed_over), V(deleted), V(gone), V(restored) and V(stayed).
    - C(released_at), C(withdrawn_at), C(evicted_at) and C(gone_at) say when.
    - C(manifest) is where an unmanaged pod was saved.
  returned: when the cluster was read
  type: list
  elements: dict
nodes:
  description: The nodes that were worked on.
  returned: when the cluster was read
  type: list
  elements: str
skipped_nodes:
  description: The nodes that O(skip_blocked) left out.
  returned: with O(state=drained)
  type: list
  elements: str
owned_cordons:
  description: The nodes whose cordon O(state=uncordoned) will lift.
  returned: with O(state=drained)
  type: list
  elements: str
refused:
  description: Whether the drain was refused before it changed anything.
  returned: with O(state=drained)
  type: bool
"""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.safe_drain import OPERATION
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.entry import run_module


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
