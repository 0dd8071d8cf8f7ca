# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Live lines: how far a drain has come, what it waits for, and why."""

from __future__ import annotations

import time

from .._forecast.move import STAY
from .._model.controller import AnsibleController
from .._model.text import listed
from .failure import describe_wait
from .state import DrainState
from .steps import DrainStep

_LEAST_INTERVAL = 1.0
_REMINDER = 15.0
_MOST_TELLING = (
    "handover_failed",
    "job_interrupted",
    "budget_blocks",
    "workload_not_recovered",
    "drain_timeout",
    "volume_attached",
)


class Progress:
    def __init__(self, controller: AnsibleController, nodes: list[str], drain_state: DrainState) -> None:
        self._controller, self._drain_state = controller, drain_state
        self._nodes = listed(nodes, most=3)
        self._line, self._said = "", time.monotonic() - _LEAST_INTERVAL / 2

    def update(self, step: DrainStep, problem: str) -> None:
        quiet_for = time.monotonic() - self._said
        if quiet_for < max(_LEAST_INTERVAL, self._controller.quiet_for):
            return
        pod_drains = [pod_drain for pod_drain in self._drain_state.pod_drains.values() if pod_drain.move.method != STAY]
        line = (
            f"{self._nodes}: {sum(bool(pod_drain.gone_at) for pod_drain in pod_drains)} of {len(pod_drains)} pods moved"
        )
        rank = {code: place for place, code in enumerate((*_MOST_TELLING, "pod_terminating", ""))}
        if problem:
            line += f"; waiting for the API server: {problem}"
        elif step.waits:
            wait = min(step.waits, key=lambda wait: rank[wait.code])
            line += f"; {'waiting for ' if wait.code else ''}{describe_wait(wait)}"
        if line != self._line or quiet_for > _REMINDER:
            self._controller.say(line)
            self._line, self._said = line, time.monotonic()
