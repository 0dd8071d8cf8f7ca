# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""How much room a drain leaves on the nodes that remain."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.constraints import untolerated
from ..._model.finding import WARNING, Finding
from ..._model.policy import Policy
from ..forecast import Forecast


def free_shares(result: Forecast) -> dict[str, float]:
    """Returns the percentage of each resource left free. A tainted node counts only if the drain sends it pods."""
    targets = {move.target for move in result.moves}
    open_nodes = (rank[3] for rank in result.simulated.ranking)
    node_infos = [
        node_info for node_info in open_nodes if node_info.name in targets or not untolerated(node_info.node.taints, ())
    ]
    shares = {}
    for name in ("cpu", "memory", "pods"):
        total = sum(node_info.node.allocatable.get(name, 0) for node_info in node_infos)
        used = sum(
            len(node_info.pods) * 1000 if name == "pods" else node_info.used.get(name, 0) for node_info in node_infos
        )
        shares[name] = round(100 * max(0, total - used) / total, 1) if total else 0.0
    return shares


def headroom_findings(result: Forecast, wanted: float, policy: Policy) -> Iterator[Finding]:
    for name, free in free_shares(result).items():
        if free < wanted:
            message = (
                f"The remaining nodes would have {free:g}% of their {name} free, under the headroom of {wanted:g}%."
            )
            remedy = "Add a node, lower some requests, or drain fewer nodes at once."
            yield policy.judge(Finding("low_headroom", WARNING, "Cluster", "", name, message, remedy))
