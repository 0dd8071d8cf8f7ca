"""Waits until nodes are really back."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace

from .._health import node_health
from .._health.baseline import Baseline, Damage, NodeBaseline, judged, parse_baseline, recorded_on
from .._health.cluster_health import api_damage, missing_node_damage
from .._health.kubelet_config import setting_changes
from .._health.node_health import about_node
from .._health.notices import standing_findings
from .._kube import probes
from .._kube.api import Api
from .._kube.reader import Reader, by_name, on_nodes
from .._model.cluster import Cluster
from .._model.duration import format_duration, parse_duration
from .._model.finding import INFO, NODE_CODES, Finding, blockers
from .._model.node import Node
from .._model.policy import parse_policy
from .._model.raw import Json
from .._model.selector import parse_selector
from .._model.text import listed
from .._model.version import parse_version
from .operation import (
    ALLOW,
    CONNECTION,
    NODES,
    READ_ONLY,
    Call,
    Operation,
    node_names,
    parse_percent,
    read_cluster,
    result_of,
    source_of,
    tagger_for,
)
from .waiting import until_healthy

_KINDS = ("Node", "Pod", "DaemonSet", "CSINode", "Lease")
_LEASE_DURATION = 40
_CONTROL_PLANE_STEADY = 15.0
_SLOW_START = 120.0  # in a single look, a pod must have been creating for this long to count as stuck


class _Check:
    def __init__(self, call: Call) -> None:
        params = self._params = call.params
        self._call, self.nodes, self.policy = call, node_names(params), parse_policy(params)
        self._baseline = parse_baseline(params["baseline"])
        self._version = parse_version(params["kubelet_version"], "kubelet_version")
        self._least_disk = parse_percent(params["min_free_disk"], "min_free_disk")
        self._required = [parse_selector(text, "required_pods") for text in params["required_pods"] or ()]
        self._steady = (
            None if params["stable_for"] in (None, "") else parse_duration(params["stable_for"], "stable_for")
        )
        self._tagger = tagger_for(call, self.policy, self.nodes)
        self.timeout = 0 if params["snapshot"] else self.policy.timeout or 0
        self._first_renewal: dict[str, float] = {}
        self._calm: tuple[object, float] | None = None  # what the static pods were like, and since when

    def look(self, api: Api | None) -> list[Finding]:
        calm, self._calm = self._calm, None  # any error below ends the calm
        cluster = self._read(api)
        present = [cluster.nodes[name] for name in self.nodes if name in cluster.nodes]
        now = api.now() if api else max(cluster.lease_renewals.values(), default=0)
        # The cordon's record is the older, and so the truer: a rerun's baseline was taken after the damage.
        recorded, given = recorded_on(cluster, self.nodes), self._baseline or Baseline()
        baseline = Baseline({**given.damage, **recorded.damage})
        damages = self._missing(api, cluster)
        for node in present:
            before = recorded.nodes.get(node.name) or given.nodes.get(node.name)
            if before and node.name in given.nodes:
                before = replace(before, free_disk=given.nodes[node.name].free_disk)
            damages += self._from_objects(cluster, node, before, now)
            damages += self._from_kubelet(api, cluster, node, before, now) if node.ready else ()
        if api and any(node.control_plane for node in present):
            damages += api_damage(probes.readiness(api))
        findings = [*judged(damages, baseline, self.policy), *standing_findings(cluster, self.policy)]
        return findings if blockers(findings) else findings + self._unsteadiness(cluster, present, calm)

    def _read(self, api: Api | None) -> Cluster:
        if api is None:
            return read_cluster(self._call, api, _KINDS, self._tagger)
        queries = {kind: by_name(self.nodes) for kind in ("Node", "CSINode", "Lease")}
        queries["Pod"] = on_nodes(self.nodes)
        return Reader(api, self._tagger).read(_KINDS, queries)

    def _missing(self, api: Api | None, cluster: Cluster) -> list[Damage]:
        missing = [name for name in self.nodes if name not in cluster.nodes]
        others = Reader(api).read(("Node",)).nodes if api and missing else cluster.nodes  # for the nearest name
        return list(missing_node_damage(missing, others.keys() - set(self.nodes)))

    def _from_objects(self, cluster: Cluster, node: Node, before: NodeBaseline | None, now: float) -> Iterator[Damage]:
        yield from node_health.condition_damage(node)
        yield from node_health.return_damage(cluster, node, before, self._version, self._params["reboot_expected"])
        if node.ready:  # otherwise all the rest follows, and would only hide the cause
            yield from node_health.runtime_damage(node)
            yield from node_health.daemon_damage(cluster, node, node_health.daemon_sets(cluster))
            yield from node_health.static_pod_damage(cluster, node, before.static_pods if before else ())
            yield from node_health.stuck_pod_damage(cluster, node, now, 0 if self.timeout else _SLOW_START)
            for selector in self._required:
                yield from node_health.required_pod_damage(cluster, node, selector)

    def _from_kubelet(
        self, api: Api | None, cluster: Cluster, node: Node, before: NodeBaseline | None, now: float
    ) -> Iterator[Damage]:
        name, offline = node.name, "a snapshot does not hold it"
        disks = probes.disks(api, name) if api else offline
        if isinstance(disks, str):
            yield Damage(about_node(name, "not_checked", f"The free disk of {name} was not read: {disks}.", "", INFO))
        else:
            yield from node_health.disk_damage(name, disks, self._least_disk, before)
        if "Lease" not in cluster.unread:
            yield from self._lease_damage(cluster, name, now, answered=not isinstance(disks, str))
        if self._params["kubelet_config"]:
            live = probes.kubelet_config(api, name) if api else offline
            if isinstance(live, str):
                message = f"The kubelet settings of {name} cannot be confirmed: {live}."
                yield Damage(about_node(name, "kubelet_config", message, "Reading them needs get on nodes/proxy."))
            for change in () if isinstance(live, str) else setting_changes(live, self._params["kubelet_config"]):
                message = f"The kubelet on {name} has {change.setting}: {change.old}, and {change.new} is wanted."
                yield Damage(about_node(name, "kubelet_config", message, "Check its config file, and restart it."))

    def _lease_damage(self, cluster: Cluster, name: str, now: float, *, answered: bool) -> Iterator[Damage]:
        """A dead kubelet's node stays Ready for most of a minute, so it must answer, or renew while we watch."""
        renewed = cluster.lease_renewals.get(f"kube-node-lease/{name}", 0)
        has_renewed = renewed != self._first_renewal.setdefault(name, renewed)
        can_wait = self.timeout > 0
        if not has_renewed and (now - renewed > _LEASE_DURATION or (can_wait and not answered)):
            age = f"was last renewed {format_duration(max(0, now - renewed))} ago" if renewed else "does not exist"
            message = f"The kubelet on {name} shows no sign of life: its Lease {age}."
            yield Damage(about_node(name, "node_lease_stale", message, "Check systemctl status kubelet there."))

    def _unsteadiness(self, cluster: Cluster, nodes: list[Node], calm: tuple[object, float] | None) -> list[Finding]:
        """A new kubelet reports Ready, and only then restarts etcd and the API server."""
        default = _CONTROL_PLANE_STEADY if any(node.control_plane for node in nodes) else 0
        wanted = min(default if self._steady is None else self._steady, self.timeout / 2)
        state = [
            (pod.uid, pod.restarts, pod.ready_since) for n in nodes for pod in cluster.pods_on(n.name) if pod.static
        ]
        self._calm = calm if calm and calm[0] == state else (state, time.monotonic())
        if time.monotonic() - self._calm[1] >= wanted:
            return []
        message = f"{listed(self.nodes)} has not yet been healthy for {format_duration(wanted)} on end."
        finding = about_node(self.nodes[0], "control_plane_unsteady", message, "Find what keeps restarting there.")
        return [self.policy.judge(finding)]


def run(call: Call) -> Json:
    check = _Check(call)
    with source_of(call) as api:
        findings = until_healthy(call, api, check.timeout, lambda: check.look(api))
    findings += check.policy.unused_rules(findings, NODE_CODES, check.nodes)
    return result_of(findings, f"Health of {listed(check.nodes)}", call.params["fail_on"])


OPERATION = Operation(
    {
        **CONNECTION,
        **READ_ONLY,
        **ALLOW,
        "node": {**NODES, "required": True},
        "kubelet_version": {"type": "str"},
        "kubelet_config": {"type": "dict"},
        "reboot_expected": {"type": "bool", "default": False},
        "required_pods": {"type": "list", "elements": "str"},
        "min_free_disk": {"type": "str", "default": "10%"},
        "stable_for": {"type": "str"},
        "baseline": {"type": "dict"},
        "timeout": {"type": "str", "default": "5m"},
    },
    run,
)
