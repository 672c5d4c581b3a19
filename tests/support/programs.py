"""Finds the programs of real servers. A test that asks for one is in the slow tier."""

import pytest

from evals.processes import find_program

SLOW_TIER = "it starts a server or takes long"

quick_only = False
"""Set by `pytest --quick`."""


def enter_slow_tier():
    """Skip the test, or every test that uses the calling fixture, if only the quick tier is to run."""
    if quick_only:
        pytest.skip(SLOW_TIER)


def program(name):
    """The path of a real server's program. Without it the test is skipped."""
    enter_slow_tier()
    return find_program(name) or pytest.skip(f"{name} is not installed; run `make servers`")
