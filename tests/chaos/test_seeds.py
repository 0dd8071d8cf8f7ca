"""A few quick seeds of the chaos test. `make chaos` plays more."""

import pytest

from .scenario import draw
from .seeds import play_seed

SEEDS = {
    112: {"pause", "first node leaves", "scaling"},
    171: {"work fails", "second start", "job"},
    45: {"no pod starts", "SIGKILL"},
}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_seeded_roll_keeps_the_invariants(seed, running_lab, tmp_path):
    assert {event.what for event in draw(seed).events} == SEEDS[seed], "The draw has changed, so choose other seeds."
    result = play_seed(running_lab, seed, tmp_path)
    assert not result.violations, result.report
