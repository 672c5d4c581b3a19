"""A small, seeded part of the simulation. `python -m evals.simulation` gives the figures in the docs."""

import pytest

from evals.simulation import (
    BURSTY,
    CLUMPED,
    DRIFTING,
    NO_FAULT,
    ONCE,
    SPARSE,
    STEADY,
    TEN_MINUTES,
    Fault,
    simulate,
)


@pytest.mark.parametrize("service", [SPARSE, CLUMPED, BURSTY], ids=lambda service: service.name)
def test_noise_that_fools_the_bare_rule_is_not_rolled_back(service):
    shares = simulate(service, NO_FAULT, ONCE, 80)
    assert shares.rollback == 0 < shares.bare
    assert shares.hold >= 0.9


def test_a_drifting_error_rate_is_nearly_always_held():
    shares = simulate(DRIFTING, NO_FAULT, ONCE, 80)
    assert (shares.rollback <= 0.02, shares.hold >= 0.9) == (True, True)


@pytest.mark.parametrize("fault", [Fault(errors=6), Fault(latency=5)])
def test_a_bad_release_is_caught_within_ten_minutes(fault):
    assert simulate(STEADY, fault, TEN_MINUTES, 15).rollback >= 0.9
