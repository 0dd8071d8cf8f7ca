# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether etcd may take the step to the minor version that comes with the upgrade."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from .._health.issue import about_cluster
from .._model.cluster import Cluster
from .._model.distributions import KUBEADM
from .._model.finding import BLOCKER, WARNING, Finding
from .._model.observations import EtcdReport
from .._model.policy import Policy
from .._model.text import listed
from .._model.version import Version, version_in

_TAKE_A_SNAPSHOT = "Take a snapshot of etcd first."


class _EtcdStep(NamedTuple):
    """The releases from which etcd goes to its next minor version."""

    advised: Version  # by etcd's upgrade guide
    bundled: Version  # kubespray and RKE2 take the step from here
    lowest: Version  # below this it is known to fail


_STEPS = {
    (3, 6): _EtcdStep(Version(3, 5, 32), Version(3, 5, 26), Version(3, 5, 20)),
    (3, 7): _EtcdStep(Version(3, 6, 11), Version(3, 6, 11), Version(3, 6, 0)),
}


class KubesprayEtcd(NamedTuple):
    """How a run of kubespray upgrades etcd."""

    members: int
    at_a_time: int
    stops_members: bool | None  # all of those together, on the way to 3.6. None: its checkout cannot be read


def bundled_etcd(cluster: Cluster, due: Collection[str], target: Version) -> Version | None:
    """Gives the etcd that the distribution would install. It upgrades no etcd that runs apart from it."""
    with_a_pod = {pod.node for pod in cluster.static_pods("etcd")}
    for node in (cluster.nodes[name] for name in due):
        if node.shows_datastore or node.name in with_a_pod:
            steps = node.distribution.etcd_series
            reached = [etcd for release, etcd in steps if (since := version_in(release)) and target >= since]
            return version_in(reached[-1]) if reached else None
    return None


def etcd_version_findings(
    cluster: Cluster,
    reports: Mapping[str, EtcdReport],
    wanted: Version | None,
    policy: Policy,
    kubespray: KubesprayEtcd | None = None,
) -> Iterator[Finding]:
    if wanted is None or wanted.series not in _STEPS:
        return
    reported = {pod.node: pod.image.tag for pod in cluster.static_pods("etcd")}
    reported.update({name: report.version for name, report in reports.items() if report.version})
    versions = {name: live for name, text in sorted(reported.items()) if (live := version_in(text))}
    old = {name: live for name, live in versions.items() if live.series < wanted.series}
    yield from _too_early(cluster, old, wanted, policy, by_kubespray=kubespray is not None)
    if kubespray and kubespray.stops_members is not False and wanted.series == (3, 6):
        yield from map(policy.judge, _outage(kubespray, old=len(old), new=len(versions) - len(old)))


def _too_early(
    cluster: Cluster, versions: Mapping[str, Version], wanted: Version, policy: Policy, *, by_kubespray: bool
) -> Iterator[Finding]:
    step = _STEPS[wanted.series]
    old = [name for name, live in versions.items() if live < step.advised]
    if not old:
        return
    oldest = min(versions.values())
    # Only with kubeadm can the user choose any release of etcd.
    is_bundled = any(name in cluster.nodes and cluster.nodes[name].distribution != KUBEADM for name in old)
    needed = step.bundled if by_kubespray or is_bundled else step.advised
    change = f"The upgrade takes etcd on {listed(old)} from {_plain(oldest)} to {wanted.major}.{wanted.minor}"
    if oldest >= needed:
        message = f"{change}. etcd's upgrade guide asks for {_plain(step.advised)} first, which this installer lacks."
        yield policy.judge(about_cluster(_plain(oldest), "etcd_version", message, _TAKE_A_SNAPSHOT, WARNING))
        return
    is_refused = by_kubespray and wanted.series == (3, 6)
    message = f"{change}, which needs {_plain(needed)} or later first. Otherwise the step may fail halfway."
    remedy = f"First upgrade to a release that has etcd {_plain(needed)}, as docs/control-plane.md describes."
    finding = about_cluster(_plain(oldest), "etcd_version", message, remedy)
    yield finding if is_refused or oldest < step.lowest else policy.judge(finding)


def _outage(kubespray: KubesprayEtcd, old: int, new: int) -> Iterator[Finding]:
    """Finds that too few members stay up. `old` of them are known to be before the step, and `new` past it."""
    members = kubespray.members
    stopped = min(members - new, kubespray.at_a_time)
    if members - stopped > members // 2:
        return
    if kubespray.stops_members is None or not old:
        cause = "its checkout could not be read" if old else "etcd did not tell its version"
        message = f"It is unknown whether kubespray will stop all of etcd to take it to 3.6, since {cause}."
        remedy = "Name the checkout with -e kubespray_dir=..." if old else "See with etcd --version on its hosts."
        yield about_cluster("etcd", "not_checked", message, remedy, WARNING)
        return
    which = "its only member" if members == 1 else f"{stopped} of its {members} members at a time"
    message = (
        f"To take etcd to 3.6, kubespray stops {which}. The API is down until etcd is started again, "
        "and stays down if the run ends in between. Running pods go on serving."
    )
    remedy = "Choose a time when the API may be down."
    if stopped > 1:
        remedy = "Run safeupgrade.k8s.kubespray_upgrade, which takes one member at a time."
    yield about_cluster("etcd", "etcd_outage", message, remedy, WARNING if stopped == 1 else BLOCKER)


def _plain(version: Version) -> str:
    return str(version).removeprefix("v")
