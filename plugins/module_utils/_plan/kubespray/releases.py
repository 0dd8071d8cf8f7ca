# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which release of kubespray last ran, and the route from there to the wanted version."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ..._health.issue import about_cluster
from ..._model.cluster import Cluster
from ..._model.finding import BLOCKER, WARNING, Finding
from ..._model.text import listed
from ..._model.version import Version, version_in
from .components import Running, plain_version
from .run import KubesprayRun, Release, numbers_in


class LastRelease(NamedTuple):
    version: Version
    source: str  # how it is known
    may_be_later: bool = False  # what runs fits a later release too
    has_yet_to_reach: Sequence[str] = ()  # the nodes that a roll with it has not come to


class RouteStep(NamedTuple):
    tag: str
    kubernetes: str  # as that release writes it


def last_release(cluster: Cluster, releases: Sequence[Release], components: Collection[Running]) -> LastRelease | None:
    """Takes the later of the recorded release and the inferred one, since kubespray's own playbook records nothing."""
    recorded, evidence = _recorded(cluster), _evidence(releases, components)
    minor = oldest_minor(cluster)
    fitting = [release.version for release in releases if _fits(release, minor, evidence)]
    if len({version.series for version in fitting}) == 1 and not (recorded and recorded.series >= fitting[0].series):
        return LastRelease(fitting[-1], f"to judge by the versions of {listed(item.name for item in evidence)}")
    if recorded:
        may_be_later = any(version.series > recorded.series for version in fitting)
        return LastRelease(recorded, "as recorded on the nodes", may_be_later, _not_reached(cluster))
    return None


def _recorded(cluster: Cluster) -> Version | None:
    nodes = cluster.nodes.values()
    marks = (node.kubespray for node in nodes if node.kubespray and node.kubespray.kubelet == node.kubelet_version)
    return min(filter(None, (numbers_in(mark.release) for mark in marks)), default=None)


def _not_reached(cluster: Cluster) -> list[str]:
    """Returns the nodes with no record that are behind those with one. A node that was added since is not."""
    recorded = [node for node in cluster.nodes.values() if node.kubespray]
    kubelets = {node.kubelet_version for node in recorded}
    is_unfinished = any(node.finished and node.finished.roll == "kubespray_upgrade" for node in recorded)
    others = (node for node in cluster.nodes.values() if not node.kubespray)
    return sorted(node.name for node in others if is_unfinished or node.kubelet_version not in kubelets)


def _evidence(releases: Sequence[Release], components: Collection[Running]) -> list[Running]:
    known = {name for release in releases for name in release.versions}
    return [item for item in components if item.name in known and item.versions and not item.wanted.is_pinned]


def _fits(release: Release, minor: int, evidence: Sequence[Running]) -> bool:
    """Says whether the release's defaults are what runs."""
    has_defaults = all(item.versions == [release.versions.get(item.name)] for item in evidence)
    return bool(evidence and release.kubernetes_of(minor) and has_defaults)


def oldest_minor(cluster: Cluster) -> int:
    kubelets = filter(None, (version_in(node.kubelet_version) for node in cluster.nodes.values()))
    return min((version.minor for version in cluster.api_versions or kubelets), default=0)


def release_findings(run: KubesprayRun, last: LastRelease | None) -> Iterator[Finding]:
    if last is None or run.checkout is None:
        return
    checkout, old = run.checkout.version, last.version
    if checkout.series > (old.major, old.minor + 1):
        message = f"This is kubespray {checkout}, and {old} last ran, {last.source}. No release may be skipped."
        remedy = f"First upgrade with v{old.major}.{old.minor + 1}, unless kubespray's own playbook has since."
        yield about_cluster("kubespray", "release_skipped", message, remedy, WARNING if last.may_be_later else BLOCKER)
    elif checkout.series > old.series and last.has_yet_to_reach:
        message = f"This is kubespray {checkout}, and {old} has yet to upgrade {listed(last.has_yet_to_reach)}."
        remedy = f"First finish the upgrade with {old}. No node may skip a release."
        yield about_cluster("kubespray", "release_skipped", message, remedy, WARNING if last.may_be_later else BLOCKER)
    tags = (release.tag for release in run.releases if release.version.series == old.series)
    for name in next((run.changed_defaults[tag] for tag in tags if tag in run.changed_defaults), ()):
        message = f"The default of {name} has changed since kubespray {old}, and the inventory does not set it."
        remedy = f"To keep what you have, set it to its value in the roles' defaults of kubespray {old}."
        yield about_cluster(name, "variable_ignored", message, remedy, WARNING)


def route(run: KubesprayRun, last: LastRelease | None, live_minor: int, target: Version) -> list[RouteStep]:
    """Returns the runs that lead to the target, each with one minor version and one release more at most.

    There are none if no known release leads there.
    """
    newest_patches = {release.version.series: release for release in (*run.releases, run.checkout) if release}
    releases = [newest_patches[series] for series in sorted(newest_patches)]
    if last:
        releases = [release for release in releases if release.version.series >= last.version.series]
    else:  # The oldest that can have installed the cluster may have.
        first = next((n for n, release in enumerate(releases) if release.kubernetes_of(live_minor)), 0)
        releases = releases[first:]
    ends = [release for release in releases if _has(release, target)]
    if not ends or (last and releases[0].version.series != last.version.series) or live_minor > target.minor:
        return []
    end = run.checkout if run.checkout in ends else ends[0]
    if last is None and end == run.checkout and target.minor <= live_minor + 1:
        releases = [end]  # Nothing says that a release is skipped.
    steps: list[RouteStep] = []
    place, minor = 0, live_minor
    while not steps or releases[place] != end or minor < target.minor:
        wanted = min(minor + 1, target.minor)
        following = place if releases[place] == end else place + 1
        if releases[following].version.minor > releases[place].version.minor + 1:
            return []  # The release in between is not known.
        choices = ((following, wanted), (following, minor), (place, wanted))
        possible = [
            (n, m) for n, m in choices if releases[n].kubernetes_of(m) and (not steps or (n, m) != (place, minor))
        ]
        if not possible:
            return []
        place, minor = possible[0]
        steps.append(RouteStep(releases[place].tag, releases[place].kubernetes_of(minor)))
    if not target.is_channel:
        prefix = "v" if steps[-1].kubernetes.startswith("v") else ""
        steps[-1] = steps[-1]._replace(kubernetes=prefix + plain_version(str(target)))
    return steps


def _has(release: Release, target: Version) -> bool:
    newest = numbers_in(release.kubernetes_of(target.minor))
    return newest is not None and target <= newest
