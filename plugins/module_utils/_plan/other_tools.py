# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Programs that may take a node out while the roll has another one out."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.cluster import Cluster
from .._model.ecosystem import REBOOTING_IMAGES
from .._model.finding import INFO, WARNING, Finding

KURED_IMAGE = "kured"


def other_reboots(cluster: Cluster) -> Iterator[Finding]:
    for daemon in cluster.daemon_sets:
        image = next((pod.image.name for pod in cluster.members(daemon)), "")
        subject = (daemon.kind, daemon.namespace, daemon.name)
        if image == KURED_IMAGE:
            message = f"{daemon.key} reboots nodes on its own schedule. A roll holds its lock, so that it waits."
            yield Finding("other_reboots", INFO, *subject, message, workload=daemon.key)
        elif image in REBOOTING_IMAGES:
            message = f"{daemon.key} reboots nodes on its own schedule, and does not know of this roll."
            remedy = "Take its lock for the night, as its manual says, or start the roll outside its reboot window."
            yield Finding("other_reboots", WARNING, *subject, message, remedy, daemon.key)
