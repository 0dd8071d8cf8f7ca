# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which node an inventory host is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence


def _short(name: str) -> str:
    is_address = ":" in name or name.replace(".", "").isdigit()
    return name if is_address else name.lower().partition(".")[0]


class NodeMatcher:
    def __init__(self, addresses: Mapping[str, Sequence[str]], inventory: Iterable[str]) -> None:
        """Indexes the nodes and hosts. `addresses` has every node's, and `inventory` every host, in the play or not."""
        self._nodes = addresses
        self._candidates: defaultdict[str, list[str]] = defaultdict(list)
        for node, own_addresses in addresses.items():
            for key in {_short(node), *own_addresses}:
                self._candidates[key].append(node)
        self._hosts: defaultdict[str, list[str]] = defaultdict(list)
        for host in inventory:
            self._hosts[_short(host)].append(host)

    def node_of(self, host: str, named: str) -> str:
        """Returns the node that the host's variables name, unless that is the host's name and plainly means another."""
        if named != host or named in self._nodes:
            return named
        if host.lower() in self._nodes:
            return host.lower()
        candidates = self._candidates[_short(host)]
        if len(candidates) != 1 or self._hosts[_short(host)] != [host]:
            return named
        node = candidates[0]
        domains_differ = "." in host and "." in node and host not in self._nodes[node]
        return named if domains_differ else node
