# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Who a run is, and whether another run is still alive.

A run's name is host/process ID/process space/token.
"""

from __future__ import annotations

import os
import secrets
import socket
import uuid
from functools import cache
from pathlib import Path

from .._model.annotations import HEARTBEAT_EXPIRY, Heartbeat, short_digest
from .._model.ownership import ALIVE, ENDED, UNKNOWN

_STATE_FIELD, _START_TIME_FIELD = 0, 19  # of /proc/PID/stat, after the command's name


def _read(path: str) -> str:
    """Returns the file's text, or "" if it cannot be read, as on macOS, which has no such files."""
    try:
        return Path(path).read_text()
    except OSError:
        return ""


@cache
def _boot() -> str:
    return _read("/proc/sys/kernel/random/boot_id")[:8]


@cache
def _process_space() -> str:
    """Returns a name that is the same for two processes only if they see the same process IDs."""
    if _boot():
        return f"{_boot()}-{os.stat('/proc/self/ns/pid').st_ino}"
    return short_digest(f"{socket.gethostname()} {uuid.getnode()}")


@cache
def _machine() -> str:
    """Returns a name for the machine that survives a reboot, or "" if it has no ID, as in most containers."""
    machine_id = _read("/etc/machine-id").strip()
    return machine_id and short_digest(f"{socket.gethostname()} {machine_id}")


def _stat(pid: int, field: int) -> str:
    fields = _read(f"/proc/{pid}/stat").rpartition(") ")[2].split()
    return fields[field] if fields else ""


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    return _stat(pid, _STATE_FIELD) != "Z"


def new_run() -> str:
    """Returns a new name for one drain."""
    return f"{socket.gethostname()}/{os.getpid()}/{_process_space()}/{secrets.token_hex(3)}"


def run_of(pid: int) -> str:
    """Returns the name of a whole ansible-playbook process, which each of its tasks works out alike."""
    return f"{socket.gethostname()}/{pid}/{_process_space()}/{_stat(pid, _START_TIME_FIELD)}.{_machine()}"


def state_of(run: str) -> str:
    """Returns whether a run is alive, has ended or is unknown. Only a run from this machine can be looked up."""
    parts = run.split("/")
    if len(parts) != 4 or not parts[1].isdigit():
        return UNKNOWN
    pid, space = int(parts[1]), parts[2]
    started, is_playbook, machine = parts[3].partition(".")
    if space != _process_space():
        has_rebooted = bool(machine) and machine == _machine() and not space.startswith(_boot())
        return ENDED if has_rebooted else UNKNOWN
    is_reused = bool(is_playbook) and _stat(pid, _START_TIME_FIELD) not in ("", started)
    return ALIVE if _is_running(pid) and not is_reused else ENDED


def is_alive(run: str, heard: float, now: float) -> bool:
    """Says whether a drain is alive.

    Its process is looked up too, so that a rerun after a kill need not wait for its heartbeat to expire.
    """
    return now - heard <= HEARTBEAT_EXPIRY and state_of(run) != ENDED


def is_beating(heartbeat: Heartbeat | None, now: float) -> bool:
    return heartbeat is not None and is_alive(heartbeat.run, heartbeat.at, now)
