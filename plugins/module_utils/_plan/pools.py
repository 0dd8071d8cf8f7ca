# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Pools of workers, each with its own turn, width, canary and soak."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from .._model.duration import parse_duration
from .._model.errors import UserError
from .._model.finding import BLOCKER, Finding
from .._model.node import Node
from .._model.quantity import scaled
from .._model.raw import Json
from .._model.selector import parse_selector


class Pool(NamedTuple):
    name: str = ""  # empty for the workers that are in no pool
    selector: str = ""
    group: str = ""
    nodes: Collection[str] = ()
    max_parallel: str = ""
    canary: bool = True
    soak: float | None = None

    def at_most(self, most: int) -> Pool:
        """Returns the pool with any width of its own bounded."""
        if not self.max_parallel:
            return self
        return self._replace(max_parallel=str(min(most, wave_width(self.max_parallel, len(self.nodes)))))


def serial_sizes(serial: Sequence[object], hosts: int) -> list[int]:
    """Returns the sizes of the batches, as a play reads its serial."""
    sizes = []
    for item in serial:
        text = str(item).strip()
        try:
            size = max(1, int(float(text[:-1]) * hosts / 100)) if text.endswith("%") else int(text)
        except ValueError:
            raise UserError(f"serial: {item!r} is neither a count nor a percentage.") from None
        sizes.append(size if size > 0 else max(1, hosts))
    return sizes


def wave_width(text: str, workers: int, option: str = "max_parallel") -> int:
    if not re.fullmatch(r"[1-9][0-9]*|([1-9][0-9]?|100)%", text):
        raise UserError(f"{option}: {text!r} is neither a count from 1 nor a percentage such as 20%.")
    return max(1, scaled(text, workers, round_up=False))


def parse_pools(items: Iterable[object] | None, option: str, members: str) -> list[Pool]:
    """Parses the user's pools. `members` is the key that may stand in place of a selector."""
    keys, pools = ("name", "selector", members, "max_parallel", "canary", "soak"), list[Pool]()
    for item in items or ():
        if not isinstance(item, dict) or not item.keys() <= set(keys) or not item.get("name"):
            raise UserError(f"{option}: {item!r} is not a mapping with a name, and the keys {', '.join(keys[1:])}.")
        subject = f"{option}: the pool {item['name']}"
        if bool(item.get("selector")) == (item.get(members) not in (None, "")):
            raise UserError(f"{subject} needs either selector or {members}.")
        if any(pool.name == str(item["name"]) for pool in pools):
            raise UserError(f"{subject} is there twice.")
        pools.append(_pool(item, subject))
    return pools


def _pool(item: Json, subject: str) -> Pool:
    if not isinstance(item.get("canary", True), bool) or not isinstance(item.get("nodes") or [], list):
        raise UserError(f"{subject}: canary must be true or false, and nodes a list.")
    text = {
        key: "" if item.get(key) is None else str(item[key]) for key in ("name", "selector", "group", "max_parallel")
    }
    if text["selector"]:
        parse_selector(text["selector"], subject)
    wave_width(text["max_parallel"] or "1", 1, subject)
    soak = None if item.get("soak") is None else parse_duration(item["soak"], subject)
    return Pool(**text, nodes=item.get("nodes") or (), canary=item.get("canary", True), soak=soak)


def selected(selector: str, nodes: Iterable[Node]) -> list[str]:
    parsed = parse_selector(selector, "pools")
    return [node.name for node in nodes if parsed.matches(node.labels)]


def share_out(pools: Sequence[Pool], workers: Iterable[str]) -> list[Pool]:
    """Leaves each worker in the first pool that has it, and adds a last pool for the rest."""
    left, shared = set(workers), []
    for pool in pools:
        shared.append(pool._replace(nodes=left.intersection(pool.nodes)))
        left.difference_update(pool.nodes)
    return [*shared, Pool(nodes=left)]


def empty_pool_findings(pools: Iterable[Pool]) -> Iterator[Finding]:
    """Finds the pools that got no worker when they were shared out. Their nodes would go by other settings."""
    for pool in pools:
        if pool.name and not pool.nodes:
            message = f"The pool {pool.name} matches no worker, or only those of earlier pools."
            remedy = "Correct its selector or its group, or the nodes that it is meant for go at another pace."
            yield Finding("pool_empty", BLOCKER, "Pool", "", pool.name, message, remedy)
