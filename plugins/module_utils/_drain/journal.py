"""Writes to nodes. Each change goes in one request with the mark that lets any later run undo it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from .._kube.api import Api
from .._kube.kinds import path_of
from .._model.errors import UserError
from .._model.marks import FIELD_MANAGER, SOFT_TAINT, Cordon, Finished, Heartbeat, Mark, SoftTaint, annotate
from .._model.node import Node, parse_node
from .._model.raw import Json, dig
from .lock import timestamp


def _path(name: str) -> str:
    return path_of("Node", name=name)


def _patch(annotations: Json, **spec: object) -> Json:
    return {"metadata": {"annotations": annotations}, **({"spec": spec} if spec else {})}


def cordon(api: Api, name: str, record: Cordon, heartbeat: Heartbeat | None, *, adopt: bool) -> None:
    """Whose cordon it is gets decided on the very version of the node that is written."""

    def change(raw: Json) -> Json:
        node = parse_node(raw)
        owned = node.cordon.owned if node.cordon else not node.unschedulable
        written = replace(record, owned=True, adopted=True) if adopt and not owned else replace(record, owned=owned)
        return _patch(annotate(written, *([heartbeat] if heartbeat else [])), unschedulable=True)

    api.update(_path(name), change)


def beat(api: Api, name: str, run: str) -> None:
    def change(raw: Json) -> Json | None:
        heartbeat = parse_node(raw).heartbeat
        return _patch(annotate(Heartbeat(run, int(api.now())))) if heartbeat and heartbeat.run == run else None

    api.update(_path(name), change)


def rest(api: Api, name: str, phase: str) -> None:
    """Ends a run's work on a node that stays cordoned."""

    def change(raw: Json) -> Json:
        record = parse_node(raw).cordon
        return _patch(annotate(*([replace(record, phase=phase)] if record else []), remove=(Heartbeat,)))

    api.update(_path(name), change)


def has_cordon_marks(node: Node) -> bool:
    return bool(node.cordon or node.cordon_is_stale or node.heartbeat)


def uncordon(api: Api, name: str) -> bool:
    """Removes our marks, and lifts the cordon if it is ours."""

    def change(raw: Json) -> Json | None:
        node = parse_node(raw)
        spec = {"unschedulable": None} if node.cordon and node.cordon.owned else {}
        return _patch(annotate(remove=(Cordon, Heartbeat)), **spec) if has_cordon_marks(node) else None

    return api.update(_path(name), change)


def set_soft_taint(api: Api, name: str, run: str | None) -> bool:
    """With no run, removes it."""

    def change(raw: Json) -> Json | None:
        taints = dig(raw, "spec", "taints") or []
        others = [taint for taint in taints if taint["key"] != SOFT_TAINT]
        if run:
            return _patch(annotate(SoftTaint(run)), taints=[*others, {"key": SOFT_TAINT, "effect": "PreferNoSchedule"}])
        marked = others != taints or parse_node(raw).soft_taint
        return _patch(annotate(remove=(SoftTaint,)), taints=others or None) if marked else None

    return api.update(_path(name), change)


def set_finished(api: Api, name: str, roll: str | None) -> None:
    marks: tuple[Mark, ...] = (Finished(roll),) if roll else ()
    api.patch(_path(name), _patch(annotate(*marks, remove=(Finished,))))


def record_event(api: Api, node: Node, reason: str, message: str, *, warning: bool = False) -> None:
    """A courtesy to whoever describes the node, and never worth failing for."""
    now = timestamp(api.now())
    event = {
        "metadata": {"generateName": f"{node.name[:200]}."},
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid},
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message[:1000],
        "source": {"component": FIELD_MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    with suppress(UserError):
        api.send("POST", "/api/v1/namespaces/default/events", event)
