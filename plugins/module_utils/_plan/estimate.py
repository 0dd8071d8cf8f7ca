# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A rough estimate of how long a plan takes. The time of the work itself cannot be known beforehand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import ceil

from .._forecast.move import STAY
from .._model.policy import LONG_GRACE_PERIOD, Policy
from .pools import Pool
from .waves import Wave

POD_START, WORK, CONTROL_PLANE_WORK = 15, 120, 300
ASSUMPTIONS = (
    f"That counts the soaks, and presumes {POD_START} seconds for a pod to start, {WORK // 60} minutes of work on a "
    f"worker, and {CONTROL_PLANE_WORK // 60} on the control plane."
)


def soak_after(pool: Pool, canary_soak: float, wave_soak: float, *, is_canary: bool) -> float:
    if pool.soak is not None:
        return pool.soak
    return max(canary_soak, wave_soak) if is_canary else wave_soak


def estimated_seconds(waves: Sequence[Wave], pools: Sequence[Pool], canary_soak: float, wave_soak: float) -> float:
    by_name = {pool.name: pool for pool in pools}
    soaks = (soak_after(by_name[w.pool], canary_soak, wave_soak, is_canary=w.role == "canary") for w in waves[:-1])
    return sum(map(_seconds_of, waves)) + sum(soaks)


def longest_waits(waves: Sequence[Wave], policy: Policy) -> float:
    """Returns the most that Jobs and long grace periods can add."""
    with_jobs = sum(any(move.awaited_for for move in wave.moves if not move.pod.finished) for wave in waves)
    return with_jobs * policy.job_timeout + sum(_longest_wait(wave, policy) for wave in waves)


def _longest_wait(wave: Wave, policy: Policy) -> float:
    """A StatefulSet's pods stop one after another, and others side by side."""
    stopping: Counter[object] = Counter()
    for move in wave.moves:
        own = policy.on(move.pod.node).grace_period
        grace = move.pod.spec.grace_period if own is None else own
        if move.pod.runs_once and not move.pod.finished:
            stopping[move] = int(policy.wait_for_jobs)
        elif grace > LONG_GRACE_PERIOD and move.method != STAY:
            stopping[move.workload if move.workload.ordered else move] += grace
    longest = max(stopping.values(), default=0)
    return longest if policy.gives_time else min(longest, policy.timeout or longest)


def _seconds_of(wave: Wave) -> float:
    moving = Counter(move.workload for move in wave.moves if move.method != STAY)
    rounds = (ceil(pods / workload.pace(workload.replicas or pods)) for workload, pods in moving.items())
    return POD_START * max(rounds, default=0) + (WORK if wave.role in ("canary", "workers") else CONTROL_PLANE_WORK)
