# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Pods that are not to be evicted: those that their owners have marked, and those that run once."""

from __future__ import annotations

import re

from .._model import ecosystem
from .._model.duration import seconds_in
from .._model.job import INDEX_FAILURES
from .._model.pod import Pod
from .._model.policy import Policy
from .._model.raw import epoch
from .._model.workload import Workload
from .findings.volumes import data_volumes


def protecting_annotation(pod: Pod, now: float) -> str:
    """Returns the annotation that forbids eviction, or "" if a known add-on has set it only against a scale-down."""
    marks = [key for key, value in ecosystem.DO_NOT_EVICT.items() if pod.annotations.get(key) == value]
    lasts = seconds_in(pod.annotations.get(ecosystem.DO_NOT_DISRUPT, "")) if pod.annotations else None
    if lasts and now < epoch(pod.created) + lasts:
        marks.append(ecosystem.DO_NOT_DISRUPT)
    if not marks or (pod.owner and pod.owner.kind in ecosystem.NODE_BOUND_OWNER_KINDS):
        return ""
    is_known = any(re.fullmatch(ecosystem.MARKED_AGAINST_SCALE_DOWN, program) for program in pod.programs)
    return "" if is_known else f"{marks[0]}: {pod.annotations[marks[0]]}"


def ends_its_run(pod: Pod, workload: Workload, lost_before: int) -> bool:
    """Says whether evicting a pod that runs once fails its Job. For another kind of owner, that has to be assumed."""
    if workload.kind != "Job":
        return True
    if workload.retries is None:
        return False
    left, per_index = workload.retries
    is_last_try = per_index is not None and int(pod.annotations.get(INDEX_FAILURES, 0)) >= per_index
    return is_last_try or left <= lost_before


def harm_to_wait_out(pod: Pod, workload: Workload, policy: Policy, now: float, *, ends_run: bool) -> str:
    """Returns the code of a finding that evicting a pod that runs once would raise, and that no rule accepts."""
    if ends_run and not policy.allowing("job_interrupted", pod, workload.name):
        return "job_interrupted"
    if protecting_annotation(pod, now) and not policy.allowing("do_not_evict", pod, workload.name):
        return "do_not_evict"
    volumes = data_volumes(pod)
    is_allowed = all(policy.allowing_volume("emptydir_data", pod, workload.name, volume.name) for volume in volumes)
    return "" if is_allowed else "emptydir_data"
