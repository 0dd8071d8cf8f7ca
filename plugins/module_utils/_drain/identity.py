"""Who a run is, and whether another run is still alive."""

from __future__ import annotations

import os
import secrets
import socket
from functools import cache
from pathlib import Path

from .._model.marks import HEARTBEAT_EXPIRY, Heartbeat


@cache
def _process_space() -> str:
    """The same for two processes only if they see the same process IDs."""
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text()[:8]}-{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return secrets.token_hex(8)


def new_run() -> str:
    return f"{socket.gethostname()}/{os.getpid()}/{_process_space()}/{secrets.token_hex(3)}"


def describe(run: str) -> str:
    host, pid, *_ = (*run.split("/"), "?")
    return f"process {pid} on {host}"


def is_alive(run: str, heard: float, now: float) -> bool:
    """A run from this machine is looked up, so that a rerun after a kill need not wait for its heartbeat to expire."""
    if now - heard > HEARTBEAT_EXPIRY:
        return False
    parts = run.split("/")
    if len(parts) == 4 and parts[2] == _process_space() and parts[1].isdigit():
        try:
            os.kill(int(parts[1]), 0)
            return Path(f"/proc/{parts[1]}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except ProcessLookupError:
            return False
        except OSError:
            return True
    return True


def is_beating(heartbeat: Heartbeat | None, now: float) -> bool:
    return heartbeat is not None and is_alive(heartbeat.run, heartbeat.at, now)
