# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A bare pod as a manifest that `kubectl apply` takes again."""

from __future__ import annotations

import copy

from .._model.ecosystem import RUNTIME_ANNOTATIONS
from .._model.raw import Json

# The server assigns these, and refuses or would misplace a new pod that carries them.
_ASSIGNED = ("nodeName", "priority", "preemptionPolicy", "overhead", "ephemeralContainers")
_TOKEN_VOLUME = "kube-api-access-"


def reappliable(pod: Json) -> Json:
    meta, spec = pod["metadata"], copy.deepcopy(pod["spec"])
    for name in _ASSIGNED:
        spec.pop(name, None)
    holders = [
        (spec, "volumes"),
        *((c, "volumeMounts") for c in (*spec["containers"], *spec.get("initContainers", ()))),
    ]
    for holder, key in holders:
        kept = [item for item in holder.pop(key, ()) if not item["name"].startswith(_TOKEN_VOLUME)]
        if kept:
            holder[key] = kept
    annotations = {
        key: value for key, value in meta.get("annotations", {}).items() if not key.startswith(RUNTIME_ANNOTATIONS)
    }
    identity = {
        "name": meta["name"],
        "namespace": meta["namespace"],
        "labels": meta.get("labels"),
        "annotations": annotations,
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {key: value for key, value in identity.items() if value},
        "spec": spec,
    }
