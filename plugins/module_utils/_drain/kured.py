# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Holds kured's lock, an annotation on its DaemonSet, so that it reboots no node during a roll."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple
from urllib.parse import quote

from .._kube.api import Api
from .._kube.errors import ApiError
from .._kube.kinds import path_of
from .._model.errors import UserError
from .._model.image import parse_image
from .._model.raw import Json, dig, epoch, timestamp
from .._plan.other_tools import KURED_IMAGE

HOLDER = "safeupgrade.k8s"
_EXPIRY = 4 * 3600
_RENEWAL = 600
_NANOSECONDS = 10**9
_DEFAULTS = {
    "ds-namespace": "kube-system",
    "ds-name": "kured",
    "lock-annotation": "weave.works/kured-node-lock",
    "concurrency": "1",
}


class KuredLock(NamedTuple):
    namespace: str
    name: str  # of the DaemonSet that has the annotation
    annotation: str
    concurrency: int  # above 1, the annotation has a list of holders


def find_locks(api: Api) -> list[KuredLock]:
    """Returns the lock of each kured that has pods, or none if DaemonSets may not be listed."""
    try:
        daemon_sets = api.items(path_of("DaemonSet"))
    except ApiError as error:
        if not error.lacks_permission:
            raise
        return []
    locks = {
        _lock_of(container, _environment(api, daemon["metadata"]["namespace"], container))
        for daemon in daemon_sets
        for container in daemon["spec"]["template"]["spec"]["containers"]
        if parse_image(container["image"]).name == KURED_IMAGE and dig(daemon, "status", "desiredNumberScheduled")
    }
    return sorted(locks)


def hold(api: Api, locks: Sequence[KuredLock], nodes: Collection[str]) -> str:
    """Takes or renews each lock. Returns one of `nodes` that kured is rebooting, and then must be called again."""
    holders = [holder for lock in locks for holder in _update(api, lock, _with_ours)]
    return next((holder for holder in holders if holder in nodes), "")


def release(api: Api, locks: Sequence[KuredLock]) -> None:
    """Gives up each lock, and leaves any other holder as it is."""
    for lock in locks:
        _update(api, lock, _without_ours)


def _environment(api: Api, namespace: str, container: Json) -> dict[str, str]:
    """Returns the container's variables, except for those that come from Secrets."""

    def config_map(name: str) -> Json:
        return dig(api.find(f"/api/v1/namespaces/{namespace}/configmaps/{quote(name, safe='')}"), "data") or {}

    variables = {}
    for source in container.get("envFrom") or ():
        if name := dig(source, "configMapRef", "name"):
            variables.update({source.get("prefix", "") + key: value for key, value in config_map(name).items()})
    for variable in container.get("env") or ():
        if reference := dig(variable, "valueFrom", "configMapKeyRef"):
            variables[variable["name"]] = config_map(reference["name"]).get(reference["key"], "")
        elif dig(variable, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace":
            variables[variable["name"]] = namespace
        else:
            variables[variable["name"]] = variable.get("value", "")
    return variables


def _lock_of(container: Json, variables: dict[str, str]) -> KuredLock:
    """Reads the settings as kured does: a variable wins over a flag, and a later flag over an earlier one."""
    line = " ".join([*container.get("command", ()), *container.get("args", ())])
    line = re.sub(r"\$\((\w+)\)", lambda match: variables.get(match[1], match[0]), line)

    def setting(flag: str) -> str:
        flags: list[str] = [_DEFAULTS[flag], *re.findall(rf"(?:^| )--{flag}[= ](\S+)", line)]
        return variables.get(f"KURED_{flag.upper().replace('-', '_')}") or flags[-1]

    concurrency = int(setting("concurrency")) if setting("concurrency").isdecimal() else 1
    return KuredLock(setting("ds-namespace"), setting("ds-name"), setting("lock-annotation"), concurrency)


def _update(api: Api, lock: KuredLock, decide: Callable[[KuredLock, Json, float], Json]) -> list[str]:
    """Writes the value that `decide` gives, if that is a change. Returns the holders of that value."""
    holders: list[str] = []

    def change(daemon: Json) -> Json | None:
        holders.clear()
        try:
            value = json.loads(dig(daemon, "metadata", "annotations", lock.annotation) or "{}")
            wanted = decide(lock, value, api.now())
            holders.extend(entry.get("nodeID", "") for entry in _entries(lock, wanted))
        except (ValueError, TypeError, AttributeError):
            return None  # kured cannot take a lock that it cannot read
        text = json.dumps(wanted) if wanted else None
        return None if wanted == value else {"metadata": {"annotations": {lock.annotation: text}}}

    try:
        api.update(path_of("DaemonSet", lock.namespace, lock.name), change)
    except ApiError as error:
        if not error.lacks_permission:
            raise
        raise UserError(
            f"Missing permission: get and patch daemonsets in {lock.namespace}, for {lock.name}. "
            "A roll holds kured's lock there, so that kured reboots no node meanwhile. See docs/rbac/kured.yml."
        ) from None
    return holders


def _entries(lock: KuredLock, value: Json) -> list[Json]:
    if lock.concurrency > 1:
        return list(value.get("locks") or ())
    return [value] if value else []


def _age(entry: Json, now: float) -> float:
    return now - epoch(re.sub(r"\.\d+", "", entry.get("created") or ""))  # Python 3.9 cannot read nanoseconds


def _with_ours(lock: KuredLock, value: Json, now: float) -> Json:
    entries = _entries(lock, value)
    live = [entry for entry in entries if not 0 < entry.get("TTL", 0) <= _age(entry, now) * _NANOSECONDS]
    others = [entry for entry in live if entry.get("nodeID") != HOLDER]
    ours = [entry for entry in live if entry.get("nodeID") == HOLDER and _age(entry, now) < _RENEWAL]
    fresh = {"nodeID": HOLDER, "created": timestamp(now), "TTL": _EXPIRY * _NANOSECONDS}
    if lock.concurrency <= 1:
        return value if others or ours else fresh
    # Every place is filled, so that none comes free when a node is back. Any expired entry would let kured in.
    if len(ours) < lock.concurrency:
        ours = [fresh] * lock.concurrency
    return {**value, "maxOwners": lock.concurrency, "locks": others + ours}


def _without_ours(_lock: KuredLock, value: Json, _now: float) -> Json:
    """Looks for ours in both formats, since kured's concurrency may have changed."""
    if value.get("nodeID") == HOLDER:
        return {}
    entries = value.get("locks") or []
    others = [entry for entry in entries if entry.get("nodeID") != HOLDER]
    if others == entries:
        return value
    if others:
        return {**value, "locks": others}
    return {key: item for key, item in value.items() if key not in ("maxOwners", "locks")}
