# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads the components that a run installs from kubespray's variables."""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import suppress

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._model.errors import UserError
from ...module_utils._model.image import parse_image
from ...module_utils._model.raw import Json
from ...module_utils._plan.kubespray.components import plain_version
from ...module_utils._plan.kubespray.run import ETCD, Component, numbers_in
from .._ansible.scope import Scope, names_in, trusted

# kubeadm installs these, so they are not among kubespray's downloads.
_OF_KUBEADM = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")
# etcd is found in other ways, and other people's pods use the images of the rest.
_NOT_ITS_OWN = (ETCD, "pod_infra", "csi_")


def is_true(value: object) -> bool:
    return bool(boolean(value, strict=False))


def kubernetes_versions(scope: Scope) -> list[str]:
    """Returns those that the checkout has checksums for, the oldest first."""
    by_architecture = scope.raw.get("kubelet_checksums") or {}
    versions = {str(text): numbers_in(str(text)) for table in by_architecture.values() for text in table}
    return [text for _, text in sorted((version, text) for text, version in versions.items() if version)]


def enabled_downloads(scope: Scope) -> Json:
    enabled = {}
    for name, download in scope.raw["downloads"].items():
        with suppress(UserError):  # Some depend on the defaults of a role that is off.
            if is_true(scope.render(download.get("enabled"))):
                enabled[name] = download
    return enabled


def images(scope: Scope, downloads: Json, chosen: Container[str]) -> Iterator[Component]:
    """Yields the images among these downloads. `chosen` are the variables that the user has set."""
    for name, download in downloads.items():
        if "repo" in download and not name.startswith(_NOT_ITS_OWN):
            with suppress(UserError):
                repository = parse_image(str(scope.render(download["repo"]))).repository
                is_network = "kube_network_plugin" in names_in(download.get("enabled"))
                yield component(scope, name, download["tag"], chosen)._replace(
                    repository=repository, is_network=is_network
                )


def kubeadms_images(scope: Scope) -> list[Component]:
    version, registry = plain_version(str(scope.value("kube_version"))), scope.value("kube_image_repo")
    return [
        Component(name, version, "kube_version", parse_image(f"{registry}/{name}").repository) for name in _OF_KUBEADM
    ]


def etcd_component(scope: Scope, chosen: Container[str]) -> Component:
    if scope.value("etcd_deployment_type") == "host":
        return named_component(scope, ETCD, chosen)
    found = component(scope, ETCD, scope.raw["downloads"][ETCD]["tag"], chosen)
    return found._replace(version=found.version.partition("-")[0])


def named_component(scope: Scope, name: str, chosen: Container[str]) -> Component:
    """Returns a program whose version is in a variable of its name."""
    return component(scope, name, trusted(f"{{{{ {name}_version }}}}"), chosen)


def component(scope: Scope, name: str, tag: object, chosen: Container[str]) -> Component:
    sources = [source for source in scope.sources(tag) if source.endswith(("_version", "_tag"))]
    own = [source for source in sources if source not in ("kube_version", "kube_major_version")]
    pinned = [source for source in own if source in chosen]
    variable = next(
        iter((*pinned, *(source for source in own if source.endswith("_version")), *own)), f"{name}_version"
    )
    try:
        version = plain_version(str(scope.render(tag)))
    except UserError:
        version = ""
    return Component(name, version if numbers_in(version) else "", variable, is_pinned=bool(pinned) or own != sources)
