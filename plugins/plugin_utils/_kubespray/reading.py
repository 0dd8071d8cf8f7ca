# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads from kubespray's checkout and the inventory what a run will do, for its plan."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote

from ...module_utils._model.errors import UserError
from ...module_utils._model.finding import Finding
from ...module_utils._model.raw import Json
from ...module_utils._model.version import parse_version
from ...module_utils._plan.kubespray.run import ETCD, Component, KubesprayRun, NodeSettings, Release, numbers_in
from .._ansible.config import extra_variable_files
from .._ansible.scope import Scope, trusted
from .._inventories import KUBESPRAY_NODES
from .._play import Play
from .._roll.state import Roll
from .._variables import Variables
from . import checks, components
from .files import NoCheckoutError, defaults_role, find_kubespray
from .ignored import changed_defaults, ignored_findings, retyped_findings
from .inventory import Inventory
from .releases import KnownRelease, known_releases, release_in
from .tree import ReadNames, declared_variables, files_in, release_of, role_variables

_SUBJECT = "Kubespray's checks, components and variables"
_OF_A_NODE = (
    *("container_manager", "containerd_version", "crio_version", "docker_version", "deploy_container_engine"),
    *("kubelet_fail_cgroup_v1", "kubelet_config_extra_args", "kubelet_feature_gates", "kube_feature_gates"),
)


def command_of(roll: Roll, version: str = "") -> str:
    inventories = " ".join(f"-i {quote(source)}" for source in roll.settings.inventories)
    files = "".join(f" -e {quote(f'@{path}')}" for path in extra_variable_files())
    command = f"ansible-playbook {inventories} -b safeupgrade.k8s.kubespray_upgrade{files}"
    return f"{command} -e kube_version={quote(version)}" if version else command


def kubesprays_run(play: Play, roll: Roll, etcd_version: str) -> KubesprayRun | None:
    if not roll.settings.driver.runs_kubespray:
        return None
    variables = play.variables(play.host)
    run = KubesprayRun(inventory_nodes=_inventory_nodes(play, roll), unguarded=_unguarded_steps(variables))
    run = replace(run, command=command_of(roll))
    try:
        kubespray = find_kubespray(variables.text("kubespray_dir"))
    except NoCheckoutError:
        why = "its checkout was not found. Name it with -e kubespray_dir=..."
        return replace(run, unread={_SUBJECT: why}, releases=[known.release for known in known_releases(None)])
    if not numbers_in(release_of(kubespray)):
        return replace(run, unread={_SUBJECT: "its checkout has no galaxy.yml that names the release"})
    if "downloads" not in variables.names:
        return replace(run, unread={_SUBJECT: "this collection does not know the shape of its defaults"})
    return _Reader(play, roll, kubespray).completed(run, changes_etcd=etcd_version != "unchanged")


def release_to_record(variables: Variables) -> str:
    """Returns the checkout's release, unless the run's tags leave most of its work out."""
    if "all" not in variables.items("ansible_run_tags") or "downloads" not in variables.names:
        return ""
    return release_of(find_kubespray(variables.text("kubespray_dir")))


def _unguarded_steps(variables: Variables) -> list[str]:
    """Tells what the derived plays may still do to every node at once."""
    if variables.text("resolvconf_mode") != "host_resolvconf" or variables.text("dns_mode") == "none":
        return []
    return [
        "If this run changes the nodes' resolver settings, kubespray restarts every kubelet and every API server at "
        "once. The roll cannot guard that, and only checks the cluster afterwards."
    ]


def _inventory_nodes(play: Play, roll: Roll) -> list[str]:
    """Returns the nodes that have a host, also outside of the run's --limit."""
    hosts = {host for group in KUBESPRAY_NODES for host in play.groups.get(group, ())}
    roll.access.match_the_rest(play, hosts)
    return sorted({roll.access.node_of.get(host, host) for host in hosts})


class _Reader:
    def __init__(self, play: Play, roll: Roll, kubespray: Path) -> None:
        self._play, self._kubespray = play, kubespray
        self._nodes = {run.host: run.node for run in roll.nodes.values()}
        self._inventory = Inventory(play.assignments(), play.groups)
        self._chosen = self._inventory.by_name
        self._above: Json = {}
        self._server = next(iter(play.groups.get("kube_control_plane", ())), play.host)
        self._network = play.variables(self._server).text("kube_network_plugin", "none")
        # The roles that have checks bring their own defaults.
        roles = ("kubernetes/preinstall", f"network_plugin/{self._network}", f"network_plugin/{self._network}_defaults")
        defaults = (role_variables(kubespray / "roles" / role, "defaults") for role in roles)
        self._below = trusted({name: value for own in defaults for name, value in own.items()})
        self._checkout = release_in(self._scope(self._server), release_of(kubespray))
        self._above = _planned_version(self._scope(self._server), self._checkout, roll.work.version)

    def _scope(self, host: str) -> Scope:
        return Scope({**self._below, **self._play.unrendered(host), **self._above})

    def completed(self, run: KubesprayRun, *, changes_etcd: bool) -> KubesprayRun:
        scope, known = self._scope(self._server), known_releases(self._kubespray)
        run = replace(run, checkout=self._checkout, releases=[item.release for item in known])
        findings = list(checks.version_findings(scope, self._checkout, self._inventory))
        is_installable = not findings
        if not is_installable:  # What runs can still show the last release, and so the route.
            self._above = {"kube_version": self._checkout.kubernetes[-1]}
            scope = self._scope(self._server)
        enabled = components.enabled_downloads(scope)
        disabled = {name: download for name, download in scope.raw["downloads"].items() if name not in enabled}
        earlier = [item for item in known if item.release.version.series < self._checkout.version.series]
        role = defaults_role(self._kubespray)
        declared, fixed = declared_variables(self._kubespray, role), role_variables(role, "vars")
        findings += [
            *self._failed_checks(),
            *checks.checksum_findings(scope, enabled if self._play.selects(["download"]) else {}, self._inventory),
            *ignored_findings(self._inventory, ReadNames(files_in(self._kubespray)), fixed, earlier),
            *retyped_findings(self._inventory, self._values_in_force, declared, earlier),
        ]
        etcd = components.etcd_component(scope, self._chosen)
        if scope.value("etcd_deployment_type") == "kubeadm":
            changes_etcd = changes_etcd and self._selects(etcd)
        images = (*components.kubeadms_images(scope), *components.images(scope, enabled, self._chosen))
        run = replace(
            run,
            etcd=etcd._replace(is_selected=changes_etcd),
            images=[image._replace(is_selected=self._selects(image)) for image in images],
            other_networks=[image for image in components.images(scope, disabled, ()) if image.is_network],
            settings=[self._settings(hosts) for hosts in self._inventory.alike(self._nodes, _OF_A_NODE)],
            changed_defaults=self._changed_defaults(earlier, declared, _unused_prefixes(enabled, disabled)),
            findings=findings,
        )
        return run if is_installable else _with_nothing_installed(run)

    def _values_in_force(self, name: str) -> list[object]:
        return [self._scope(hosts[0]).raw.get(name) for hosts in self._inventory.alike(self._nodes, [name])]

    def _failed_checks(self) -> Iterator[Finding]:
        found = checks.read_checks(self._kubespray / checks.ALWAYS)
        if self._play.selects(["preinstall", "asserts"]):
            found += checks.read_checks(self._kubespray / checks.PREINSTALL)
        if self._play.selects(["network", self._network]):
            found += checks.read_checks(self._kubespray / f"roles/network_plugin/{self._network}/tasks/check.yml")
        names = {name for check in found for name in check.names}
        for number, hosts in enumerate(self._inventory.alike(self._nodes, names)):
            scope = self._scope(hosts[0])
            for check in found:
                if number == 0 or not check.runs_once:
                    yield from checks.check_findings(check, scope, self._inventory)

    def _selects(self, image: Component) -> bool:
        """Says whether the run has the tasks that install it, most of which run on the first control-plane host."""
        if image.variable == "kube_version" or image.name == ETCD:
            tags = ["control-plane", "master"]
        elif image.is_network or image.name.startswith(self._network):
            tags = ["network", self._network]
        else:
            tags = ["apps", image.name]
        return self._server in self._play.hosts_in("kube_control_plane") and self._play.selects(tags)

    def _settings(self, hosts: Sequence[str]) -> NodeSettings:
        scope = self._scope(hosts[0])
        runtime = components.named_component(scope, str(scope.value("container_manager")), self._chosen)
        is_deployed = components.is_true(scope.value("deploy_container_engine", True))
        extra = scope.value("kubelet_config_extra_args") or {}
        if not isinstance(extra, Mapping):
            name = "kubelet_config_extra_args"
            raise UserError(f"{name} must be a mapping, and is none for {hosts[0]}. {self._inventory.advice([name])}")
        fails_on_v1 = extra.get("failCgroupV1", scope.value("kubelet_fail_cgroup_v1", True))
        gates = scope.value("kubelet_feature_gates") or scope.value("kube_feature_gates") or ()
        return NodeSettings(
            [self._nodes[host] for host in hosts],
            runtime._replace(is_selected=is_deployed and self._play.selects(["container-engine", runtime.name])),
            not components.is_true(fails_on_v1),
            [*(str(gate).partition("=")[0] for gate in gates), *map(str, extra.get("featureGates", ()))],
        )

    def _changed_defaults(
        self, earlier: Iterable[KnownRelease], declared: dict[str, str], unused: list[str]
    ) -> dict[str, list[str]]:
        return {item.release.tag: changed_defaults(item.variables, declared, self._chosen, unused) for item in earlier}


def _planned_version(scope: Scope, checkout: Release, planned: str) -> Json:
    """Gives kube_version the version of a plan that names it in another variable, or names only the minor version."""
    version = parse_version(planned, "kube_version", may_be_minor=True)
    if version is None or (planned == str(scope.value("kube_version")) and not version.is_channel):
        return {}
    written = [text for text in components.kubernetes_versions(scope) if numbers_in(text) == version]
    nearest = checkout.kubernetes_of(version.minor) if version.is_channel else "".join(written)
    return {"kube_version": nearest or planned}


def _unused_prefixes(enabled: Iterable[str], disabled: Iterable[str]) -> list[str]:
    """Returns how the variables of the components that are off begin."""

    def prefix(name: str) -> str:
        words = name.replace("-", "_").split("_")
        return "_".join(words[: 2 if words[0] == "kube" else 1]) + "_"

    return sorted(set(map(prefix, disabled)) - set(map(prefix, enabled)))


def _with_nothing_installed(run: KubesprayRun) -> KubesprayRun:
    return replace(
        run,
        etcd=None,
        images=[image._replace(version="") for image in run.images],
        settings=[item._replace(runtime=item.runtime._replace(version="")) for item in run.settings],
    )
