# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What an operation needs from Ansible's controller, wherever the operation itself runs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from .errors import UserError
from .raw import Json


class CancelledError(UserError):
    def __init__(self) -> None:
        super().__init__("Interrupted.")


class AnsibleController(Protocol):
    has_reached_cluster: bool  # an earlier task of this run has, so silence is an outage and not a wrong address
    quiet_for: float  # a wait that is shorter is normal, and gets no line
    pod_name: str  # its host name, if it runs in a pod

    def run_states(self, runs: Sequence[str]) -> list[str]:
        """Returns for each run whether it is this one, is alive or has ended, as far as the controller can tell."""

    def say(self, line: str) -> None:
        """Shows a line of progress now."""

    def check(self) -> None:
        """Raises CancelledError once the user has interrupted, or the controller is gone."""

    def shielded(self) -> AbstractContextManager[None]:
        """Returns a context within which a signal only makes `check` raise, so that there is time to undo."""

    def match(self, expressions: Sequence[str], objects: Sequence[Json], option: str) -> list[list[str]]:
        """Returns for each object the JMESPath expressions that hold. An error names the option."""

    def save(self, path: str, text: str, private: bool) -> str:
        """Writes a file on the controller. Returns its full path."""
