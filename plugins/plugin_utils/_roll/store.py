# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the steps need of the run's shared state."""

from typing import Any, Protocol


class Store(Protocol):
    def read(self, kind: str, name: str = "") -> Any: ...

    def write(self, kind: str, name: str, value: object) -> None: ...

    def take(self, kind: str, name: str = "") -> Any: ...
