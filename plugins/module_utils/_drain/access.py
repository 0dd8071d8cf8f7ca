# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Asks for every permission that a drain needs before it changes anything."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._forecast.move import DELETE, EVICT, HAND_OVER, Move
from .._kube.api import Api
from .._kube.kinds import KINDS
from .._kube.reader import parallel_map
from .._model.errors import UserError
from .._model.policy import Policy
from .._model.text import listed
from .lock import LOCK_NAME, LOCK_NAMESPACE


class Right(NamedTuple):
    verb: str
    resource: str
    group: str = ""
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}" + (f" in {self.namespace}" if self.namespace else "")


def rights_for(nodes: Sequence[str], moves: Sequence[Move], policy: Policy, watched: Iterable[str]) -> set[Right]:
    """Returns the rights that a drain needs. `nodes` are all that it writes to: those to drain, and those to taint."""
    rights = {Right(verb, "nodes", name=name) for verb in ("get", "patch") for name in nodes}
    rights |= {Right("watch", KINDS[kind].resource, KINDS[kind].group) for kind in watched}
    lease = Right("create", "leases", "coordination.k8s.io", LOCK_NAMESPACE)
    rights |= {lease, *(lease._replace(verb=verb, name=LOCK_NAME) for verb in ("get", "patch", "delete"))}
    for move in moves:
        deletes = move.method == DELETE or len(move.budgets) > 1 or policy.on(move.pod.node).disable_eviction
        if move.method in (EVICT, DELETE, HAND_OVER):
            verb, resource = ("delete", "pods") if deletes else ("create", "pods/eviction")
            rights |= {Right(verb, resource, "", move.pod.namespace), Right("get", "pods", "", move.pod.namespace)}
        if move.method == HAND_OVER:
            rights.add(Right("patch", "pods", "", move.pod.namespace))
    return rights


def require(api: Api, rights: set[Right]) -> None:
    def granted(right: Right) -> bool:
        resource, _, subresource = right.resource.partition("/")
        review = {"spec": {"resourceAttributes": {**right._asdict(), "resource": resource, "subresource": subresource}}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return bool(api.with_retries(lambda: api.send("POST", path, review))["status"]["allowed"])

    if granted(Right("*", "*", "*")):
        return
    broad = sorted({right._replace(namespace="", name="") for right in rights})
    everywhere = {right for right, allowed in zip(broad, parallel_map(granted, broad)) if allowed}
    narrow = sorted(right for right in rights if right._replace(namespace="", name="") not in everywhere)
    missing = [str(right) for right, allowed in zip(narrow, parallel_map(granted, narrow)) if not allowed]
    if missing:
        raise UserError(f"Missing permission: {listed(missing, most=12)}. Nothing was changed.")
