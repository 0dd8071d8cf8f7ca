# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The controllers that keep their pods in ReplicaSets. A row here lets such a controller's pods be handed over."""

from __future__ import annotations

from typing import NamedTuple

HASH_LABEL = "pod-template-hash"

Path = tuple[str, ...]


class ReplicaSetOwner(NamedTuple):
    api: str
    resource: str
    hash_label: str  # It adds this to the selector of each of its ReplicaSets.
    strategies: tuple[Path, ...]  # These are where its spec may have maxSurge and maxUnavailable.
    revisions: Path = ()  # These fields of its status differ until a new version is fully promoted.
    traffic_routing: Path = ()  # This is where its spec may have a mesh or an ingress choose among its pods.

    @property
    def group(self) -> str:
        return self.api.rpartition("/")[0]


REPLICA_SET_OWNERS = {
    "Deployment": ReplicaSetOwner("apps/v1", "deployments", HASH_LABEL, (("strategy", "rollingUpdate"),)),
    "Rollout": ReplicaSetOwner(
        "argoproj.io/v1alpha1",
        "rollouts",
        "rollouts-pod-template-hash",
        strategies=(("strategy", "canary"), ("strategy", "blueGreen")),
        revisions=("stableRS", "currentPodHash"),
        traffic_routing=("strategy", "canary", "trafficRouting"),
    ),
}
