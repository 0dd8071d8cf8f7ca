# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Repeats a health check until it passes or time is up, riding out an API server that is away."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from functools import partial

from .._health.cluster_checks.api import api_not_ready
from .._kube.api import Api
from .._kube.errors import ApiError, UnreachableError
from .._model.duration import format_duration
from .._model.finding import Finding, blockers
from .operation import Call

_LEAST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0
_QUIET = 2.0
_REMINDER = 15.0
_LONGEST_REMINDER = 300.0

Look = Callable[[], "list[Finding]"]
Progressed = Callable[["list[Finding]"], bool]  # after a look with these findings


def until_healthy(
    call: Call,
    api: Api | None,
    timeout: float,
    look: Look,
    gate_timeouts: Mapping[str, float] | None = None,
    has_advanced: Progressed = lambda _: False,
) -> list[Finding]:
    if api is None:
        return look()
    retry_seconds = api.retry_seconds
    if timeout:
        api.retry_seconds = 0  # an outage has to be seen, not retried away
    try:
        look = partial(_look_through_outage, look) if timeout else look
        return _repeat(call, timeout, look, gate_timeouts or {}, has_advanced)
    finally:
        api.retry_seconds = retry_seconds


def _look_through_outage(look: Look) -> list[Finding]:
    try:
        return look()
    except (UnreachableError, ApiError) as error:
        if isinstance(error, ApiError) and not error.retryable:
            raise
        return [api_not_ready(str(error))]


def _repeat(
    call: Call, timeout: float, look: Look, gate_timeouts: Mapping[str, float], has_advanced: Progressed
) -> list[Finding]:
    """Looks until no blocker is left.

    `timeout` counts from the last progress. Pods may not recover while data is rebuilt, so that time is left out too.
    """
    started = counts_from = time.monotonic()
    next_line = started + _QUIET
    while True:
        began, findings = time.monotonic(), look()
        now, causes = time.monotonic(), blockers(findings)
        gated = [cause for cause in causes if cause.code == "data_not_synced" and cause.reason in gate_timeouts]
        counts_from = now if has_advanced(findings) or gated else counts_from
        deadline = min((started + gate_timeouts[cause.reason] for cause in gated), default=counts_from + timeout)
        if not causes or now >= deadline or any(cause.is_final for cause in causes):
            return findings
        is_long = now - started >= call.controller.quiet_for
        news = [cause for cause in gated or (causes if is_long else ()) if not cause.is_routine]
        if news and now >= next_line:
            more = f" (and {len(news) - 1} more)" if len(news) > 1 else ""
            call.controller.say(f"waiting: {news[0].message}{more} {format_duration(deadline - now)} left.")
            next_line = now + min(max(_REMINDER, (now - started) / 4), _LONGEST_REMINDER)
        # A large cluster is read less often, and so is one that has been waited for a long time.
        pause = max(_LEAST_PAUSE, now - began, min((now - started) / 20, _LONGEST_PAUSE))
        time.sleep(max(0, min(pause, deadline - now)))
        call.controller.check()
