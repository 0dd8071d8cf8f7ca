# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Runs the programs of a node."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping

from .._model.errors import UserError

_LONGEST = 1800


def attempt(
    *command: str, environment: Mapping[str, str] | None = None, timeout: int = _LONGEST
) -> subprocess.CompletedProcess[str]:
    """Runs a command and returns its result. A program that is missing or that hangs counts as one that failed."""
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=environment,
            timeout=timeout,
            check=False,
        )
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, "", f"{command[0]}: {error.strerror}")
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 124, "", f"it did not end within {timeout} seconds")


def output_of(*command: str, environment: Mapping[str, str] | None = None) -> str:
    done = attempt(*command, environment=environment)
    if done.returncode:
        lines = [line for line in done.stderr.splitlines() if line.strip() and "stack trace" not in line]
        raise UserError(f"{' '.join(command[:4])} failed: {lines[-1] if lines else done.returncode}")
    return done.stdout
