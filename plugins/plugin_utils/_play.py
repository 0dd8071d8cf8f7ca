# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the engine needs of Ansible. The package _ansible provides it, and the simulation stands in for that."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from ..module_utils._model.raw import Json
from ..module_utils._operations.drain import DrainResult
from ..module_utils._operations.operation import Operation
from ._variables import Variables

T = TypeVar("T")
COMMAND_LINE = "the command line"


class Assignment(NamedTuple):
    """A variable that the user has set."""

    name: str
    value: Any  # as it is written. It may be a secret
    source: str  # a file, or the command line
    host: str = ""  # if it is for that one alone
    is_extra: bool = False  # it came with -e, and so outranks all others
    group: str = "all"  # to whose hosts it applies, unless it is for one alone


class TaskFailure(NamedTuple):
    task: str
    return_code: int | None = None
    role: str = ""
    hook: str = ""
    play: str = ""
    is_unreachable: bool = False
    is_ours: bool = False


@dataclass
class Events:
    """What has happened in the run so far, outside the engine."""

    failures: dict[str, TaskFailure] = field(default_factory=dict)  # each host's last, rescued or not
    lost: set[str] = field(default_factory=set)  # the hosts that Ansible has dropped
    tasks_run: int = 0  # that can change something, other than the roles' own
    plays: dict[str, int] = field(default_factory=dict)  # by name, what `tasks_run` was after its last task
    has_selected_work: bool = False  # whether a task has run that is not tagged always
    is_ending: bool = False  # the playbook is over, and only the roll's end is left
    interruption: str = ""  # by what
    error: str = ""  # the kind of error with which Ansible gave up


class TaskFile(NamedTuple):
    """A task file, with all that it includes by a fixed name."""

    text: str
    needs_host: bool
    needs_become: bool
    is_selected: bool  # the run's tags leave some of its tasks


class Store(Protocol[T]):
    """A value that the tasks of one run share."""

    def read(self) -> T: ...

    def write(self, value: T) -> None: ...

    def edit(self) -> AbstractContextManager[T]:
        """Lets one task at a time change the value, which is written at the end whatever happens."""


class Play(Protocol):
    """One task's view of its play."""

    run: str  # the name that this run holds nodes under
    playbook: str
    id: str
    host: str
    batch: Sequence[str]
    hosts: Sequence[str]  # all that the play began with
    groups: Mapping[str, Sequence[str]]
    is_check: bool
    strategy: str
    why_no_roll: str  # empty unless this release of Ansible could not end one
    log_file: str  # where kubespray's output goes, unless that is the console
    events: Events

    def variables(self, host: str) -> Variables:
        """Returns the variables as this task would have them on that host."""

    def unrendered(self, host: str) -> Mapping[str, Any]:
        """Returns the same variables as they are written."""

    def assignments(self) -> list[Assignment]: ...

    def is_from_inventory(self, name: str) -> bool:
        """Says whether neither the command nor the play sets the variable."""

    def hosts_in(self, pattern: str) -> list[str]:
        """Returns the hosts that match, within the run's --limit."""

    def digest(self) -> str:
        """Returns a digest of the play as it is written."""

    def selects(self, tags: Collection[str]) -> bool:
        """Says whether the run would take a task of this play that has these tags."""

    def tags_leave_no_work(self) -> bool:
        """Says whether the run's tags select both of our roles in this play, and none of its other tasks."""

    def read_task_file(self, path: str) -> TaskFile: ...

    def call(self, operation: Operation, options: Json) -> Json:
        """Runs it where the task is delegated to."""

    def reach_host(self) -> str:
        """Returns why the task's host does not answer, or nothing."""

    def note_drain(self, drain: DrainResult) -> None:
        """Keeps what a drain undid after a signal, to be told at the end, as the task itself can print no more."""

    def show(self, text: str, verdict: str = "") -> None:
        """Prints a report, in the colour of a plan's verdict if it has one."""

    def log(self, text: str) -> None:
        """Writes to `log_file` alone."""

    def now(self) -> float: ...

    def wait(self, seconds: float) -> None: ...
