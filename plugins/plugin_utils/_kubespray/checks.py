# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Evaluates the checks that kubespray makes of the inventory, so that the plan refuses what the run would."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...module_utils._health.issue import about_cluster
from ...module_utils._model.errors import UserError
from ...module_utils._model.finding import WARNING, Finding
from ...module_utils._model.raw import Json
from ...module_utils._model.text import listed
from ...module_utils._plan.kubespray.run import Release, numbers_in
from .._ansible.scope import Scope, UndefinedError, as_template, names_in, trusted
from .components import kubernetes_versions
from .inventory import Inventory
from .tree import load_yaml

ALWAYS = "roles/validate_inventory/tasks/main.yml"
PREINSTALL = "roles/kubernetes/preinstall/tasks/0040-verify-settings.yml"
_FACT = re.compile(r"ansible_(?!limit$)")  # A cached fact may be out of date, so the run judges those.
_MAGIC = ("groups", "group_names", "hostvars", "inventory_hostname", "ansible_limit")


class Check(NamedTuple):
    name: str
    when: list[object]
    that: list[object]
    message: str
    variables: Json
    loop: object
    runs_once: bool

    @property
    def names(self) -> list[str]:
        texts = (*map(as_template, (*self.when, *self.that)), *self.variables.values())
        return [name for text in texts for name in names_in(text)]


def read_checks(path: Path) -> list[Check]:
    checks = _checks(load_yaml(path) if path.is_file() else [], [])
    return [check for check in checks if not any(map(_FACT.match, check.names))]


def _checks(tasks: Any, inherited: list[object]) -> Iterator[Check]:
    for task in tasks or ():
        when = [*inherited, *_as_list(task.get("when"))]
        yield from _checks(task.get("block"), when)
        if isinstance(options := task.get("assert") or task.get("ansible.builtin.assert"), dict):
            yield Check(
                task.get("name", ""),
                when,
                _as_list(options["that"]),
                options.get("fail_msg") or options.get("msg", ""),
                task.get("vars", {}),
                task.get("loop") or task.get("with_items"),
                bool(task.get("run_once")),
            )


def _as_list(value: Any) -> list[object]:
    return value if isinstance(value, list) else [] if value is None else [value]


def check_findings(check: Check, scope: Scope, inventory: Inventory) -> Iterator[Finding]:
    try:
        scope = scope.with_variables(trusted(check.variables)) if check.variables else scope
        items = scope.render(trusted(check.loop)) if check.loop else ()
        for own in [scope.with_variables({"item": item}) for item in items] if check.loop else [scope]:
            if all(map(own.holds, check.when)):
                yield from (_refusal(check, that, own, inventory) for that in check.that if not own.holds(that))
    except UndefinedError:
        return  # It is about what the run finds on the host.
    except UserError:
        message = f"Kubespray's check '{check.name}' cannot be evaluated, so the run may stop there."
        remedy = "Make the plan in kubespray's virtual environment, and check the types of its variables."
        yield about_cluster(check.name, "not_checked", message, remedy, WARNING)


def _refusal(check: Check, condition: object, scope: Scope, inventory: Inventory) -> Finding:
    own_words = " ".join(str(scope.render(trusted(check.message))).split()).rstrip(".")
    message = f"Kubespray stops at its check '{check.name}', which needs: {' '.join(str(condition).split())}."
    names = [name for name in scope.sources(as_template(condition)) if name not in (*_MAGIC, *check.variables, "item")]
    named = [name for name in re.findall(r"\w+", own_words) if "_" in name and name in inventory.by_name]
    remedy = inventory.advice(list(dict.fromkeys((*names, *named))))
    return about_cluster(check.name, "kubespray_refuses", f"{message} {own_words}." if own_words else message, remedy)


def version_findings(scope: Scope, checkout: Release, inventory: Inventory) -> Iterator[Finding]:
    """Judges kube_version, without which few of kubespray's other variables have a value."""
    wanted, known = str(scope.value("kube_version")), kubernetes_versions(scope)
    if not known or scope.value("kubelet_binary_checksum") is not None:
        return
    version, place = numbers_in(wanted), inventory.advice(["kube_version"]).rstrip(".")
    message = f"Kubespray {checkout.tag} cannot install Kubernetes {wanted}, since it has no checksum for that."
    if same := [text for text in known if numbers_in(text) == version]:
        message, remedy = f"Kubespray {checkout.tag} does not take kube_version as {wanted}.", f"{place} to {same[0]}."
    elif version and (newest := checkout.kubernetes_of(version.minor)):
        remedy = f"{place} to {newest}, which is its newest patch of that version."
    else:
        remedy = f"{place} to one of {listed(checkout.kubernetes)}, or use another release of kubespray."
    yield about_cluster("kube_version", "kubespray_refuses", message, remedy)


def checksum_findings(scope: Scope, downloads: Json, inventory: Inventory) -> Iterator[Finding]:
    """Finds the versions that the user has chosen, and that kubespray has no checksum for."""
    for name, download in downloads.items():
        checksum = download.get("checksum") or download.get("sha256")
        chosen = [source for source in scope.sources(checksum) if source in inventory.by_name]
        if versions := [source for source in chosen if source.endswith("_version") and source != "kube_version"]:
            try:
                scope.render(checksum)
            except UserError:
                message = f"Kubespray cannot download {name}, since it has no checksum for the version that you chose."
                remedy = f"{inventory.advice(versions)} Or set {scope.sources(checksum)[0]}."
                if scope.value(versions[0]) is None:
                    message = f"{versions[0]} has no value: it cannot be decrypted, or uses an undefined variable."
                    remedy = f"{inventory.advice(versions)} If it is in a vault, give the vault's password."
                yield about_cluster(versions[0], "kubespray_refuses", message, remedy)
