# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a run of kubespray will install, as the controller has read it from the checkout and the inventory."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._model.finding import Finding
from ..._model.version import Version

ETCD = "etcd"


def numbers_in(text: str) -> Version | None:
    """Reads the version in an image's tag or a runtime's name, such as 1.28.2-alpine or containerd://1.7.24~ds1."""
    match = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    return Version(int(match[1]), int(match[2]), int(match[3])) if match else None


class Component(NamedTuple):
    name: str  # as kubespray calls it
    version: str  # empty if it is not known
    variable: str  # which sets the version
    repository: str = ""  # of its image
    is_pinned: bool = False  # the inventory chooses the version, so that says nothing of the release
    is_selected: bool = True  # the run's tags and --limit leave its tasks
    is_network: bool = False  # it is a part of a network plugin


class NodeSettings(NamedTuple):
    """What the run installs on nodes whose variables are alike."""

    nodes: Sequence[str]
    runtime: Component
    keeps_cgroup_v1: bool = False
    kubelet_gates: Sequence[str] = ()


class Release(NamedTuple):
    tag: str
    kubernetes: Sequence[str]  # the newest patch of each minor version, the oldest first, as this release writes it
    versions: Mapping[str, str]  # the defaults that do not depend on kube_version, by component

    @property
    def version(self) -> Version:
        return numbers_in(self.tag) or Version(0, 0, 0)

    def kubernetes_of(self, minor: int) -> str:
        return next((text for text in self.kubernetes if text.split(".")[1] == str(minor)), "")


@dataclass(frozen=True)
class KubesprayRun:
    checkout: Release | None = None  # None: it was not found, or does not tell its release
    releases: Sequence[Release] = ()  # the oldest first
    etcd: Component | None = None
    images: Sequence[Component] = ()
    other_networks: Sequence[Component] = ()  # the images of the network plugins that the inventory does not choose
    settings: Sequence[NodeSettings] = ()
    inventory_nodes: Sequence[str] = ()  # whatever the run's --limit
    changed_defaults: Mapping[str, Sequence[str]] = field(default_factory=dict)  # since each release, by its tag
    findings: Sequence[Finding] = ()  # those that need no cluster
    unread: Mapping[str, str] = field(default_factory=dict)  # by subject, why it was not checked
    unguarded: Sequence[str] = ()  # what the run may do that no forecast covers
    command: str = ""  # that starts it, but for the version

    def settings_by_node(self) -> dict[str, NodeSettings]:
        return {node: settings for settings in self.settings for node in settings.nodes}
