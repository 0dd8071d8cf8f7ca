# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Compares the components that run with those that kubespray will install."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from ..._health.issue import about_cluster
from ..._model.add_ons import ONE_MINOR_AT_A_TIME
from ..._model.cluster import Cluster
from ..._model.finding import BLOCKER, WARNING, Finding
from ..._model.image import parse_image
from ..._model.observations import EtcdReport
from ..._model.pod import Pod
from ..._model.text import listed
from ..._model.version import Version
from .run import ETCD, Component, KubesprayRun, numbers_in

DRAINED, BY_MEMBER, EVERYWHERE = "under a drain", "one member at a time", "everywhere at once, in a rollout"
_RUNTIME_NAMES = {"cri-o": "crio"}  # as a Node reports it, and as kubespray calls it


class Running(NamedTuple):
    """A component that runs, beside what the run has for it."""

    wanted: Component
    name: str  # another than the wanted one where the runtime changes
    versions: list[str]  # none if they are not known
    way: str
    is_due: bool = True

    @property
    def is_installed(self) -> bool:
        return self.wanted.is_selected and self.is_due

    @property
    def is_replaced(self) -> bool:
        return self.is_installed and self.name != self.wanted.name

    @property
    def changes(self) -> bool:
        return self.is_replaced or (self.is_installed and self.wanted.version != "" and self.versions != [self.after])

    @property
    def after(self) -> str:
        return self.wanted.version

    def __str__(self) -> str:
        now = listed(self.versions) or "(unknown)"
        if not self.is_installed and not self.versions:
            return f"{self.name}: stays as it is"
        if not self.is_installed or (self.after and not self.changes):
            return f"{self.name}: stays at {now}"
        other = f"{self.wanted.name} " if self.is_replaced else ""
        return f"{self.name}: {now} -> {other}{self.after or '(unknown)'}, {self.way}"


def plain_version(text: str) -> str:
    return text.removeprefix("v")


def running_components(
    cluster: Cluster, run: KubesprayRun, reports: Mapping[str, EtcdReport], due: Collection[str]
) -> list[Running]:
    found = list(_runtimes(cluster, run, due))
    if run.etcd:
        pods = cluster.static_pods(ETCD)
        reported = {report.version for report in reports.values() if report.version}
        # kubeadm's tags have a revision, as in 3.5.21-0.
        versions = reported or {plain_version(pod.image.tag).partition("-")[0] for pod in pods}
        found.append(Running(run.etcd, ETCD, sorted(versions), DRAINED if pods else BY_MEMBER))
    pods_by_image = _pods_by_image(cluster)
    for wanted in run.images:
        if tagged := _pods_of(wanted, pods_by_image):
            versions = {plain_version(tag) for _, tag in tagged if tag}
            hosts = {pod.node for pod, _ in tagged if pod.static}
            is_due = not hosts or not hosts.isdisjoint(due)
            found.append(Running(wanted, wanted.name, sorted(versions), DRAINED if hosts else EVERYWHERE, is_due))
    return found


def _runtimes(cluster: Cluster, run: KubesprayRun, due: Collection[str]) -> Iterator[Running]:
    versions: dict[tuple[Component, str, bool], set[str]] = {}
    for name, settings in run.settings_by_node().items():
        kind, _, text = cluster.nodes[name].runtime_version.partition("://") if name in cluster.nodes else ("", "", "")
        if version := numbers_in(text):
            key = (settings.runtime, _RUNTIME_NAMES.get(kind, kind), name in due)
            versions.setdefault(key, set()).add(plain_version(str(version)))
    for (wanted, kind, is_due), found in versions.items():
        if is_due or not due:
            yield Running(wanted, kind, sorted(found), DRAINED, is_due)


def _pods_by_image(cluster: Cluster) -> dict[str, list[tuple[Pod, str]]]:
    found: dict[str, list[tuple[Pod, str]]] = {}
    one_of_each = {(pod.spec, pod.static and pod.node): pod for pod in cluster.pods.values() if not pod.finished}
    for pod in one_of_each.values():
        for image in (parse_image(item.image) for item in pod.spec.containers if item.role == "main"):
            found.setdefault(image.repository, []).append((pod, image.tag))
    return found


def _pods_of(wanted: Component, pods_by_image: Mapping[str, list[tuple[Pod, str]]]) -> list[tuple[Pod, str]]:
    """Returns the pods that are kubespray's, with their tags. Applications use some of the same images."""
    tagged = pods_by_image.get(wanted.repository, [])
    if "library" in wanted.repository.split("/"):  # Kubespray runs nginx and haproxy as static pods.
        return [(pod, tag) for pod, tag in tagged if pod.static]
    return [(pod, tag) for pod, tag in tagged if pod.namespace == "kube-system"] or tagged


def component_findings(cluster: Cluster, run: KubesprayRun, components: Collection[Running]) -> Iterator[Finding]:
    for running in components:
        if running.is_replaced:
            message = f"The run would replace the runtime {running.name} with {running.wanted.name}."
            remedy = f"Set container_manager to {running.name}. Kubespray changes a runtime only by a manual procedure."
            yield about_cluster(running.name, "component_replaced", message, remedy)
        elif running.changes and running.wanted.variable != "kube_version":  # which has findings of its own
            yield from _step_findings(running)
    yield from _replaced_network(cluster, run, components)


def _step_findings(running: Running) -> Iterator[Finding]:
    name, wanted, after = running.name, running.wanted, numbers_in(running.after)
    versions = sorted(filter(None, map(numbers_in, running.versions)))
    if after is None or not versions:
        return
    if after < versions[-1]:
        newest = next(text for text in running.versions if numbers_in(text) == versions[-1])
        # These keep data that an older minor version may be unable to read.
        is_grave = after.series < versions[-1].series and (wanted.is_network or not wanted.repository)
        message = f"The run would take {name} back from {newest} to {running.after}."
        remedy = f"Set {wanted.variable} to {newest} or later, or use a later release of kubespray."
        yield about_cluster(name, "component_downgrade", message, remedy, BLOCKER if is_grave else WARNING)
    if name in ONE_MINOR_AT_A_TIME and _skips_a_minor(versions[0], after):
        message = (
            f"The run would take {name} from {plain_version(str(versions[0]))} to {running.after}, "
            "and its maker supports steps of one minor version."
        )
        remedy = f"First run with {wanted.variable} set to each minor version in between."
        yield about_cluster(name, "component_skips", message, remedy, ONE_MINOR_AT_A_TIME[name])


def _skips_a_minor(old: Version, new: Version) -> bool:
    if new.major == old.major:
        return new.minor > old.minor + 1
    return new.series > (old.major + 1, 0)


def _replaced_network(cluster: Cluster, run: KubesprayRun, components: Iterable[Running]) -> Iterator[Finding]:
    chosen = [image.name for image in run.images if image.is_network and image.is_selected]
    if not chosen or any(running.wanted.is_network for running in components):
        return
    pods_by_image = _pods_by_image(cluster)
    if others := [image.name for image in run.other_networks if _pods_of(image, pods_by_image)]:
        message = f"The cluster runs {listed(others)}, and the run would install {listed(chosen)} beside it."
        remedy = "Set kube_network_plugin to the plugin that runs. Kubespray cannot change from one to another."
        yield about_cluster(others[0], "component_replaced", message, remedy)
