# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""From a remark about one pod's move to a finding."""

from __future__ import annotations

from ..._model.finding import Finding
from ..._model.policy import Policy
from ..move import Move

Note = tuple[str, str, str, str]  # code, severity, message and fix


def about_move(move: Move, policy: Policy, note: Note) -> Finding:
    code, severity, message, remedy = note
    pod, workload = move.pod, move.workload
    finding = Finding(code, severity, "Pod", pod.namespace, pod.name, message, remedy, workload.key, pod.node)
    return policy.judge(finding, pod, workload.name)
