# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What only a live cluster can add to a forecast: whether a new pod could start, and the size of the data at stake."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._forecast.findings.volumes import data_volumes
from .._forecast.move import is_drained
from .._kube import probes
from .._kube.api import Api
from .._kube.policies import read_other_policies
from .._kube.reader import parallel_map, read_leader_leases
from .._model.cluster import Cluster
from .._model.pod import Pod
from .._model.policy import Policy
from .._model.raw import Json
from .._model.spec import references_of
from .._model.workload import WORKLOAD_GROUPS, Workload
from .operation import Call

_MOST_KUBELETS = 32


def add_live_facts(
    call: Call, api: Api, cluster: Cluster, nodes: Iterable[str], policy: Policy, *, asks_admission: bool
) -> None:
    cluster.own_pod = call.controller.pod_name
    pods = [pod for name in nodes for pod in cluster.pods_on(name) if is_drained(pod, policy)]
    at_stake = (pod for pod in pods if data_volumes(pod) and cluster.nodes[pod.node].ready)
    blocked = {pod.node for pod in at_stake if not policy.allowing("emptydir_data", pod, cluster.workload_of(pod).name)}
    for sizes in parallel_map(lambda name: probes.volume_sizes(api, name), sorted(blocked)[:_MOST_KUBELETS], 16):
        cluster.volume_sizes.update(sizes)
    _look_for_references(api, cluster, pods)
    if any(len(cluster.members(cluster.workload_of(pod))) > 1 for pod in pods):
        read_leader_leases(api, cluster)
    if policy.hands_over and any(map(cluster.services_of, pods)):
        read_other_policies(api, cluster)
    if asks_admission:
        trials = dict(_trial_pods(cluster, pods))
        refusals = parallel_map(lambda trial: probes.admission_refusal(api, trial), trials.values())
        cluster.admission_refusals = {uid: refusal for uid, refusal in zip(trials, refusals) if refusal}


def _look_for_references(api: Api, cluster: Cluster, pods: Iterable[Pod]) -> None:
    """Notes the missing ConfigMaps and Secrets that a workload's last Ready pod needs.

    With more Ready pods, the first replacement shows whether they can start.
    """
    wanted = []
    for pod in pods:
        owner = cluster.workloads.get(pod.owner_uid) if pod.healthy and not pod.runs_once else None
        if owner and owner.template and cluster.ready_count(cluster.workload_of(pod)) == 1:
            wanted += [(owner, kind, name) for kind, name in sorted(references_of(owner.template["spec"]))]
    objects = list({(kind, owner.namespace, name) for owner, kind, name in wanted})
    exists = dict(zip(objects, parallel_map(lambda item: probes.exists(api, *item), objects)))
    for owner, kind, name in wanted:
        if exists[kind, owner.namespace, name] is None:
            message = f"Missing permission: get {kind.lower()}s. A last pod may need a {kind} that is gone."
            cluster.unchecked[kind] = message
        elif not exists[kind, owner.namespace, name]:
            cluster.missing_references.setdefault(owner.uid, []).append(f"{kind} {name}")


def _trial_pods(cluster: Cluster, pods: Iterable[Pod]) -> Iterator[tuple[str, Json]]:
    for uid, pod in {pod.owner_uid: pod for pod in pods if pod.healthy and not pod.runs_once}.items():
        owner = cluster.workloads.get(uid)
        if owner and owner.template:
            yield uid, trial_pod(owner, owner.template, pod)


def trial_pod(owner: Workload, template: Json, pod: Pod) -> Json:
    """Returns a new pod as its controller would send it."""
    version = f"{WORKLOAD_GROUPS[owner.kind]}/v1".lstrip("/")
    reference = {"apiVersion": version, "kind": owner.kind, "name": owner.name, "uid": owner.uid, "controller": True}
    meta = {**(template.get("metadata") or {}), "namespace": owner.namespace, "ownerReferences": [reference]}
    meta.update(name=None, generateName=f"{owner.name}-")
    spec = dict(template["spec"])
    if owner.kind == "StatefulSet":  # its claims are not in its template
        meta.update(name=pod.name, labels={**pod.labels, **(meta.get("labels") or {})})
        volumes = spec.get("volumes") or []
        containers = (*spec["containers"], *(spec.get("initContainers") or ()))
        used = {
            use["name"]
            for item in containers
            for key in ("volumeMounts", "volumeDevices")
            for use in item.get(key) or ()
        }
        claims = sorted(used - {volume["name"] for volume in volumes})
        spec["volumes"] = [
            *volumes,
            *({"name": n, "persistentVolumeClaim": {"claimName": f"{n}-{pod.name}"}} for n in claims),
        ]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": spec}
