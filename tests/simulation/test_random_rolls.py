"""Thousands of rolls that go wrong at random. scenario.py has the invariants.

The steps, the operations and what they write on nodes are real. Ansible, the API server and the moving of pods are
stand-ins, and tests/integration runs each kind of fault against the real ones.
"""

import os
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain import run
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube import reader
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.api import Api
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import operation

from .scenario import FAULTS, Scenario

FIRST_SEED = int(os.environ.get("ROLL_SEED", "0"))
SEEDS_A_TEST = 200
EVENTS = (*FAULTS, "a drain fails", "killed in a drain", "killed between tasks", "a second run", "resumed")
EVENTS += ("a rerun with nothing fixed", "exit 0", "exit 2", "exit 4")


@pytest.mark.parametrize("part", range(3))
def test_the_invariants_hold(part, monkeypatch):
    # Without threads, a seed always gives the same roll.
    monkeypatch.setattr(reader, "ThreadPoolExecutor", lambda _: nullcontext(SimpleNamespace(map=map)))
    seen, start = Counter(), FIRST_SEED + part * SEEDS_A_TEST
    for seed in range(start, start + SEEDS_A_TEST):
        scenario = Scenario(seed)
        transport = SimpleNamespace(open=scenario.open, context="simulation", server="")
        monkeypatch.setattr(operation, "connect", lambda *_, transport=transport, **__: nullcontext(Api(transport, 1)))
        monkeypatch.setattr(run, "Drain", lambda *_, scenario=scenario: SimpleNamespace(run=scenario.drain))
        try:
            scenario.play()
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
        seen += scenario.seen
    print(dict(seen))
    assert [event for event in EVENTS if not seen[event]] == []
    assert seen["rolls"] > 3 * SEEDS_A_TEST
