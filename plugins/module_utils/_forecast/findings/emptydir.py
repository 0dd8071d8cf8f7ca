# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which emptyDir volumes hold data, and which are plainly scratch."""

from __future__ import annotations

import re

from ..._model.ecosystem import SAFE_TO_EVICT, SAFE_VOLUMES, SIDECAR_CONTAINERS, SIDECAR_VOLUMES
from ..._model.pod import Pod
from ..._model.spec import EmptyDir

_SIDECAR_VOLUMES = re.compile("|".join(SIDECAR_VOLUMES))
_SIDECARS = re.compile("|".join(SIDECAR_CONTAINERS))
_SCRATCH_PATH = re.compile(r"^(/var)?/run(/|$)|^/dev/shm(/|$)|^/csi(/|$)|[/_.-](te?mp|caches?|sock|sockets?)([/_.-]|$)")


def _is_scratch(volume: EmptyDir) -> bool:
    if volume.in_memory or _SIDECAR_VOLUMES.fullmatch(volume.name):
        return True
    return all(_SIDECARS.fullmatch(container) or _SCRATCH_PATH.search(path) for container, path in volume.mounts)


def data_volumes(pod: Pod) -> list[EmptyDir]:
    """Those whose contents someone may miss. A pod that has finished or never started has none."""
    volumes = pod.spec.volumes.empty_dirs
    if not volumes or pod.phase != "Running" or pod.annotations.get(SAFE_TO_EVICT) == "true":
        return []
    released = {name.strip() for name in pod.annotations.get(SAFE_VOLUMES, "").split(",")}
    return [volume for volume in volumes if volume.name not in released and not _is_scratch(volume)]
