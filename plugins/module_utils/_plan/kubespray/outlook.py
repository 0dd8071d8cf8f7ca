# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a plan says of a run of kubespray."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ..._health.issue import about_cluster
from ..._model.cluster import Cluster
from ..._model.finding import WARNING, Finding
from ..._model.observations import EtcdReport
from ..._model.text import counted, listed
from ..._model.version import Version, version_in
from ..readiness.add_ons import unsupported
from ..readiness.facts import NOT_CHECKED, Facts, Row
from .components import Running, component_findings, running_components
from .releases import LastRelease, RouteStep, last_release, oldest_minor, release_findings, route
from .run import KubesprayRun, numbers_in


@dataclass(frozen=True)
class Outlook:
    components: list[Running] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    route: list[tuple[int, str]] = field(default_factory=list)  # lines, each with its depth

    @property
    def versions_after(self) -> dict[str, str]:
        """By the repository of the component's image, or else by its name."""
        return {item.wanted.repository or item.name: item.after for item in self.components if item.changes}


def outlook_of(run: KubesprayRun, facts: Facts, due: Collection[str]) -> Outlook:
    cluster = facts.cluster
    components = running_components(cluster, run, facts.etcd_reports, due)
    last = last_release(cluster, run.releases, components)
    findings = [
        *run.findings,
        *component_findings(cluster, run, components),
        *release_findings(run, last),
        *_not_in_inventory(cluster, run, facts.target),
    ]
    rows = [Row(subject, NOT_CHECKED, why) for subject, why in run.unread.items()]
    notes = [*([_releases_text(run.checkout.version, last)] if run.checkout else []), *run.unguarded]
    lines = []
    if facts.target and run.releases:
        steps = route(run, last, oldest_minor(cluster), facts.target)
        lines = list(_route_lines(run, steps, facts, components))
        if lines:
            lines.append((0, "Give each command the options and variables that you usually do."))
        if lines and last is None:
            lines.append(
                (0, "If a later release than that of step 1 has run already, use it in place of the earlier ones.")
            )
    return Outlook(components, findings, rows, notes, lines)


def findings_with_no_drain(run: KubesprayRun, reports: Mapping[str, EtcdReport]) -> list[Finding]:
    """Judges a run that has no plan, and so has read no node and no pod."""
    cluster = Cluster()
    of_inventory = [replace(f, severity=WARNING) if f.code == "variable_ignored" else f for f in run.findings]
    return [*of_inventory, *component_findings(cluster, run, running_components(cluster, run, reports, ()))]


def _releases_text(checkout: Version, last: LastRelease | None) -> str:
    known = f"was {last.version}, {last.source}" if last else "is unknown"
    return f"This is kubespray {checkout}. The release that last ran {known}."


def _not_in_inventory(cluster: Cluster, run: KubesprayRun, target: Version | None) -> Iterator[Finding]:
    for name in sorted(cluster.nodes.keys() - set(run.inventory_nodes)) if run.inventory_nodes else ():
        kubelet = cluster.nodes[name].kubelet_version
        live = version_in(kubelet)
        lag = target.minor - live.minor if target and live else 0
        skew = f", {counted(lag, 'minor version')} behind the API server" if lag > 0 else ""
        message = f"The inventory has no host for the node {name}, so its kubelet stays at {kubelet}{skew}."
        remedy = "Add it to the group kube_node, or delete the Node if its machine is gone."
        yield about_cluster(name, "node_not_in_inventory", message, remedy, WARNING)


def _route_lines(
    run: KubesprayRun, steps: list[RouteStep], facts: Facts, components: Collection[Running]
) -> Iterator[tuple[int, str]]:
    if [step.tag for step in steps] == [run.checkout.tag if run.checkout else ""]:
        return  # It is this very run.
    told = {item.wanted.repository or item.name for item in components}  # Kubespray upgrades these by itself.
    for number, step in enumerate(steps, 1):
        yield 0, f"Step {number}: kubespray {step.tag}, with Kubernetes {step.kubernetes}"
        version = numbers_in(step.kubernetes)
        problems = {key: text for key, text in unsupported(facts, version).items() if key not in told}
        told.update(problems)
        if problems:
            yield 1, f"First upgrade {listed(problems.values(), most=12)}."
        command = f"{run.command} -e kube_version={step.kubernetes}"
        yield 1, f"git checkout {step.tag} && pip install -r requirements.txt && {command}"
