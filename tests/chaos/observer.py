"""Writes the timeline, from watches of the Nodes and the pods, and from what the rest of the test notes."""

import itertools
import time
from collections.abc import Callable

from tests.lab import manifests
from tests.lab.client import Informer, wait_for
from tests.lab.cluster import Lab

from .timeline import Entry, NodeSeen, PodSeen

# No selector has this label, so a pod keeps it through a hand-over and a withdrawal.
APP_LABEL = "workload"


def _condition(item: dict, name: str) -> dict:
    return next((found for found in item["status"].get("conditions", ()) if found["type"] == name), {})


def node_seen(node: dict, *, is_gone: bool = False) -> NodeSeen:
    is_ready = _condition(node, "Ready").get("status") == "True"
    return NodeSeen(node["metadata"]["name"], is_ready, bool(node["spec"].get("unschedulable")), is_gone)


def pod_seen(pod: dict, *, is_gone: bool = False) -> PodSeen:
    meta, labels = pod["metadata"], pod["metadata"].get("labels", {})
    owners = {owner["kind"] for owner in meta.get("ownerReferences", ())}
    container = pod["status"].get("containerStatuses", [{}])[0]
    return PodSeen(
        name=f"{meta['name']}/{meta['uid'][:4]}",  # a StatefulSet's pods reuse their names
        app=labels.get(APP_LABEL, ""),
        node=pod["spec"].get("nodeName", ""),
        is_daemon="DaemonSet" in owners,
        is_ready=_condition(pod, "Ready").get("status") == "True",
        is_failing="waiting" in container.get("state", {}),
        restarts=container.get("restartCount", 0),
        is_released="Deployment" in owners,
        is_withdrawn=APP_LABEL in labels and "app" not in labels,
        is_evicted=_condition(pod, "DisruptionTarget").get("reason") == "EvictionByEvictionAPI",
        is_stopping="deletionTimestamp" in meta,
        is_gone=is_gone or pod["status"]["phase"] in ("Succeeded", "Failed"),
    )


class Observer:
    def __init__(self, lab: Lab, on_change: Callable[[Entry | None, Entry, dict], None]) -> None:
        """`on_change` gets the last entry of an object, its new entry, and the object."""
        self._lab, self._on_change = lab, on_change
        self._entries: list[Entry] = []
        self._last: dict[str, tuple[Entry, str]] = {}
        self._ticks = itertools.count()
        lab.api.create(manifests.make("ConfigMap", "clock"))
        self._informers = {
            "Node": Informer(lab.api, "Node", self._see_node),
            "Pod": Informer(lab.api, "Pod", self._see_pod),
        }
        self._catch_up()

    def note(self, entry: Entry) -> None:
        written = self._lab.api.patch("ConfigMap", "clock", {"data": {"tick": str(next(self._ticks))}})
        self._add(entry, written)

    def finish(self) -> list[Entry]:
        try:
            self._catch_up()
        finally:
            for informer in self._informers.values():
                informer.stop()
        return sorted(self._entries, key=lambda entry: entry.revision)

    def _catch_up(self) -> None:
        def versions(items) -> set[str]:
            return {item["metadata"]["resourceVersion"] for item in items}

        def is_current(kind: str) -> bool:
            return versions(self._lab.api.list(kind)) == versions(list(self._informers[kind].objects.values()))

        wait_for(lambda: all(map(is_current, self._informers)), "the watches")

    def _add(self, entry: Entry, item: dict) -> None:
        entry.revision, entry.at = int(item["metadata"]["resourceVersion"]), time.monotonic()
        self._entries.append(entry)

    def _see_node(self, change: str, node: dict) -> None:
        self._see(node_seen(node, is_gone=change == "DELETED"), node)

    def _see_pod(self, change: str, pod: dict) -> None:
        entry = pod_seen(pod, is_gone=change == "DELETED")
        entry.started_at = self._lab.kubelets.started_at.get(pod["metadata"]["uid"], 0)
        if entry.node:
            self._see(entry, pod)

    def _see(self, entry: Entry, item: dict) -> None:
        uid = item["metadata"]["uid"]
        before, text = self._last.get(uid, (None, ""))
        if repr(entry) != text:
            self._last[uid] = entry, repr(entry)
            self._add(entry, item)
            self._on_change(before, entry, item)
