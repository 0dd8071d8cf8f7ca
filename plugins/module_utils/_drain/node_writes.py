# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Writes to nodes. Each change goes in one request with the mark that lets any later run undo it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from .._kube.api import Api
from .._kube.kinds import path_of
from .._model.annotations import (
    FIELD_MANAGER,
    SOFT_TAINT,
    Annotation,
    Cordon,
    Heartbeat,
    RollRecord,
    SoftTaint,
    annotate,
)
from .._model.ecosystem import KEEP_NODE
from .._model.errors import UserError
from .._model.node import Node, parse_node
from .._model.raw import Json, Labels, dig, timestamp


def _path(name: str) -> str:
    return path_of("Node", name=name)


def _patch(annotations: Json, **spec: object) -> Json:
    return {"metadata": {"annotations": annotations}, **({"spec": spec} if spec else {})}


def _replacing(raw: Json, earlier: Cordon | None, wanted: Mapping[str, Labels]) -> Json:
    """Returns the fields of a Cordon that let the uncordon restore the node's labels and annotations."""
    fields = {}
    for part in ("labels", "annotations"):
        present = raw["metadata"].get(part) or {}
        before = {key: [present[key]] if key in present else [] for key in wanted.get(part, ())}
        fields[f"replaced_{part}"] = {**before, **getattr(earlier, f"replaced_{part}", {})}
    return fields


def _restored(replaced: Mapping[str, list[str]]) -> Json:
    return {key: before[0] if before else None for key, before in replaced.items()}


def cordon(api: Api, name: str, record: Cordon, marks: Sequence[Annotation], *, adopt: bool) -> None:
    """Cordons the node, and decides whose cordon it is on the very version of the node that is written."""

    def change(raw: Json) -> Json:
        node = parse_node(raw)
        owned = node.cordon.owned if node.cordon else not node.unschedulable
        written = replace(record, owned=True, adopted=True) if adopt and not owned else replace(record, owned=owned)
        # An autoscaler would take an empty node away in the middle of a roll's work.
        keeps = KEEP_NODE if any(isinstance(mark, RollRecord) for mark in marks) else {}
        written = replace(written, **_replacing(raw, node.cordon or node.stale_cordon, {"annotations": keeps}))
        return _patch({**keeps, **annotate(written, *marks)}, unschedulable=True)

    api.update(_path(name), change)


def beat(api: Api, name: str, run: str) -> None:
    def change(raw: Json) -> Json | None:
        heartbeat = parse_node(raw).heartbeat
        return _patch(annotate(Heartbeat(run, int(api.now())))) if heartbeat and heartbeat.run == run else None

    api.update(_path(name), change)


def _labelled(raw: Json, record: Cordon, labels: Labels, *removed: type[Annotation]) -> Json:
    record = replace(record, **_replacing(raw, record, {"labels": labels}))
    return {"metadata": {"annotations": annotate(record, remove=removed), "labels": dict(labels)}}


def set_labels(api: Api, name: str, labels: Labels) -> None:
    """Gives labels to a node that has our cordon. The node keeps them until its uncordon."""

    def change(raw: Json) -> Json | None:
        record = parse_node(raw).cordon
        return _labelled(raw, record, labels) if record else None

    api.update(_path(name), change)


def set_phase(api: Api, name: str, phase: str, labels: Labels | None = None) -> None:
    """Ends a run's work on a node that stays cordoned. It has the `labels` until its uncordon."""

    def change(raw: Json) -> Json:
        record = parse_node(raw).cordon
        if record is None:
            return _patch(annotate(remove=(Heartbeat,)))
        return _labelled(raw, replace(record, phase=phase), labels or {}, Heartbeat)

    api.update(_path(name), change)


def has_cordon_marks(node: Node) -> bool:
    return bool(node.cordon or node.stale_cordon or node.heartbeat)


def _lifted(node: Node, *marks: Annotation) -> Json:
    spec = {"unschedulable": None} if node.cordon and node.cordon.owned else {}
    patch = _patch(annotate(*marks, remove=(Cordon, Heartbeat)), **spec)
    if record := node.cordon or node.stale_cordon:
        patch["metadata"]["annotations"] |= _restored(record.replaced_annotations)
        patch["metadata"]["labels"] = _restored(record.replaced_labels)
    return patch


def uncordon(api: Api, name: str) -> bool:
    """Removes our marks, and lifts the cordon if this collection set it. A roll's record stays, and nobody holds it."""

    def change(raw: Json) -> Json | None:
        node = parse_node(raw)
        if not has_cordon_marks(node):
            return None
        if node.roll:
            return _lifted(node, replace(node.roll, holder="", returned=True))
        return _lifted(node)

    return api.update(_path(name), change)


def return_to_service(api: Api, seen: Node, holder: str, *new_marks: Annotation) -> None:
    """Uncordons a node for a roll. `seen` is the node as it was when it was found to be this run's to return."""
    expected_holders = (holder, seen.roll.holder if seen.roll else "")

    def change(raw: Json) -> Json | None:
        node = parse_node(raw)
        marks = list(new_marks)
        if node.roll:
            if node.roll.holder not in expected_holders:
                raise UserError(f"Another run has just taken {node.name}, so this one leaves it cordoned.")
            marks.append(replace(node.roll, holder=holder, returned=True))
        if keeps_manual_cordon(seen):
            return _patch(annotate(*marks))
        return _lifted(node, *marks) if marks or has_cordon_marks(node) else None

    api.update(_path(seen.name), change)


def keeps_manual_cordon(node: Node) -> bool:
    """Says whether a roll took the node out when someone had drained it already."""
    return node.cordon is not None and node.cordon.manual and node.roll is not None and not node.roll.returned


def set_mark(api: Api, name: str, mark: Annotation) -> None:
    api.patch(_path(name), _patch(annotate(mark)))


def remove_mark(api: Api, name: str, kind: type[Annotation]) -> None:
    api.patch(_path(name), _patch(annotate(remove=(kind,))))


def release_hold(api: Api, name: str, holder: str) -> None:
    """Says that the run has stopped, so that the next need not guess."""

    def change(raw: Json) -> Json | None:
        record = parse_node(raw).roll
        return _patch(annotate(replace(record, holder=""))) if record and record.holder == holder else None

    api.update(_path(name), change)


def remove_record(api: Api, seen: Node) -> None:
    """Removes the roll's record from the node, unless another run has taken the node since it was seen."""

    def change(raw: Json) -> Json | None:
        record = parse_node(raw).roll
        is_the_same = record and seen.roll and record.holder in ("", seen.roll.holder)
        return _patch(annotate(remove=(RollRecord,))) if is_the_same else None

    api.update(_path(seen.name), change)


def set_soft_taint(api: Api, name: str, run: str | None) -> bool:
    """Sets the soft taint for a run, or removes it if `run` is None. Says whether the node changed."""

    def change(raw: Json) -> Json | None:
        taints = dig(raw, "spec", "taints") or []
        others = [taint for taint in taints if taint["key"] != SOFT_TAINT]
        if run:
            return _patch(annotate(SoftTaint(run)), taints=[*others, {"key": SOFT_TAINT, "effect": "PreferNoSchedule"}])
        marked = others != taints or parse_node(raw).soft_taint
        return _patch(annotate(remove=(SoftTaint,)), taints=others or None) if marked else None

    return api.update(_path(name), change)


def record_event(api: Api, node: Node, reason: str, message: str, *, warning: bool = False) -> None:
    """Records an Event for whoever describes the node. It is only a courtesy, so a failure is ignored."""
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
