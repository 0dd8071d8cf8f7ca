"""What happened in a roll, as entries in their true order.

The order is that of etcd's revisions, and not that of arrival, so a slow watch cannot change it. An entry that is no
change of an object gets its revision from a write of its own.
"""

from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(kw_only=True)
class Entry:
    revision: int = field(default=0, repr=False)
    at: float = field(default=0, repr=False)  # when it was noted, which for a watch's entry is later than it happened


@dataclass
class NodeSeen(Entry):
    node: str
    is_ready: bool = True
    is_cordoned: bool = False
    is_gone: bool = False


@dataclass
class PodSeen(Entry):
    name: str
    app: str = ""
    node: str = ""
    is_daemon: bool = False
    is_ready: bool = False
    is_failing: bool = False
    restarts: int = 0
    is_released: bool = False  # from its ReplicaSet, for a hand-over
    is_withdrawn: bool = False  # from its Service
    is_evicted: bool = False
    is_stopping: bool = False
    is_gone: bool = False  # or finished
    started_at: float = field(default=0, repr=False, compare=False)  # no later than it was first Ready

    @property
    def is_running(self) -> bool:
        return self.is_ready and not self.is_stopping and not self.is_gone

    @property
    def is_serving(self) -> bool:
        return self.is_running and not self.is_withdrawn


@dataclass
class RunStarted(Entry):
    run: int
    pid: int = 0
    max_waves: int = 0
    has_short_timeouts: bool = False
    mistake: str = ""
    beside: int = 0  # for a second start, the run that was alive


@dataclass
class RunEnded(Entry):
    run: int
    code: int
    output: str = field(default="", repr=False)
    record: str = field(default="", repr=False)
    stored: str = field(default="", repr=False)  # the cluster's Nodes, Leases and Events, and the record's other forms
    leftovers: list[str] = field(default_factory=list)
    has_hung: bool = False


@dataclass
class HookRan(Entry):
    run: int
    hook: str
    node: str = ""
    skips: bool = False


@dataclass
class WorkBegan(Entry):
    run: int
    node: str


@dataclass
class WorkEnded(Entry):
    run: int
    node: str
    has_failed: bool = False


@dataclass
class Broken(Entry):
    node: str
    how: str


@dataclass
class Repaired(Entry):
    pass


@dataclass
class Changed(Entry):
    """Someone else is about to make a harmless change to the cluster."""

    what: str
    subject: str = ""


@dataclass
class Signalled(Entry):
    run: int
    signal: str


@dataclass
class Asked(Entry):
    """The playbook pause or status has ended."""

    run: int
    playbook: str
    code: int = 0
    output: str = field(default="", repr=False)
    is_while_planning: bool = False


@dataclass
class Notified(Entry):
    run: int
    event: str
    body: dict[str, Any] = field(default_factory=dict, repr=False)


def describe(entry: Entry) -> str:
    """Returns one line, with only the fields that differ from their defaults."""
    words = [type(entry).__name__]
    for item in fields(entry):
        value = getattr(entry, item.name)
        if item.repr and value != item.default and value != []:
            words.append(item.name if value is True else f"{item.name}={value}")
    return " ".join(words)


def as_text(entries: list[Entry]) -> str:
    start = min((entry.at for entry in entries), default=0)
    return "\n".join(f"{entry.at - start:7.1f}s  {describe(entry)}" for entry in entries)
