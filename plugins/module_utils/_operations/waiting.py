# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Repeats a health check until it passes or time is up, riding out an API server that is away."""

from __future__ import annotations

import time
from collections.abc import Callable

from .._health.cluster_checks.api import api_not_ready
from .._kube.api import Api
from .._kube.errors import ApiError, UnreachableError
from .._model.finding import Finding, blockers
from .operation import Call

_LEAST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0
_QUIET = 2.0
_REMINDER = 15.0


def until_healthy(call: Call, api: Api | None, timeout: float, look: Callable[[], list[Finding]]) -> list[Finding]:
    if api is None or not timeout:
        return look()
    retry_seconds, api.retry_seconds = api.retry_seconds, 0  # an outage has to be seen, not retried away
    try:
        return _repeat(call, timeout, look)
    finally:
        api.retry_seconds = retry_seconds


def _repeat(call: Call, timeout: float, look: Callable[[], list[Finding]]) -> list[Finding]:
    started = said_at = time.monotonic()
    said = ""
    while True:
        began = time.monotonic()
        try:
            findings = look()
        except (UnreachableError, ApiError) as error:
            if isinstance(error, ApiError) and not error.retryable:
                raise
            findings = [api_not_ready(str(error))]
        now, causes = time.monotonic(), blockers(findings)
        if not causes or now >= started + timeout:
            return findings
        line = f"waiting: {causes[0].message}" + (f" (and {len(causes) - 1} more)" if len(causes) > 1 else "")
        if now - said_at > (_REMINDER if line == said else _QUIET):
            call.controller.say(line)
            said, said_at = line, now
        # A large cluster is read less often, and so is one that has been waited for a long time.
        pause = max(_LEAST_PAUSE, now - began, min((now - started) / 20, _LONGEST_PAUSE))
        time.sleep(max(0, min(pause, started + timeout - now)))
        call.controller.check()
