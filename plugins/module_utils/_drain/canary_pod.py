# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Starts a short-lived pod on a canary that can get no application's pod, to see that pods start there."""

from __future__ import annotations

import re
import time
import uuid
from collections.abc import Iterable

from .._kube.api import Api
from .._kube.errors import ApiError
from .._kube.kinds import path_of
from .._model.controller import AnsibleController
from .._model.duration import format_duration
from .._model.errors import UserError
from .._model.image import parse_image
from .._model.node import Node, parse_node
from .._model.pod import PodParser
from .._model.raw import Json

LABEL = "safeupgrade.k8s/canary"
_NAMESPACE = "kube-system"
_PODS = path_of("Pod", _NAMESPACE)
_PAUSE_IMAGE = re.compile(r"(mirrored-)?pause(-(amd64|arm|arm64|ppc64le|s390x))?")
_NO_IMAGE = ("ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff")
_POLL = 0.25


def start_pod_on(api: Api, controller: AnsibleController, node: Node, timeout: float) -> str:
    """Returns "" if a pod ran on the node, or a clause that says why none can be tried. Raises if it did not start."""
    name = f"safeupgrade-k8s-canary-{uuid.uuid4().hex[:8]}"
    try:
        # Deleting the name that is not in use yet shows that the pod can be deleted afterwards.
        for leftover in (name, *_pods_on(api, node.name)):
            _delete(api, leftover)
    except ApiError as error:
        if not error.lacks_permission:
            raise
        return f"the rights to list and delete pods in {_NAMESPACE} are missing"
    if _runs_windows(node):
        return "it runs Windows"
    image, pull_policy = _pause_image(api, node)
    if not image:
        return "no node like it lists a pause image"
    pod = _manifest(name, node, image, pull_policy, timeout)
    with controller.shielded():
        try:
            return api.with_retries(lambda: _create(api, pod)) or _await_start(api, controller, node, name, timeout)
        finally:
            _delete(api, name)


def remove_leftover_pods(api: Api, nodes: Iterable[str]) -> None:
    """Deletes those that a killed run has left, which would pass for an application's."""
    for name in (name for node in nodes for name in _pods_on(api, node)):
        _delete(api, name)


def _runs_windows(node: Node) -> bool:
    return node.labels.get("kubernetes.io/os") == "windows"


def _pause_image(api: Api, node: Node) -> tuple[str, str]:
    """Returns an image and its pull policy. A kubelet lists only its largest images, so another node may name it."""

    def listed_by(one: Node) -> list[str]:
        return [image for image in one.images if _PAUSE_IMAGE.fullmatch(parse_image(image).name)]

    images, pull_policy = listed_by(node), "Never"
    if not images:
        nodes = map(parse_node, api.items(path_of("Node")))
        alike = (other for other in nodes if other.architecture == node.architecture and not _runs_windows(other))
        images, pull_policy = [image for other in alike for image in listed_by(other)], "IfNotPresent"
    # An image that was imported from a file may not be known by its digest.
    return min(images, key=lambda image: "@" in image, default=""), pull_policy


def _manifest(name: str, node: Node, image: str, pull_policy: str, timeout: float) -> Json:
    container = {
        "name": "pause",
        "image": image,
        "imagePullPolicy": pull_policy,
        "command": ["/pause"],  # so that an application's image of the same name does not run
        "resources": {"requests": {"cpu": "1m", "memory": "8Mi"}, "limits": {"cpu": "100m", "memory": "64Mi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "nodeName": node.name,
        "containers": [container],
        "restartPolicy": "Never",
        "tolerations": [{"operator": "Exists"}],
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "activeDeadlineSeconds": int(timeout) + 60,
        "terminationGracePeriodSeconds": 0,  # the object goes at once, even if the kubelet is down
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65535, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {LABEL: "true"}}, "spec": spec}


def _create(api: Api, pod: Json) -> str:
    """Returns why the pod was refused, or "" if it exists now."""
    try:
        api.send("POST", _PODS, pod)
    except ApiError as error:
        if error.lacks_permission:
            return f"the right to create pods in {_NAMESPACE} is missing"
        if error.from_webhook or error.code in (400, 403, 422):
            return f"the API server refused the pod: {error.message.rstrip('.')}"
        if error.code != 409 or "already exists" not in error.message:  # as it does after a lost reply
            raise
    return ""


def _await_start(api: Api, controller: AnsibleController, node: Node, name: str, timeout: float) -> str:
    deadline = time.monotonic() + timeout
    while True:
        controller.check()
        raw = _pods_on(api, node.name).get(name)
        if raw is None:
            return "something else deleted the pod before it ran"
        pod = PodParser().parse(raw)
        reason = pod.not_ready_reason
        if pod.ready:
            return ""
        if reason.startswith("OutOf"):
            return f"it is full ({reason})"
        if reason.startswith("NodeAffinity"):
            return f"the pods of {_NAMESPACE} are kept to other nodes ({reason})"
        if reason.startswith(_NO_IMAGE):
            return f"it cannot get the image {raw['spec']['containers'][0]['image']} ({reason})"
        if pod.finished:
            raise UserError(f"A pod failed to start on {node.name}: {_cause(api, raw, reason)}.")
        if time.monotonic() > deadline:
            within = format_duration(timeout)
            raise UserError(f"A pod did not start on {node.name} within {within}: {_cause(api, raw, reason)}.")
        time.sleep(_POLL)


def _cause(api: Api, raw: Json, reason: str) -> str:
    """Adds the pod's last warning to its reason, since only an Event tells why its sandbox or container failed."""
    query = {"fieldSelector": f"involvedObject.uid={raw['metadata']['uid']},type=Warning"}
    try:
        events = api.items(f"/api/v1/namespaces/{_NAMESPACE}/events", query)
    except ApiError:
        events = []
    last = max(events, key=lambda event: event.get("lastTimestamp") or "", default=None)
    return f"{reason} ({last.get('reason')}: {last.get('message')})" if last else reason


def _pods_on(api: Api, node: str) -> dict[str, Json]:
    query = {"labelSelector": LABEL, "fieldSelector": f"spec.nodeName={node}"}
    return {raw["metadata"]["name"]: raw for raw in api.items(_PODS, query)}


def _delete(api: Api, name: str) -> None:
    try:
        api.with_retries(lambda: api.send("DELETE", path_of("Pod", _NAMESPACE, name)))
    except ApiError as error:
        if error.code != 404:
            raise
