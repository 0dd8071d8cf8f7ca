# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether the wanted version may follow the live ones."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .._model.cluster import Cluster
from .._model.control_plane import api_server_nodes
from .._model.finding import BLOCKER, WARNING, Finding
from .._model.text import listed
from .._model.version import Version, version_in

_KUBELET_LAG = 3
STEPWISE, ROUTE = "The playbook stepwise_upgrade goes through a list of versions.", "The plan has the route."


def _about(code: str, message: str, remedy: str, severity: str = BLOCKER) -> Finding:
    return Finding(code, severity, "Cluster", "", "version", message, remedy)


def version_findings(
    cluster: Cluster, due: Collection[str], target: Version, advice: str = STEPWISE
) -> Iterator[Finding]:
    """Yields the findings on downgrades and skew. Mixed versions, as an interrupted upgrade leaves, are no fault."""
    upgrade = _Upgrade(cluster, due, target)
    yield from upgrade.downgrades()
    if not cluster.api_versions:
        yield _about("not_checked", "The API server's version is not known, so skew was not checked.", "", WARNING)
        return
    yield from upgrade.skipped_minors(advice)
    yield from upgrade.kubelets_ahead()
    yield from upgrade.kubelets_behind()


class _Upgrade:
    def __init__(self, cluster: Cluster, due: Collection[str], target: Version) -> None:
        self._due, self._target = due, target
        self._servers = cluster.api_versions
        self._control_plane = api_server_nodes(cluster)
        self._moves_servers = any(name in due for name in self._control_plane)
        self._kubelets: dict[str, Version] = {}
        for name, node in sorted(cluster.nodes.items()):
            if version := version_in(node.kubelet_version):
                self._kubelets[name] = version
        self._server_on = {**self._kubelets, **cluster.api_server_images}

    def downgrades(self) -> Iterator[Finding]:
        newer = [
            f"{name} ({version})"
            for name, version in self._kubelets.items()
            if name in self._due and self._target.is_passed_by(version)
        ]
        if self._servers and self._moves_servers and self._servers[-1].series > self._target.series:
            newer.insert(0, f"the API server ({self._servers[-1]})")
        if newer:
            message = f"{self._target} is older than {listed(newer)}."
            yield _about("version_downgrade", message, "Kubernetes has no downgrades.")

    def skipped_minors(self, advice: str) -> Iterator[Finding]:
        oldest = self._servers[0]
        if self._target.minor > oldest.minor + 1 or self._target.major != oldest.major:
            message = f"{self._target} skips a minor version: the oldest API server is {oldest}."
            yield _about(
                "version_skipped", message, f"Upgrade to v{oldest.major}.{oldest.minor + 1} first. {advice}".strip()
            )
            return
        far = {name: v for name, v in self._kubelets.items() if name in self._due and self._target.minor > v.minor + 1}
        if far:
            nodes = listed(f"{name} ({version})" for name, version in far.items())
            message = f"{self._target} skips a minor version on {nodes}."
            remedy = f"Upgrade those nodes to v1.{min(far.values()).minor + 1} first. {advice}".strip()
            yield Finding("version_skipped", BLOCKER, "Cluster", "", "kubelet", message, remedy)

    def kubelets_ahead(self) -> Iterator[Finding]:
        target, oldest = self._target, self._servers[0]
        moves_workers = any(name not in self._control_plane for name in self._due)
        left_out = (name for name in self._control_plane if name not in self._due)
        a_server_stays_behind = any(self._server_on.get(name, target).minor < target.minor for name in left_out)
        if moves_workers and target.minor > oldest.minor and (a_server_stays_behind or not self._moves_servers):
            message = f"Kubelets at {target} would be newer than the API server at {oldest}."
            yield _about("version_skew", message, "Upgrade the whole control plane first.")

    def kubelets_behind(self) -> Iterator[Finding]:
        newest = self._servers[-1].minor
        if self._moves_servers:
            newest = max(newest, self._target.minor)
        lagging = []
        for name, version in self._kubelets.items():
            # While the control plane moves, every kubelet is still as it was.
            then = self._target if name in self._due and not self._moves_servers else version
            if then.minor < newest - _KUBELET_LAG:
                lagging.append(f"{name} ({version})")
        if lagging:
            message = (
                f"The kubelets of {listed(lagging)} would be more than {_KUBELET_LAG} minor versions behind 1.{newest}."
            )
            yield _about("version_skew", message, "Upgrade those kubelets first.")
