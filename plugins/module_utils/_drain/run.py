# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""One drain from its cordon to its end, undone if it fails."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from .._forecast.move import AWAIT, STAY
from .._health import node_health
from .._kube.api import Api
from .._kube.reader import parallel_map
from .._model.annotations import Annotation, Cordon, Heartbeat, RollRecord
from .._model.cluster import Cluster
from .._model.controller import AnsibleController
from .._model.errors import UserError
from .._model.finding import BLOCKER, Finding
from .._model.ownership import describe
from .._model.policy import Policy
from .._model.raw import timestamp
from .._model.text import counted
from . import node_writes
from .identity import new_run
from .load_balancers import LoadBalancers
from .lock import renewing
from .loop import Drain
from .manifest import reappliable
from .pause import pause
from .pod_requests import pod_path
from .state import DrainState
from .undo import end_handovers, released_pods

_UNFINISHED = ("waiting", "draining")


class DrainRun:
    def __init__(self, api: Api, controller: AnsibleController, policy: Policy, backup_dir: str) -> None:
        self._api, self._controller, self._policy, self._backup_dir = api, controller, policy, backup_dir
        self.name = new_run()
        self.changed = False
        self.restored: set[str] = set()  # the UIDs of pods whose hand-over was undone
        self._before: dict[str, Cordon | None] = {}
        self._tainted: list[str] = []

    def save_bare_pods(self, cluster: Cluster, drain_state: DrainState) -> None:
        for pod_drain in drain_state.pod_drains.values():
            pod = pod_drain.move.pod
            is_lost = cluster.is_unmanaged(pod) and not pod.finished and pod_drain.move.method not in (STAY, AWAIT)
            raw = self._api.find(pod_path(pod)) if is_lost and not pod_drain.manifest else None
            if raw:
                path = os.path.join(self._backup_dir, f"{pod.namespace}_{pod.name[:150]}_{pod.uid[:8]}.json")
                pod_drain.manifest = self._controller.save(path, json.dumps(reappliable(raw), indent=2) + "\n", True)
                self._controller.say(f"saved the unmanaged pod {pod.key} as {pod_drain.manifest}")

    def cordon(
        self,
        cluster: Cluster,
        nodes: Sequence[str],
        drain_state: DrainState | None,
        records: Mapping[str, RollRecord],
        phase: str = "cordoned",
    ) -> None:
        """Cordons the nodes. Without a `drain_state`, no drain follows. Only a roll has `records`."""

        def write(name: str) -> None:
            node, adopt = cluster.nodes[name], self._policy.on(name).adopt_cordon
            # A rerun keeps the first record: by now the node may be half upgraded, or broken.
            record = node.cordon or self._first_record(cluster, name, phase, manual=name not in records)
            marks: list[Annotation] = []
            if name in records:
                marks.append(records[name])
                record = replace(record, manual=record.manual and not adopt)
            if drain_state:
                marks.append(Heartbeat(self.name, int(self._api.now())))
                record = replace(
                    record, phase="draining", displaced={**drain_state.displaced(name), **record.displaced}
                )
            self._before[name], self.changed = node.cordon, True
            node_writes.cordon(self._api, name, record, marks, adopt=adopt)

        parallel_map(write, nodes)

    def enter(self, nodes: Sequence[str]) -> None:
        """Says on these nodes that the run moves some of their pods, and leaves them in service."""
        self._before, self.changed = dict.fromkeys(nodes), True
        beat = Heartbeat(self.name, int(self._api.now()))
        parallel_map(lambda name: node_writes.set_mark(self._api, name, beat), nodes)

    def _first_record(self, cluster: Cluster, name: str, phase: str, *, manual: bool) -> Cordon:
        facts = node_health.facts_of(cluster, cluster.nodes[name])
        return Cordon(
            owned=True,
            phase=phase,
            by=describe(self.name),
            at=timestamp(self._api.now()),
            boot_id=facts.boot_id,
            kubelet_version=facts.kubelet_version,
            csi_drivers=facts.csi_drivers,
            static_pods=facts.static_pods,
            damage=node_health.existing_issues(cluster, cluster.nodes[name]),
            manual=manual,
            allocatable=facts.allocatable,
        )

    def drain(
        self,
        cluster: Cluster,
        versions: Mapping[str, str],
        drain_state: DrainState,
        avoid: Sequence[str],
        deadline: float,
        in_overtime: Callable[[], None],
    ) -> None:
        api, nodes = self._api, sorted(self._before)
        records = [cluster.nodes[name] for name in nodes]
        count = counted(sum(pod_drain.move.method != STAY for pod_drain in drain_state.pod_drains.values()), "pod")
        parallel_map(lambda node: node_writes.record_event(api, node, "DrainStarted", f"Moving {count}"), records)
        is_partial = self._policy.only_pods is not None
        balancers = LoadBalancers(api, cluster, nodes, 0 if is_partial else self._policy.traffic_delay)
        with renewing(lambda: parallel_map(lambda name: node_writes.beat(api, name, self.name), nodes)):
            self._tainted = list(avoid)
            parallel_map(lambda name: node_writes.set_soft_taint(api, name, self.name), avoid)
            loop = Drain(api, cluster, versions, nodes, drain_state, self._policy, self._controller)
            loop.run(deadline, lambda: self.save_bare_pods(cluster, drain_state), balancers.leave, in_overtime)
        self._lift_taints()
        phase = "cordoned" if is_partial else "drained"
        parallel_map(lambda name: node_writes.set_phase(api, name, phase, balancers.labels), nodes)
        pause(self._controller, balancers.seconds_left)
        parallel_map(lambda node: node_writes.record_event(api, node, "Drained", f"Moved {count}"), records)

    def _lift_taints(self) -> None:
        parallel_map(lambda name: node_writes.set_soft_taint(self._api, name, None), self._tainted)
        self._tainted = []

    def undo(self, cluster: Cluster, drain_state: DrainState, cause: str) -> list[Finding]:
        """Returns what could not be undone."""
        api = self._api
        api.interrupt = lambda: None
        try:
            self._end_handovers(drain_state)
            self._lift_taints()
            parallel_map(self._give_back, self._before)
        except UserError as error:
            message = f"The drain could not be undone: {error}"
            remedy = "Once the API server answers, drain again or run safe_drain with state=uncordoned."
            return [
                Finding("undo_failed", BLOCKER, "Node", "", name, message, remedy, node=name) for name in self._before
            ]
        for name in self._before.keys() & cluster.nodes.keys():
            node_writes.record_event(api, cluster.nodes[name], "DrainFailed", cause, warning=True)
        return []

    def _end_handovers(self, drain_state: DrainState) -> None:
        pods = released_pods(self._api, list(self._before))
        outcomes = end_handovers(self._api, pods, self._policy.traffic_delay)
        self.restored = {uid for uid, outcome in outcomes.items() if outcome == "restored"}
        for uid, pod_drain in drain_state.pod_drains.items():
            if outcomes.get(uid) == "handed_over":
                pod_drain.outcome = "evicted" if pod_drain.move.is_withdrawn_first else "handed_over"
                pod_drain.removed_at = self._api.now()

    def keeps_cordon(self, name: str) -> bool:
        """Says whether the node stays cordoned after a failure.

        A cordon from an earlier run that ended was meant to stay, as the node may be sick.
        """
        before = self._before.get(name)
        return not self._policy.on(name).uncordon_on_failure or (before is not None and before.phase not in _UNFINISHED)

    def _give_back(self, name: str) -> None:
        before = self._before[name]
        if self.keeps_cordon(name):
            node_writes.set_phase(
                self._api, name, before.phase if before and before.phase not in _UNFINISHED else "cordoned"
            )
        else:
            node_writes.uncordon(self._api, name)
