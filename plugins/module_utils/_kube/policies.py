# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads the policies of network plugins and meshes, which are custom resources."""

from __future__ import annotations

from .._model.cluster import Cluster
from .._model.ecosystem import POLICIES
from . import probes
from .api import Api
from .reader import parallel_map


def read_other_policies(api: Api, cluster: Cluster) -> None:
    groups = probes.served_groups(api)
    kinds = [(group, resource) for group in groups for resource in POLICIES.get(group, ())]
    listings = parallel_map(lambda kind: probes.custom_objects(api, kind[0], groups[kind[0]], kind[1]), kinds)
    for (group, resource), items in zip(kinds, listings):
        if items is None:
            cluster.unread_policies = f"{resource}.{group}"
        for raw in items or ():
            cluster.put_other_policy(raw)
