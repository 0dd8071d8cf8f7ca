# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the kubelet says of itself: its disks, its settings, and that it is alive."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._model.duration import format_duration
from ..._model.finding import BLOCKER, INFO, WARNING
from ..._model.observations import Disk
from ..._model.quantity import format_quantity
from ..context import NodeContext
from ..issue import HealthIssue, about_node
from ..kubelet_config import setting_changes
from .conditions import FREE_SOME_DISK

_LEASE_DURATION = 40


def free_percent(disks: Sequence[Disk]) -> dict[str, float]:
    return {disk.name: round(100 * disk.available / disk.capacity, 1) for disk in disks}


def enough_disk(context: NodeContext) -> Iterator[HealthIssue]:
    if context.kubelet is None:
        return
    name, disks, least = context.node.name, context.kubelet.disks, context.expected.min_free_disk
    if isinstance(disks, str):
        yield HealthIssue(about_node(name, "not_checked", f"The free disk of {name} was not read: {disks}.", "", INFO))
        return
    for disk, free in zip(disks, free_percent(disks).values()):
        if free < least:
            earlier = context.before.free_disk.get(disk.name, 100) if context.before else 100
            is_old = earlier < least and free >= earlier / 2  # an upgrade takes some room, but not half of the rest
            size = format_quantity("storage", disk.available * 1000)
            message = f"The {disk.name} disk of {name} has {size} free ({free:g}%), and {least:g}% is wanted."
            yield HealthIssue(about_node(name, "disk_low", message, FREE_SOME_DISK, WARNING if is_old else BLOCKER))


def kubelet_alive(context: NodeContext) -> Iterator[HealthIssue]:
    """A dead kubelet's node stays Ready for most of a minute, so it must answer, or renew its Lease while we watch."""
    kubelet, node = context.kubelet, context.node
    if kubelet is None or kubelet.has_renewed_lease or "Lease" in context.cluster.unread:
        return
    renewed = context.cluster.lease_renewals.get(f"kube-node-lease/{node.name}", 0)
    has_expired = context.now - renewed > _LEASE_DURATION
    is_silent = context.can_wait and isinstance(kubelet.disks, str)
    if has_expired or is_silent:
        age = f"last renewed {format_duration(max(0, context.now - renewed))} ago" if renewed else "there is none"
        message = f"The kubelet on {node.name} has yet to renew its Lease ({age})."
        remedy = f"Check systemctl status {node.service} there."
        yield HealthIssue(about_node(node.name, "node_lease_stale", message, remedy))


def kubelet_settings(context: NodeContext) -> Iterator[HealthIssue]:
    name, wanted = context.node.name, context.expected.kubelet_config
    if context.kubelet is None or not wanted:
        return
    live = context.kubelet.config
    if isinstance(live, str):
        message = f"The kubelet settings of {name} cannot be confirmed: {live}."
        yield HealthIssue(about_node(name, "kubelet_config", message, "Reading them needs get on nodes/proxy."))
        return
    for change in setting_changes(live, wanted):
        message = f"The kubelet on {name} has {change.setting}: {change.old}, and {change.new} is wanted."
        yield HealthIssue(about_node(name, "kubelet_config", message, "Check its config file, and restart it."))
