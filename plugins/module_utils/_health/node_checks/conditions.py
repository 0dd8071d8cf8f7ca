# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a Node says of its own health."""

from __future__ import annotations

from collections.abc import Iterator

from ..context import NodeContext
from ..issue import HealthIssue, about_node

FREE_SOME_DISK = "Free disk space, for instance with crictl rmi --prune."
_PRESSURE_REMEDIES = {
    "DiskPressure": FREE_SOME_DISK,
    "MemoryPressure": "Find what uses the memory.",
    "PIDPressure": "Find what leaks processes.",
    "NetworkUnavailable": "Check the network plugin's pod on the node.",
}


def node_ready(context: NodeContext) -> Iterator[HealthIssue]:
    node = context.node
    if not node.ready:
        message = f"Node {node.name} is NotReady: {node.ready_message.rstrip('.') or 'it reports no status'}."
        remedy = f"Check that the machine is up, then journalctl -u {node.service} there."
        yield HealthIssue(about_node(node.name, "node_not_ready", message, remedy), f"node_not_ready on {node.name}")


def no_pressure(context: NodeContext) -> Iterator[HealthIssue]:
    name = context.node.name
    for pressure in context.node.pressures:
        finding = about_node(name, "node_pressure", f"Node {name} reports {pressure}.", _PRESSURE_REMEDIES[pressure])
        yield HealthIssue(finding, f"{pressure} on {name}")


def runtime_known(context: NodeContext) -> Iterator[HealthIssue]:
    node = context.node
    if node.runtime_version.partition("://")[2].lower() in ("", "unknown"):
        message = f"Node {node.name} does not know its container runtime's version ({node.runtime_version or 'none'})."
        finding = about_node(node.name, "runtime_unknown", message, "Start the runtime, then restart the kubelet.")
        yield HealthIssue(finding, f"runtime_unknown on {node.name}")
