# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads and writes the homes of rolls."""

from __future__ import annotations

from collections.abc import Callable

from .._kube.api import Api
from .._kube.errors import ApiError
from .._kube.kinds import path_of
from .._model.annotations import Annotation, RollRecord, annotate
from .._model.cluster import Cluster
from .._model.errors import UserError
from .._model.home import LABEL, MARKS, NAMESPACE, Home, parse_home
from .._model.raw import Json
from .access import Right

RIGHTS = {Right(verb, "leases", "coordination.k8s.io", NAMESPACE) for verb in ("create", "get", "patch", "delete")}
_ATTEMPTS = 30


def home_path(name: str) -> str:
    return path_of("Lease", NAMESPACE, name)


def read_homes(api: Api, cluster: Cluster) -> list[Home]:
    leases = api.items(path_of("Lease", NAMESPACE), {"labelSelector": LABEL})
    on_nodes = (node.home for node in cluster.nodes.values() if node.home)
    return [*(parse_home("Lease", lease) for lease in leases), *on_nodes]


def set_mark(api: Api, name: str, mark: Annotation) -> None:
    """Writes a mark into a home, unless that has gone meanwhile."""
    _patch(api, name, annotate(mark))


def remove_mark(api: Api, name: str, kind: type[Annotation]) -> None:
    _patch(api, name, annotate(remove=(kind,)))


def _patch(api: Api, name: str, annotations: Json) -> None:
    api.update(home_path(name), lambda _: {"metadata": {"annotations": annotations}})


def change_home(api: Api, name: str, change: Callable[[Home], Home | None]) -> Home | None:
    """Reads a Lease, and writes what `change` makes of it, with no other write in between. None stands for no Lease."""

    def attempt() -> Home | None:
        raw = api.find(home_path(name))
        before = parse_home("Lease", raw) if raw else Home("Lease", name)
        after = change(before)
        if raw is None and after:
            annotations = {key: text for key, text in _annotations(after).items() if text}
            metadata = {"name": name, "labels": {LABEL: "true"}, "annotations": annotations}
            api.send("POST", path_of("Lease", NAMESPACE), {"metadata": metadata})
        elif raw and after is None:
            api.send("DELETE", home_path(name), {"preconditions": _version_of(raw)})
        elif raw and after and after != before:
            api.patch(home_path(name), {"metadata": {**_version_of(raw), "annotations": _annotations(after)}})
        return after

    for _ in range(_ATTEMPTS):
        try:
            return api.with_retries(attempt)
        except ApiError as error:
            if error.code not in (404, 409):
                raise
    raise UserError(f"The Lease {NAMESPACE}/{name} keeps changing, and could not be updated.")


def remove_home(api: Api, seen: Home) -> None:
    """Removes a home, unless a run has entered it since it was seen."""
    if seen.kind == "Node":
        api.patch(path_of("Node", name=seen.name), {"metadata": {"annotations": annotate(remove=MARKS)}})
    else:
        change_home(api, seen.name, lambda home: home if set(home.runs) - set(seen.runs) else None)


def _version_of(raw: Json) -> Json:
    return {"resourceVersion": raw["metadata"]["resourceVersion"]}


def _annotations(home: Home) -> Json:
    marks = filter(None, (home.running, home.pause, home.status, home.alerts, home.record))
    return annotate(*marks, remove=(*MARKS, RollRecord))
