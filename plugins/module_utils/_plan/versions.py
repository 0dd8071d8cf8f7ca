"""Whether the wanted version may follow the live ones."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from .._model.cluster import Cluster
from .._model.finding import BLOCKER, WARNING, Finding
from .._model.observations import ApiInUse
from .._model.text import listed
from .._model.version import Version, version_in

_KUBELET_LAG = 3


def _about(code: str, message: str, cure: str, severity: str = BLOCKER) -> Finding:
    return Finding(code, severity, "Cluster", "", "version", message, cure)


def version_findings(cluster: Cluster, planned: Collection[str], target: Version) -> Iterator[Finding]:
    """Mixed versions, as an interrupted upgrade leaves them, are no fault."""
    kubelets = {name: v for name, node in sorted(cluster.nodes.items()) if (v := version_in(node.kubelet_version))}
    control_plane = [name for name, node in cluster.nodes.items() if node.control_plane]
    moves_servers = bool(control_plane) and any(name in planned for name in control_plane)
    newer = [f"{name} ({version})" for name, version in kubelets.items() if name in planned and version > target]
    servers = cluster.api_versions
    if servers and moves_servers and servers[-1][:2] > target[:2]:
        newer.insert(0, f"the API server ({servers[-1]})")
    if newer:
        yield _about("version_downgrade", f"{target} is older than {listed(newer)}.", "Kubernetes has no downgrades.")
    if not servers:
        yield _about("not_checked", "The API server's version is not known, so skew was not checked.", "", WARNING)
        return
    oldest = servers[0]
    if target.minor > oldest.minor + 1 or target.major != oldest.major:
        message = f"{target} skips a minor version: the oldest API server is {oldest}."
        yield _about("version_skipped", message, f"Upgrade to v{oldest.major}.{oldest.minor + 1} first.")
    behind = [name for name in control_plane if name not in planned and kubelets.get(name, target).minor < target.minor]
    workers = [name for name in planned if name not in control_plane]
    if workers and target.minor > oldest.minor and (behind or not control_plane):
        message = f"Kubelets at {target} would be newer than the API server at {oldest}."
        yield _about("version_skew", message, "Upgrade the whole control plane first.")
    reached = max(target.minor if moves_servers else 0, servers[-1].minor)
    lagging = [
        f"{name} ({version})"
        for name, version in kubelets.items()
        if (version if moves_servers or name not in planned else target).minor < reached - _KUBELET_LAG
    ]
    if lagging:
        message = (
            f"The kubelets of {listed(lagging)} would be more than {_KUBELET_LAG} minor versions behind 1.{reached}."
        )
        yield _about("version_skew", message, "Upgrade those kubelets first.")


def removed_api_findings(used: Iterable[ApiInUse], target: Version) -> Iterator[Finding]:
    for api in used:
        removed = version_in(f"{api.removed_in}.0")
        if removed and removed <= target:
            name = f"{api.resource}.{api.version}.{api.group}".rstrip(".")
            message = f"Something has used {name} since the API server started, and {api.removed_in} removes it."
            cure = "Find the caller in the audit log (k8s.io/removed-release), and move it to the newer API."
            yield Finding("api_removed", WARNING, "API", "", name, message, cure)
