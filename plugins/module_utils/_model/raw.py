# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Access to API objects as the server sends them."""

from __future__ import annotations

import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

Json = dict[str, Any]
Labels = Mapping[str, str]


class Owner(NamedTuple):
    kind: str
    name: str
    uid: str
    group: str


def dig(raw: Any, *path: str) -> Any:
    """Returns the value at a path, or None where the path ends early."""
    for key in path:
        if not isinstance(raw, dict):
            return None
        raw = raw.get(key)
    return raw


def whole(value: Any, default: int = 0) -> int:
    """Returns an integer, as a file that has been through other tools may hold 3.0 or "3".

    Other text raises ValueError, so that the fault shows while the file is read.
    """
    return default if value is None else int(value)


def key_of(raw: Json) -> str:
    """Returns `namespace/name`, or the bare name of a cluster-wide object."""
    meta = raw["metadata"]
    return f"{meta['namespace']}/{meta['name']}" if meta.get("namespace") else str(meta["name"])


def controller_of(meta: Json) -> Owner | None:
    for ref in meta.get("ownerReferences") or ():
        if ref.get("controller"):
            return Owner(ref["kind"], ref["name"], ref["uid"], ref.get("apiVersion", "").rpartition("/")[0])
    return None


def condition(raw: Json, name: str) -> Json:
    conditions: list[Json] = dig(raw, "status", "conditions") or []
    for found in conditions:
        if found.get("type") == name:
            return found
    return {}


def epoch(timestamp: str) -> float:
    """Returns an API timestamp as seconds since 1970. An empty one gives 0."""
    if not timestamp:
        return 0.0
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp()  # Python 3.9 does not know the Z


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
