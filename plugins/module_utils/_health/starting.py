# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Why a pod does not start, and whether its node can be the cause."""

from __future__ import annotations

import re

from .._model.pod import Pod
from .._model.raw import epoch

_SLOW_CREATION = 30
# A kubelet gives these reasons before the pod's own program has run.
_NOT_STARTED = ("CreateContainerError", "RunContainerError", "StartError", "ContainerCannotRun", "ImagePullBackOff")
_FAILURES = (*_NOT_STARTED, "CrashLoopBackOff", "CreateContainerConfigError", "InvalidImageName", "ErrImageNeverPull")
_NO_SUCH_IMAGE = re.compile("InvalidImageName|(ErrImagePull|ImagePullBackOff).*(not found|manifest unknown)")
_NO_SUCH_COMMAND = re.compile(r'exec: \\?"')


def cause_of(pod: Pod) -> str:
    """Gives the reason for which a pod is not Ready, without the details that differ between pods."""
    return pod.not_ready_reason.partition(":")[0].replace("ErrImagePull", "ImagePullBackOff")


def fails_on_any_node(pod: Pod) -> bool:
    """Says whether the pod names an image or a command that does not exist."""
    return bool(_NO_SUCH_IMAGE.match(pod.not_ready_reason) or _NO_SUCH_COMMAND.search(pod.not_ready_reason))


def is_failing(pod: Pod) -> bool:
    """Says whether a pod is down because it crashes or cannot be started, as opposed to being slow."""
    if pod.ready or pod.finished or pod.deletion_due:
        return False
    return pod.restarts > 0 or cause_of(pod) in _FAILURES


def is_being_created(pod: Pod) -> bool:
    return cause_of(pod) == "ContainerCreating"


def cannot_start(pod: Pod, now: float) -> bool:
    """Says whether the pod's node has failed to start it. A pod whose own program fails has started."""
    if is_being_created(pod):
        return epoch(pod.scheduled) < now - _SLOW_CREATION
    return cause_of(pod) in _NOT_STARTED
