# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether a pod may be handed over: replaced first, and stopped afterwards."""

from __future__ import annotations

from .._model.cluster import Cluster
from .._model.policy import Policy, Rule
from .._model.replica_set_owners import REPLICA_SET_OWNERS
from .._model.text import listed
from .._scheduler.filters.volume import named_claims
from .move import Move

_SHARED_ACCESS = {"ReadWriteMany", "ReadOnlyMany"}


def handover_mode(move: Move, policy: Policy) -> str:
    if not policy.hands_over:
        return "never"
    return (
        move.workload.handover if move.workload.handover in ("always", "never") else policy.on(move.pod.node).handover
    )


def why_no_handover(cluster: Cluster, move: Move, policy: Policy) -> str:
    """Returns why the pod cannot be handed over, room aside, or "" if it can."""
    workload, pod = move.workload, move.pod
    if workload.kind not in REPLICA_SET_OWNERS or move.replacement_spec is None:
        return f"only the pod of a {' or a '.join(REPLICA_SET_OWNERS)} can be handed over"
    if not workload.known:
        return f"its {workload.kind} could not be read"
    if handover_mode(move, policy) == "never":
        return "hand-over is switched off"
    if not cluster.nodes[pod.node].ready:
        return "its node is NotReady"
    if workload.max_surge == 0:
        setting = "the Recreate strategy" if workload.recreates else "maxSurge: 0"
        return f"{setting} says that two copies must not run"
    if workload.paused or workload.rolling_out:
        return f"the {workload.kind} is {'paused' if workload.paused else 'in mid-rollout'}"
    if workload.routes_traffic:
        return "its traffic routing chooses pods by their labels, of which a hand-over removes one"
    return _volume_reason(cluster, move) or _label_reason(cluster, move)


def _volume_reason(cluster: Cluster, move: Move) -> str:
    claims = named_claims(cluster, move.pod)
    for name in move.pod.spec.volumes.claims:
        claim = claims.get(f"{move.pod.namespace}/{name}")
        if claim is None:
            return f"its claim {name} could not be read"
        if not _SHARED_ACCESS.intersection(claim.access_modes):
            return f"its claim {name} is {'/'.join(claim.access_modes)}, a single-writer volume"
    return ""


def release_label(cluster: Cluster, move: Move) -> str:
    """Returns the label whose removal takes the pod from its ReplicaSet and from nothing else, if there is one."""
    if move.pod.released:
        return move.pod.released.label
    return next((key for key in _selected_labels(cluster, move) if not _needed_by(cluster, move, key)), "")


def _selected_labels(cluster: Cluster, move: Move) -> list[str]:
    """Returns the labels that the pod's ReplicaSet selects on, with the hash first."""
    row, replica_set = REPLICA_SET_OWNERS.get(move.workload.kind), cluster.workloads.get(move.pod.owner_uid)
    if row is None or row.hash_label not in move.pod.labels:
        return []
    return [row.hash_label, *(item.key for item in (replica_set.selector.anchors() if replica_set else ()))]


def _needed_by(cluster: Cluster, move: Move, key: str) -> str:
    selecting = [f"Service {item.name}" for item in cluster.services_of(move.pod) if item.selector.uses(key)]
    selecting += [f"PDB {item.name}" for item in move.budgets if item.selector.uses(key)]
    if selecting:
        return selecting[0]
    is_hash = key == REPLICA_SET_OWNERS[move.workload.kind].hash_label
    if not is_hash and (cluster.unread_policies or "NetworkPolicy" in cluster.unread):
        return "a policy that could not be read"
    return cluster.policy_on(move.pod, key)


def _label_reason(cluster: Cluster, move: Move) -> str:
    if not cluster.from_file and {"Service", "EndpointSlice"} & cluster.unread.keys():
        return "its Services and their endpoints could not be read"
    if release_label(cluster, move):
        return ""
    uses = (f"{_needed_by(cluster, move, key)} selects on {key}" for key in _selected_labels(cluster, move))
    return f"it can spare no label of its ReplicaSet ({listed(uses) or 'it lacks the hash'})"


def permission_for(move: Move, policy: Policy) -> tuple[str, tuple[Rule, ...]]:
    """Returns the objection to a hand-over, or else the rules that permit it.

    The mode `auto` leaves two kinds of pod alone unless a rule names them.
    """
    if handover_mode(move, policy) == "always":
        return "", ()
    pod, names = move.pod, (move.workload.name, *(budget.name for budget in move.budgets))
    rules = [rule for code in ("budget_blocks", "brief_outage") for rule in policy.allowing(code, pod, *names)]
    if move.workload.replicas == 1 and pod.spec.volumes.written:
        rules = [rule for rule in rules if not rule.blanket]
        objection = f"its one replica writes to the volume {pod.spec.volumes.written[0]}, so may be a single writer"
    elif any(budget.asks_first for budget in move.budgets):
        rules = [rule for rule in rules if rule.finding == "budget_blocks"]
        objection = f"{move.budgets[0].rule} means 'ask me first'"
    else:
        return "", ()
    return ("", tuple(rules)) if rules else (f"{objection}; an allow rule that names it permits a hand-over", ())
