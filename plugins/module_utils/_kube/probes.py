# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads that are no list of objects: readiness, metrics, and what a kubelet says of itself."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from urllib.parse import quote

from .._model.errors import UserError
from .._model.observations import DEFAULT_ETCD_QUOTA, Disk, KubeletFacts, Readiness, metric_values
from .._model.raw import Json, dig
from .api import METADATA, Api
from .errors import ApiError, UnreachableError
from .kinds import path_of

_KUBELET_TIMEOUT = 5
_FAILURES_OF_ADMISSION = ("error looking up service account", "failed calling webhook", "request did not complete")
_ENDING_GATE = re.compile(r'^kubernetes_feature_enabled\{name="(\w+)",stage="(?:DEPRECATED)?"\}', re.MULTILINE)


def readiness(api: Api) -> Readiness:
    try:
        api.text("/readyz?verbose")
    except ApiError as error:
        if error.code in (401, 403):
            raise
        return Readiness(tuple(re.findall(r"\[-\](\S+)", error.message)) or (f"HTTP {error.code}",))
    return Readiness(())


def _ask_kubelet(api: Api, node: str, path: str) -> Json | str:
    """Returns the kubelet's answer, or why there is none."""
    try:
        answer: Json = json.loads(api.text(f"{path_of('Node', name=node)}/proxy/{path}", _KUBELET_TIMEOUT))
    except (UserError, ValueError) as error:
        return error.message if isinstance(error, ApiError) else str(error)
    return answer


def kubelet_config(api: Api, node: str) -> Json | str:
    answer = _ask_kubelet(api, node, "configz")
    return answer if isinstance(answer, str) else answer.get("kubeletconfig") or "its /configz is empty"


def disks(api: Api, node: str) -> list[Disk] | str:
    answer = _ask_kubelet(api, node, "stats/summary")
    if isinstance(answer, str):
        return answer
    found = {"root": dig(answer, "node", "fs"), "image": dig(answer, "node", "runtime", "imageFs")}
    return [
        Disk(name, stats["availableBytes"], stats["capacityBytes"])
        for name, stats in found.items()
        if stats and stats.get("capacityBytes") and "availableBytes" in stats
    ]


def kubelet_facts(api: Api, node: str, *, changes_version: bool, changes_minor: bool) -> KubeletFacts:
    found = disks(api, node) if changes_version else []
    if isinstance(found, str):
        return KubeletFacts(error=found)
    try:
        metrics = api.text(f"{path_of('Node', name=node)}/proxy/metrics", _KUBELET_TIMEOUT)
    except UserError as error:
        return KubeletFacts(disks=tuple(found), error=error.message if isinstance(error, ApiError) else str(error))
    gates = dig(kubelet_config(api, node), "featureGates") if changes_minor else None
    cgroup = metric_values(metrics, "kubelet_cgroup_version")
    ending = tuple(name for name in _ENDING_GATE.findall(metrics) if name in gates) if gates else ()
    lifetimes = metric_values(metrics, "kubelet_certificate_manager_(?:client|server)_ttl_seconds")
    lasts = min(filter(math.isfinite, lifetimes), default=None)
    return KubeletFacts(int(max(cgroup, default=0)), ending, tuple(found), certificate_lasts=lasts)


def volume_sizes(api: Api, node: str) -> dict[tuple[str, str], int]:
    """Returns the bytes in use by pod UID and volume name, or nothing if the kubelet does not tell."""
    answer = _ask_kubelet(api, node, "stats/summary")
    pods = [] if isinstance(answer, str) else answer.get("pods") or []
    return {
        (pod["podRef"]["uid"], volume["name"]): volume["usedBytes"]
        for pod in pods
        for volume in pod.get("volume") or ()
        if "usedBytes" in volume
    }


def admission_refusal(api: Api, pod: Json) -> str:
    """Returns why admission refuses this pod in a dry run, or "" if it does not, or if we may not ask."""
    path = f"{path_of('Pod', pod['metadata']['namespace'])}?dryRun=All"
    try:
        api.send("POST", path, pod)
    except ApiError as error:
        # A quota is no refusal: the old pod frees its share, and the forecast counts that.
        is_refusal = error.is_denial or any(text in error.message for text in _FAILURES_OF_ADMISSION)
        return error.message.split("is forbidden: ", 1)[-1].rstrip(".") if is_refusal else ""
    except UnreachableError as error:
        return f"admission did not answer a dry run ({error})" if _answers(api) else ""
    return ""


def _answers(api: Api) -> bool:
    try:
        return bool(api.text("/version"))
    except UserError:
        return False


def exists(api: Api, kind: str, namespace: str, name: str) -> bool | None:
    """Says whether a ConfigMap or a Secret exists, without asking for its content. Returns None if we may not ask."""
    try:
        return api.find(f"/api/v1/namespaces/{quote(namespace)}/{kind.lower()}s/{quote(name)}", METADATA) is not None
    except ApiError:
        return None


def api_metrics(api: Api) -> tuple[str, str]:
    """Returns the text of the API server's metrics, or else why there is none."""
    try:
        return api.with_retries(lambda: api.text("/metrics")), ""
    except ApiError as error:
        return "", "it needs get on /metrics" if error.code == 403 else error.message


def etcd_quota(api: Api) -> int:
    """Returns etcd's smallest quota by the flags of its static pods, or 0 if there are none."""
    pods = api.items(path_of("Pod", "kube-system"), {"labelSelector": "component=etcd"})
    commands = [str(pod["spec"]["containers"][0]) for pod in pods if "--config-file" not in str(pod["spec"])]
    quotas = (re.search(r"--quota-backend-bytes=([1-9]\d*)", command) for command in commands)
    return min((int(quota[1]) if quota else DEFAULT_ETCD_QUOTA for quota in quotas), default=0)


def kubeadm_settings(api: Api) -> dict[str, str]:
    """Returns `podSubnet`, `serviceSubnet` and `etcd`, a pinned image tag, if kubeadm's ConfigMap may be read."""
    try:
        config = api.find("/api/v1/namespaces/kube-system/configmaps/kubeadm-config")
    except ApiError:
        return {}
    text = dig(config, "data", "ClusterConfiguration") or ""
    subnets = re.findall(r"""^\s+(podSubnet|serviceSubnet): *["']?([0-9a-fA-F.:/,]+)""", text, re.MULTILINE)
    return dict(subnets + re.findall(r"""^(etcd):\n(?: .*\n)*? +imageTag: *["']?([\w.-]+)""", text, re.MULTILINE))


def served_groups(api: Api) -> dict[str, list[str]]:
    """Returns the versions of each API group, the preferred one first."""
    return {group["name"]: [item["version"] for item in group["versions"]] for group in api.get("/apis")["groups"]}


def custom_objects(api: Api, group: str, versions: Sequence[str], resource: str) -> list[Json] | None:
    """Lists the objects from the first version that has the resource. Returns None if they may not be listed."""
    for version in versions:
        try:
            return api.items(f"/apis/{group}/{version}/{resource}")
        except ApiError as error:
            if error.code != 404:
                return None
    return []
