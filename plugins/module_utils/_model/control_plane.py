# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which nodes serve the API and which hold the datastore, on every distribution."""

from __future__ import annotations

from collections.abc import Iterable

from .cluster import Cluster
from .version import Version


def api_server_nodes(cluster: Cluster) -> list[str]:
    return sorted(name for name, node in cluster.nodes.items() if node.control_plane)


def datastore_members(cluster: Cluster, listed: Iterable[str] = ()) -> list[str]:
    """Returns the datastore's members. `listed` are those that the inventory names, which need not be Nodes."""
    members = {*listed, *(pod.node for pod in cluster.static_pods("etcd"))}
    for name, node in cluster.nodes.items():
        had_a_mirror_pod = node.cordon is not None and "etcd" in node.cordon.static_pods
        if node.shows_datastore or had_a_mirror_pod:
            members.add(name)
    return sorted(members)


def serial_nodes(cluster: Cluster, listed: Iterable[str] = ()) -> set[str]:
    """Returns the nodes that go one at a time, and that a roll never skips."""
    return {*api_server_nodes(cluster), *datastore_members(cluster, listed)}


def lagging_api_server(cluster: Cluster, name: str, target: Version) -> Version | None:
    """Returns the version of this node's API server, if that is known and is older than the target."""
    if not cluster.nodes[name].control_plane:
        return None
    version = cluster.api_server_images.get(name)
    if version is None and api_server_nodes(cluster) == [name]:
        version = cluster.server_version  # it can only be this node that answered
    return version if version and version < target else None
