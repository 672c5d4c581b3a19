"""A small, seeded part of the simulation. `python -m evals.simulation` gives the figures in the docs."""

import pytest

from evals.simulation import BURSTY, HALF_AN_HOUR, ONE_LOOK, SPARSE, STEADY, TEN_MINUTES, simulate


@pytest.mark.parametrize("service", [SPARSE, BURSTY], ids=lambda service: service.name)
def test_noise_that_fools_the_bare_rule_is_not_rolled_back(service):
    once, often = simulate(service, 1, ONE_LOOK, 200), simulate(service, 1, HALF_AN_HOUR, 50)
    assert once.policy <= 0.005 < once.bare
    assert often.policy <= 0.02 < often.bare


def test_a_sixfold_rise_is_caught_within_ten_minutes():
    assert simulate(STEADY, 6, TEN_MINUTES, 100).policy >= 0.9
