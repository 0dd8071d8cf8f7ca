# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The inventories of other Ansible projects that install Kubernetes. A new one is a row in LAYOUTS."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

Groups = Mapping[str, Sequence[str]]


class Layout(NamedTuple):
    servers: str
    workers: str
    signs: tuple[str, ...]  # groups or variables, of which one must exist, as `server` alone could mean anything


LAYOUTS = (
    Layout("kube-master", "kube-node", ("kube-master",)),  # kubespray's old names
    Layout("server", "agent", ("k3s_cluster", "k3s_version")),  # k3s-io/k3s-ansible
    Layout("rke2_servers", "rke2_agents", ("rke2_servers",)),  # ranchergovernment/rke2-ansible
    Layout("masters", "workers", ("rke2_version",)),  # lablabs/ansible-role-rke2
    Layout("all", "all", ("microk8s_channel",)),
)
_OLD_NAMES = {"kube-master": "kube_control_plane", "kube-node": "kube_node", "calico-rr": "calico_rr"}
KUBESPRAY_NODES = tuple(_OLD_NAMES.values())
VERSION_VARIABLES = ("k3s_version", "rke2_version", "rke2_install_version", "microk8s_channel")


def is_kubespray(groups: Groups) -> bool:
    return bool(groups.get("kube_control_plane") or groups.get("kube-master"))


def lacking_groups(groups: Groups) -> dict[str, list[str]]:
    """Returns, by host, the groups that kubespray would add it to, whose variables exist only then."""
    sources = {group: [old] for old, group in _OLD_NAMES.items()} | {"k8s_cluster": [*_OLD_NAMES, *KUBESPRAY_NODES]}
    lacking: dict[str, list[str]] = {}
    for group, names in sources.items():
        members = {host for name in names for host in groups.get(name, ())}
        for host in sorted(members.difference(groups.get(group, ()))):
            lacking.setdefault(host, []).append(group)
    return lacking


def _layout(groups: Groups, variables: Container[str]) -> Layout | None:
    for layout in LAYOUTS:
        if groups.get(layout.servers) and any(sign in groups or sign in variables for sign in layout.signs):
            return layout
    return None


def node_pattern(groups: Groups, variables: Container[str]) -> str:
    """Returns a pattern for the hosts that are nodes."""
    if groups.get("kube_control_plane"):
        return ":".join(name for name in KUBESPRAY_NODES if groups.get(name))
    if layout := _layout(groups, variables):
        return ":".join(name for name in (layout.servers, layout.workers) if groups.get(name))
    return "all" if groups.get("all") else "localhost"


def first_server(groups: Groups, variables: Container[str]) -> str:
    """Returns the inventory's first server.

    It returns "" for kubespray's present groups, which need no looking for, and for an inventory that is not known.
    """
    layout = None if groups.get("kube_control_plane") else _layout(groups, variables)
    return groups[layout.servers][0] if layout else ""
