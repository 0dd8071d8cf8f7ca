# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the new programs are tried with before any drain, and the findings that come of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...module_utils._health.issue import about_node
from ...module_utils._kubeadm.trial import API_SERVER, CONTROLLER_MANAGER, IGNORED, SCHEDULER, UNTRIED
from ...module_utils._model.finding import BLOCKER, WARNING, Finding
from ...module_utils._model.policy import parse_policy
from ...module_utils._model.raw import Json, dig
from ...module_utils._model.text import listed
from ...module_utils._operations.operation import result_of
from ...module_utils._report.findings import listing
from .._play import Play, Store
from .._roll.state import Run

_SECTIONS = {API_SERVER: "apiServer", CONTROLLER_MANAGER: "controllerManager", SCHEDULER: "scheduler"}


def control_plane_flags(cluster_configuration: Json) -> dict[str, list[str]]:
    """Returns, by program, the flags that kubeadm's configuration adds. kubeadm's own go with its version."""

    def pairs(arguments: Any) -> Iterable[tuple[str, object]]:
        # They are a mapping up to v1beta3, and a list from v1beta4.
        return arguments.items() if isinstance(arguments, dict) else ((a["name"], a["value"]) for a in arguments)

    return {
        program: [f"--{name}={value}" for name, value in pairs(dig(cluster_configuration, section, "extraArgs") or ())]
        for program, section in _SECTIONS.items()
    }


def image_of(program: str, cluster_configuration: Json, version: str) -> str:
    return f"{cluster_configuration.get('imageRepository') or 'registry.k8s.io'}/{program}:{version}"


def trial_findings(node: str, complaints: Iterable[Sequence[str]], places: Mapping[str, str]) -> Iterator[Finding]:
    """`places` says where each program's settings are changed."""
    untried: dict[str, str] = {}
    for program, kind, text in complaints:
        if kind == UNTRIED:
            untried.setdefault(program, text)
        elif kind == IGNORED:
            message = f"The new {program} would ignore the field {text} of its configuration on {node}."
            yield about_node(node, "setting_refused", message, f"Correct it in {places[program]}.", WARNING)
        else:
            message = f"The new {program} would not start on {node}: {text.rstrip('.')}."
            yield about_node(node, "setting_refused", message, f"Correct or remove that in {places[program]}.")
    if untried:
        message = f"The settings of {listed(untried)} were not tried on {node}: {next(iter(untried.values()))}."
        yield about_node(node, "not_checked", message, "", WARNING)


def tell_of_host(play: Play, store: Store[Run], node: str, findings: Iterable[Finding]) -> Json:
    """Applies the host's allow rules, prints what does not stop it, and returns the task's result."""
    policy = parse_policy({"allow": play.variables(play.host).items("safeupgrade_allow")})
    judged = list(map(policy.judge, findings))
    result = result_of(judged, f"What the upgrade would do to {node}")
    if others := [finding for finding in result["findings"] if finding["severity"] != BLOCKER]:
        play.show(listing(f"On {node}, as warnings or as allowed:", others))
    with store.edit() as run:
        if run.current and play.host in run.current.nodes:
            run.current.nodes[play.host].log.note_rules(node, judged)
    return {"failed": result["failed"], "msg": result["msg"]}
