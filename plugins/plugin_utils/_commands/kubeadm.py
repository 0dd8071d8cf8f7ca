# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Checks on a kubeadm node itself what the upgrade would lose, and what would break the node."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import yaml

from ...module_utils._health.issue import about_node
from ...module_utils._kubeadm.configuration import KUBELET_CONFIG, MANIFESTS, flag_in
from ...module_utils._kubeadm.edits import edits_in
from ...module_utils._kubeadm.trial import API_SERVER, CONTROLLER_MANAGER, KUBELET, PROXY, REFUSED, SCHEDULER
from ...module_utils._model.errors import UserError
from ...module_utils._model.finding import BLOCKER, WARNING, Finding
from ...module_utils._model.raw import Json, dig
from ...module_utils._model.version import Version, parse_version
from ...module_utils._operations import kubeadm_node
from ...module_utils._plan.breakage import NO_CGROUP_V1, on_cgroup_v1
from .._play import Play, Store
from .._roll.state import Roll, Run, node_names
from .._variables import Variables
from .kubeadm_command import leads_upgrade
from .trial import control_plane_flags, image_of, tell_of_host, trial_findings

_KEEP_IT = {
    "kubelet": "Put it in the ConfigMap kube-system/kubelet-config, or in a patch (kubeadm_upgrade_patches).",
    "": "Put it in the ConfigMap kube-system/kubeadm-config, or in a patch (kubeadm_upgrade_patches).",
}
_PLACES = {
    **dict.fromkeys((API_SERVER, CONTROLLER_MANAGER, SCHEDULER), "the ConfigMap kube-system/kubeadm-config"),
    KUBELET: "the kubelet's flags, or the ConfigMap kube-system/kubelet-config",
    PROXY: "the ConfigMap kube-system/kube-proxy",
}
_DEFAULT_KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}


def check_kubeadm_node(play: Play, store: Store[Run]) -> Json:
    variables = play.variables(play.host)
    node = variables.text("safeupgrade_node")
    leads = leads_upgrade(variables, is_next=_goes_first(variables, store.read().current))
    arguments = list(map(str, variables.items(f"kubeadm_upgrade_{'apply' if leads else 'node'}_args")))
    shared = {
        "version": variables.text("kubeadm_upgrade_version"),
        "directory": variables.text("__kubeadm_upgrade_staging"),
    }

    def on_node(part: str, **options: object) -> Json:
        result = play.call(kubeadm_node.OPERATION, {"part": part, **shared, **options})
        if result.get("failed"):
            raise UserError(result["msg"])
        return result

    patches = variables.text("kubeadm_upgrade_patches") or next(iter(_options_in(arguments, "patches")), "")
    found = on_node("configuration", patches=patches, etcd="false" not in _options_in(arguments, "etcd-upgrade"))
    findings = [*edit_findings(node, found), *cgroup_findings(node, found, parse_version(shared["version"], "version"))]
    if not play.is_check:  # check mode has downloaded nothing
        # Once the upgrade has begun, the node may be in the very state that it is to be brought out of.
        preflights = [] if found["has_started"] else preflight_commands(shared["version"], arguments, leads=leads)
        cluster = _parsed(
            "kubeadm's configuration", str(dig(variables.value("__kubeadm_upgrade_config"), "stdout") or "")
        )
        settings, kubelets = trial_settings(found, cluster, shared["version"]), [f"{shared['directory']}/kubelet"]
        tried = on_node("try_programs", settings=json.dumps(settings), kubelets=kubelets, preflights=preflights)
        findings += refusal_findings(node, tried["complaints"])
        findings += kubeadm_findings(node, tried["preflight"], shared["version"])
    return tell_of_host(play, store, node, findings)


def _goes_first(variables: Variables, roll: Roll | None) -> bool:
    """Returns whether the roll takes this node before every other node of the control plane."""
    in_order = node_names(roll.nodes.values()) if roll else []
    servers = [node for node in in_order if node in variables.items("safeupgrade_control_plane_nodes")]
    return servers[:1] == [variables.text("safeupgrade_node")]


def preflight_commands(version: str, arguments: Sequence[str], *, leads: bool) -> list[list[str]]:
    """Returns the arguments of kubeadm upgrade that make its checks, and change nothing."""
    ignored = [f"--ignore-preflight-errors={value}" for value in _options_in(arguments, "ignore-preflight-errors")]
    # This early, kubeadm would pull the images for the old version, of which its etcd may never be used.
    # It refuses the name of a check beside "all".
    ignores_all = any("all" in flag.partition("=")[2].lower().split(",") for flag in ignored)
    no_pull = [] if ignores_all else ["--ignore-preflight-errors=ImagePull"]
    commands = [["node", "phase", "preflight", *ignored, *no_pull]]
    if leads and not {"--force", "-f"} & set(arguments):
        commands.append(["plan", version, *ignored, *(word for word in arguments if word.startswith("--allow-"))])
    return commands


def kubeadm_findings(node: str, refusal: str, version: str) -> Iterator[Finding]:
    if refusal:
        remedy = (
            "Fix that, or add --ignore-preflight-errors to kubeadm_upgrade_apply_args and kubeadm_upgrade_node_args."
        )
        yield about_node(node, "kubeadm_refuses", f"kubeadm would refuse to upgrade {node}: {refusal}", remedy)
    if version == "v1.35.0":
        message = f"kubeadm 1.35.0 can fail when it runs a second time on {node}, as in a roll that is resumed."
        yield about_node(node, "kubeadm_refuses", message, "Choose a later patch release.", WARNING)


def _options_in(arguments: Sequence[str], name: str) -> list[str]:
    return re.findall(rf"--{name}[= ](\S+)", " ".join(arguments))


def _parsed(path: str, text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:  # its text quotes the file
        raise UserError(f"{path} is not valid YAML.") from None


def edit_findings(node: str, found: Json) -> Iterator[Finding]:
    if found["has_started"]:  # the run that began the upgrade has looked, and by now the files are the new version's
        return
    if found["error"]:
        message = f"Edits by hand on {node} were not looked for: {found['error']}."
        yield about_node(node, "not_checked", message, "Compare the files with kubeadm upgrade diff.", WARNING)
    for path, text in found["regenerated"].items():
        component = "kubelet" if path == str(KUBELET_CONFIG) else PurePath(path).stem
        # A newer ConfigMap can add settings to the kubelet's file, and that loses nothing.
        edits = edits_in(
            _parsed(path, found["on_disk"][path]), _parsed(path, text), counts_removals=component != "kubelet"
        )
        for edit in edits:
            message = f"kubeadm would undo an edit to {path} on {node}: {edit}."
            remedy = _KEEP_IT.get(component, _KEEP_IT[""])
            yield Finding(
                "edit_lost",
                BLOCKER,
                "Setting",
                "",
                f"{component}/{edit.setting}",
                message,
                remedy,
                f"Node {node}",
                node,
            )


def _kubelet_settings(found: Json) -> Any:
    return _parsed("The kubelet's configuration", found["regenerated"].get(str(KUBELET_CONFIG), ""))


def cgroup_findings(node: str, found: Json, target: Version | None) -> Iterator[Finding]:
    is_tolerated = (
        dig(_kubelet_settings(found), "failCgroupV1") is False or "--fail-cgroupv1=false" in found["kubelet_arguments"]
    )
    if target and target.minor >= NO_CGROUP_V1 and found["uses_cgroup_v1"] and not is_tolerated:
        yield on_cgroup_v1(node, target)


def trial_settings(found: Json, cluster: Json | None, version: str) -> Json:
    """Returns what to try each program with. Only a node of the control plane has the `cluster`'s configuration."""
    arguments = found["kubelet_arguments"]
    if "--pod-infra-container-image" in found["kubeadms_arguments"]:  # kubeadm takes out the one that it put there
        own = f"--pod-infra-container-image={flag_in(found['kubeadms_arguments'], 'pod-infra-container-image')}"
        arguments = [word for word in arguments if word != own]
    settings = {KUBELET: {"flags": arguments, "config": _kubelet_settings(found) or _DEFAULT_KUBELET}}
    if cluster:
        for program, flags in control_plane_flags(cluster).items():
            # A patch can set the gates too.
            gates = flag_in(found["regenerated"].get(f"{MANIFESTS}/{program}.yaml", ""), "feature-gates")
            flags += [f"--feature-gates={gates}"] if gates else []
            settings[program] = {"flags": flags, "image": image_of(program, cluster, version)}
        if proxy := _parsed("kube-proxy's configuration", found["proxy"]):
            settings[PROXY] = {"flags": [], "config": proxy, "image": image_of(PROXY, cluster, version)}
    return settings


def refusal_findings(node: str, complaints: Sequence[Sequence[str]]) -> Iterator[Finding]:
    of_kubelet = [complaint for complaint in complaints if tuple(complaint[:2]) == (KUBELET, REFUSED)]
    for finding in trial_findings(node, of_kubelet, _PLACES):
        yield replace(finding, code="kubelet_would_fail")
    yield from trial_findings(node, [complaint for complaint in complaints if complaint not in of_kubelet], _PLACES)
