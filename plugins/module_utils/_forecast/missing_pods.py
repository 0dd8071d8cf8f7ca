# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Pods that a controller wants and has not created. Under a quota, they compete with the replacements."""

from __future__ import annotations

from .._admission.quota import QuotaDemand, admit
from .._model.pod import Pod
from .._model.raw import Owner
from .._model.workload import Workload
from .._scheduler.cluster import SimulatedCluster
from .replacement import template_spec_of

_COUNTED_KINDS = ("ReplicaSet", "ReplicationController", "StatefulSet")


def missing_pods(simulated: SimulatedCluster) -> dict[str, list[QuotaDemand]]:
    """Returns the missing pods of each namespace with a quota. Those that the quota has room for already come first."""
    limited = {quota.namespace for quota in simulated.cluster.quotas.values()}
    wanted: dict[str, list[QuotaDemand]] = {}
    for owner in simulated.cluster.workloads.values():
        if owner.namespace in limited and owner.kind in _COUNTED_KINDS and (demand := _demand_of(simulated, owner)):
            wanted.setdefault(owner.namespace, []).append(demand)
    return {
        namespace: _split(simulated, namespace, sorted(demands, key=lambda demand: demand.name))
        for namespace, demands in wanted.items()
    }


def _demand_of(simulated: SimulatedCluster, owner: Workload) -> QuotaDemand | None:
    pods = simulated.index.by_owner.get(owner.uid, ())
    # A StatefulSet's pod keeps its ordinal until it is gone.
    copies = (owner.replicas or 0) - sum(owner.kind == "StatefulSet" or not pod.deletion_due for pod in pods)
    if copies <= 0 or owner.template is None or owner.deleting or (owner.ordered and not all(p.healthy for p in pods)):
        return None
    replacement_spec = template_spec_of(simulated.cluster, owner)
    if replacement_spec.refusal:
        return None
    reference = Owner(owner.kind, owner.name, owner.uid, "")
    pod = Pod(
        "",
        owner.namespace,
        "",
        replacement_spec.labels,
        replacement_spec.spec,
        replacement_spec.spec.requests,
        reference,
    )
    return QuotaDemand(f"the missing pods of {simulated.cluster.workload_of(pod).key}", pod, copies)


def _split(simulated: SimulatedCluster, namespace: str, demands: list[QuotaDemand]) -> list[QuotaDemand]:
    usage = [(quota, dict(used)) for quota, used in simulated.quotas(namespace)]
    fits_quota = [demand._replace(copies=admit(usage, demand)) for demand in demands]
    held_back = [
        demand._replace(copies=demand.copies - part.copies, fits_quota=False)
        for demand, part in zip(demands, fits_quota)
    ]
    return [demand for demand in (*fits_quota, *held_back) if demand.copies]
