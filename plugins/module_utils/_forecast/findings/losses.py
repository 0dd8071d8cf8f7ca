# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What an eviction would destroy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from ..._model.cluster import Cluster
from ..._model.ecosystem import SAFE_VOLUMES
from ..._model.finding import BLOCKER, Finding
from ..._model.policy import Policy, accepted
from ..._model.text import listed
from ..move import Move
from .notes import Note, about_move
from .volumes import DataVolume, data_host_paths, data_volumes


def loss_findings(cluster: Cluster, move: Move, policy: Policy) -> Iterator[Finding]:
    pod = move.pod
    if cluster.is_unmanaged(pod):
        message = f"Pod {pod.key} has no controller, so nothing would bring it back."
        remedy = "Put it under a Deployment, or delete it. If allowed, it is saved first."
        yield about_move(move, policy, ("unmanaged_pod", BLOCKER, message, remedy))
    if reason := _why_it_shuts_down(cluster, move):
        message = f"The virtual machine {pod.namespace}/{move.workload.name} would not be migrated: {reason}."
        remedy = "Set evictionStrategy: LiveMigrate, on disks that other nodes can reach. Or stop it yourself first."
        yield about_move(move, policy, ("vm_shutdown", BLOCKER, message, remedy))
    if claims := deleted_claims(cluster, move):
        message = (
            f"Someone has deleted the claim {listed(claims)}, which lasts only as long as pod {pod.key}. "
            "An eviction ends the claim, and its data goes with it."
        )
        remedy = "Copy the data first, or set its PersistentVolume's persistentVolumeReclaimPolicy to Retain."
        yield about_move(move, policy, ("claim_deleted", BLOCKER, message, remedy))
    if empty_dirs := data_volumes(pod):
        described = {volume.name: _described(cluster, move, volume) for volume in empty_dirs}
        yield from _about_volumes("emptydir_data", move, policy, described, _emptydir_note)
    if host_paths := _host_paths_left_behind(cluster, move):
        yield from _about_volumes("hostpath_data", move, policy, host_paths, _hostpath_note)


def deleted_claims(cluster: Cluster, move: Move) -> list[str]:
    return [key for key in move.pod.claims if key in cluster.claims and cluster.claims[key].deleting]


def _described(cluster: Cluster, move: Move, volume: DataVolume) -> str:
    size = cluster.volume_sizes.get((move.pod.uid, volume.name))
    return f"{volume.name} ({volume.path}{'' if size is None else f', {size / 2**20:,.1f} MiB'})"


def _about_volumes(
    code: str, move: Move, policy: Policy, volumes: Mapping[str, str], note: Callable[[Move, Mapping[str, str]], Note]
) -> Iterator[Finding]:
    """Yields the findings on a pod's volumes. A rule that names a volume accepts that one, and the others block."""
    rules = {name: policy.allowing_volume(code, move.pod, move.workload.name, name) for name in volumes}
    if allowed := {name: text for name, text in volumes.items() if rules[name]}:
        used = [rule for name in allowed for rule in rules[name]]
        yield accepted(about_move(move, policy, note(move, allowed)), used)
    if others := {name: text for name, text in volumes.items() if not rules[name]}:
        yield about_move(move, policy, note(move, others))


def _emptydir_note(move: Move, volumes: Mapping[str, str]) -> Note:
    message = f"Pod {move.pod.key} would lose the data in its emptyDir {listed(volumes.values())}."
    remedy = f"Use a persistent volume or, if it is scratch, annotate the pod {SAFE_VOLUMES}: {','.join(volumes)}."
    return "emptydir_data", BLOCKER, message, remedy


def _hostpath_note(move: Move, volumes: Mapping[str, str]) -> Note:
    message = (
        f"Pod {move.pod.key} would start on another node with an empty directory: its volume "
        f"{listed(volumes.values())} is a hostPath, and nothing ties the pod to {move.pod.node}."
    )
    remedy = f"Give the pod a nodeSelector for {move.pod.node}, or move the data to a volume that other nodes reach."
    return "hostpath_data", BLOCKER, message, remedy


def _host_paths_left_behind(cluster: Cluster, move: Move) -> dict[str, str]:
    if not move.target:
        return {}
    # Several replicas of a Deployment, each on a directory of its own, do not rely on what is in it.
    is_unique = move.workload.replicas == 1 or move.workload.kind == "StatefulSet"
    found = {name: f"{name} ({path})" for name, path in data_host_paths(move.pod) if is_unique}
    for name in move.pod.spec.volumes.claims:
        claim = cluster.claims.get(f"{move.pod.namespace}/{name}")
        volume = cluster.volumes.get(claim.volume) if claim else None
        if volume and volume.host_path:
            found[name] = f"{name} ({volume.host_path})"
    return found


def _why_it_shuts_down(cluster: Cluster, move: Move) -> str:
    if not move.pod.runs_a_virtual_machine:
        return ""
    machine = cluster.virtual_machines.get(f"{move.pod.namespace}/{move.workload.name}")
    if machine is None:  # older releases of KubeVirt give a budget to each machine that they would migrate
        return "" if move.budgets else "its VirtualMachineInstance could not be read, so that is not certain"
    if machine.eviction_strategy in ("", "None"):
        return "it has no eviction strategy, so KubeVirt shuts it down"
    return "" if machine.eviction_strategy == "External" else machine.why_not_migratable
