# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The calls of a roll that leave none of its marks on the cluster."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, field

from ..._drain import kured
from ..._drain.homes import read_homes
from ..._drain.pause import pause
from ..._kube.api import Api
from ..._kube.errors import ApiError, UnreachableError
from ..._kube.reader import Reader, read_nodes
from ..._kube.snapshot import read_snapshot
from ..._model.annotations import Finished
from ..._model.cluster import Cluster
from ..._model.control_plane import api_server_nodes, datastore_members
from ..._model.distributions import DISTRIBUTIONS, KUBEADM
from ..._model.home import Home
from ..._model.raw import Json, dig
from ..._plan.pools import selected
from ..drain import Drainer, DrainResult
from ..drain_plan import DrainRequest
from ..operation import source_of
from ..plan import make_plan
from ..plan_request import PlanRequest
from ..plan_result import PlanResult
from .session import Session

_ETCD_PODS = {"fieldSelector": "metadata.namespace=kube-system", "labelSelector": "component=etcd"}
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_UNTIL_THE_RESTART = 4  # seconds
_LONGEST_ELECTION = 60  # after which kubeadm can say what is wrong


def read_control_plane(api: Api) -> Cluster:
    return Reader(api).read(("Node", "Pod"), {"Pod": [_ETCD_PODS]})


@dataclass
class Survey:
    """A first look at the nodes, so that hosts can be matched to them and etcd's members can be asked."""

    source: Json = field(default_factory=dict)  # the server and the context that answered, or the snapshot
    connection: dict[str, str] = field(default_factory=dict)  # the options that reach the same cluster again
    now: float = 0
    addresses: dict[str, list[str]] = field(default_factory=dict)  # of every node
    kubelet_versions: dict[str, str] = field(default_factory=dict)
    control_plane: list[str] = field(default_factory=list)
    etcd_members: list[str] = field(default_factory=list)
    likely_etcd_members: list[str] = field(default_factory=list)  # where none shows, etcd is usually a service there
    selected: dict[str, list[str]] = field(default_factory=dict)  # by the selector of a pool
    cordoned: dict[str, str] = field(default_factory=dict)  # by a roll, with the cordon's phase
    finished: dict[str, Finished] = field(default_factory=dict)
    has_roll_record: bool = False
    homes: list[Home] = field(default_factory=list)
    kured_locks: list[kured.KuredLock] = field(default_factory=list)


def take_survey(session: Session, selectors: list[str], finds_kubeconfig: bool) -> Survey:
    """Surveys the cluster. It can first look for the administrator's kubeconfig, on a control-plane host."""
    call, survey = session.call, Survey(session.call.source)
    if finds_kubeconfig:
        found = next((item for item in DISTRIBUTIONS if os.path.exists(item.kubeconfig)), KUBEADM)
        survey.connection["kubeconfig"] = found.kubeconfig
        if not call.params["kubectl"] and os.path.exists(found.kubectl):
            survey.connection["kubectl"] = found.kubectl
    with source_of(call._replace(params={**call.params, **survey.connection})) as api:
        cluster = read_control_plane(api) if api else read_snapshot(call.params["snapshot"])
        if api:
            survey.now, survey.homes = api.now(), read_homes(api, cluster)
            survey.kured_locks = kured.find_locks(api)
    if call.source.get("context"):  # A roll stays on its cluster if someone switches the current context.
        survey.connection["context"] = call.source["context"]
    nodes, members = cluster.nodes, datastore_members(cluster)
    for name, node in nodes.items():
        survey.addresses[name], survey.kubelet_versions[name] = list(node.addresses), node.kubelet_version
        survey.has_roll_record |= node.roll is not None
        if node.cordon and not node.cordon.manual and not node.waits_for_jobs:
            survey.cordoned[name] = node.cordon.phase
        if node.finished:
            survey.finished[name] = node.finished
    survey.control_plane = api_server_nodes(cluster)
    survey.etcd_members = [name for name in members if name in nodes and nodes[name].distribution.datastore == "etcd"]
    survey.likely_etcd_members = [name for name in survey.control_plane if nodes[name].distribution == KUBEADM]
    survey.selected = {text: selected(text, nodes.values()) for text in selectors}
    return survey


def plan(session: Session, request: PlanRequest) -> PlanResult:
    return make_plan(session.call, request)


def drain(session: Session, request: DrainRequest) -> DrainResult:
    return Drainer(session.call, session.api, request).drain()


def forecast(session: Session, request: DrainRequest) -> DrainResult:
    return Drainer(session.call._replace(check_mode=True), session.api, request).drain()


def find_nodes(session: Session, names: list[str]) -> list[str]:
    """Returns those of the nodes that the cluster still has."""
    return [name for name in read_nodes(session.api, names).nodes if name in names]


def await_leaders(session: Session) -> None:
    """Waits for the controller manager and the scheduler, which a kubelet of a new version restarts.

    Kubespray runs kubeadm right after that kubelet has started. kubeadm gives its test Job 15 seconds, and a new leader
    takes longer than that to be elected.
    """

    def renewals() -> set[tuple[str, str]]:
        leases = {name: session.api.find(f"{_LEASES}/{name}") for name in ("kube-controller-manager", "kube-scheduler")}
        return {(name, dig(lease, "spec", "renewTime")) for name, lease in leases.items() if lease}

    pause(session.call.controller, _UNTIL_THE_RESTART)
    before, deadline = renewals(), time.monotonic() + _LONGEST_ELECTION
    while before & renewals() and time.monotonic() < deadline:
        pause(session.call.controller, 0.25)


def ask_api_server(session: Session, method: str, path: str, body: Json | None) -> tuple[int, str]:
    """Makes one request, as to a Service's proxy. Returns the status, which is 0 where none came, and the text."""
    try:
        response = session.api.open(method, path, body)
        return response.status, b"".join(response.chunks).decode(errors="replace")
    except ApiError as error:
        return error.code, error.detail
    except UnreachableError as error:
        return 0, str(error)
