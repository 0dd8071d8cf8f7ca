# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which worker makes a good canary: an ordinary one of its pool, with nothing to wait for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from .._model.node import Node
from .._model.pod import Pod
from .._model.policy import LONG_GRACE_PERIOD


def canary_candidates(
    zones: Sequence[Sequence[Node]], pods_on: Callable[[str], Sequence[Pod]], leaders: Mapping[str, int]
) -> list[Node]:
    """Gives the fittest workers of the first zone that has any.

    Those with the fewest pods come first, since a canary's pods may have to move twice. Those with none come last.
    """
    places = {node: place for place, nodes in enumerate(zones) for node in nodes}
    pods = {node: pods_on(node.name) for node in places}
    alike = Counter(map(_hardware, places))

    def unfitness(node: Node) -> tuple[int, ...]:
        if node.is_in_maintenance:  # An earlier run has chosen it.
            return (0, places[node])
        return (
            _barriers(node),
            any(map(_takes_long, pods[node])),
            -alike[_hardware(node)],
            leaders[node.name],
            places[node],
        )

    least = min(map(unfitness, places))
    fittest = [node for node in places if unfitness(node) == least]
    return sorted(fittest, key=lambda node: (not pods[node], len(pods[node])))


def _barriers(node: Node) -> int:
    """Counts what keeps ordinary pods off a node, and so keeps them from trying it out."""
    taints = sum(taint.effect != "PreferNoSchedule" for taint in node.taints)
    return taints + node.unschedulable + bool(node.condition_taint)


def _hardware(node: Node) -> tuple[str, ...]:
    devices = sorted(name for name, amount in node.allocatable.items() if "/" in name and amount)
    return (node.architecture, *devices)


def _takes_long(pod: Pod) -> bool:
    return pod.runs_once or pod.spec.grace_period > LONG_GRACE_PERIOD
