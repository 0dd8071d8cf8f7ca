# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether a pod may be handed over: replaced first, and stopped afterwards."""

from __future__ import annotations

from .._model.annotations import HASH_LABEL
from .._model.cluster import Cluster
from .._model.policy import Policy, Rule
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
    if (
        workload.kind != "Deployment"
        or not workload.known
        or HASH_LABEL not in pod.labels
        or move.replacement_spec is None
    ):
        return "only a Deployment's pod can be handed over"
    if handover_mode(move, policy) == "never":
        return "hand-over is switched off"
    if not cluster.nodes[pod.node].ready:
        return "its node is NotReady"
    if workload.max_surge == 0:
        setting = "the Recreate strategy" if workload.recreates else "maxSurge: 0"
        return f"{setting} says that two copies must not run"
    if workload.paused or workload.rolling_out:
        return f"the Deployment is {'paused' if workload.paused else 'in mid-rollout'}"
    return _volume_reason(cluster, move) or _hash_reason(cluster, move)


def _volume_reason(cluster: Cluster, move: Move) -> str:
    claims = named_claims(cluster, move.pod)
    for name in move.pod.spec.volumes.claims:
        claim = claims.get(f"{move.pod.namespace}/{name}")
        if claim is None:
            return f"its claim {name} could not be read"
        if not _SHARED_ACCESS.intersection(claim.access_modes):
            return f"its claim {name} is {'/'.join(claim.access_modes)}, a single-writer volume"
    return ""


def _hash_reason(cluster: Cluster, move: Move) -> str:
    if not cluster.from_file and {"Service", "EndpointSlice"} & cluster.unread.keys():
        return "its Services and their endpoints could not be read"
    selecting = [f"Service {item.name}" for item in cluster.services_of(move.pod) if item.selector.uses(HASH_LABEL)]
    selecting += [f"PDB {item.name}" for item in move.budgets if item.selector.uses(HASH_LABEL)]
    selecting += filter(None, [cluster.policy_on(move.pod, HASH_LABEL)])
    return f"{selecting[0]} selects on {HASH_LABEL}, the label that a hand-over removes" if selecting else ""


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
