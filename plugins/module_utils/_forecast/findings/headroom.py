"""How much room a drain leaves on the nodes that remain."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.constraints import untolerated
from ..._model.finding import WARNING, Finding
from ..._model.policy import Policy
from ..forecast import Forecast


def free_shares(result: Forecast) -> dict[str, float]:
    """Percent of each resource left free. A tainted node counts only if the drain sends it pods."""
    targets = {move.target for move in result.moves}
    open_hosts = (rank[3] for rank in result.world.ranking)
    hosts = [host for host in open_hosts if host.name in targets or not untolerated(host.node.taints, ())]
    shares = {}
    for name in ("cpu", "memory", "pods"):
        total = sum(host.node.allocatable.get(name, 0) for host in hosts)
        used = sum(len(host.pods) * 1000 if name == "pods" else host.used.get(name, 0) for host in hosts)
        shares[name] = round(100 * max(0, total - used) / total, 1) if total else 0.0
    return shares


def headroom_findings(result: Forecast, wanted: float, policy: Policy) -> Iterator[Finding]:
    for name, free in free_shares(result).items():
        if free < wanted:
            message = (
                f"The remaining nodes would have {free:g}% of their {name} free, under the headroom of {wanted:g}%."
            )
            cure = "Add a node, lower some requests, or drain fewer nodes at once."
            yield policy.judge(Finding("low_headroom", WARNING, "Cluster", "", name, message, cure))
