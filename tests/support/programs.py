import pytest

from evals.processes import find_program


def program(name):
    """The path of a real server's program. Without it the test is skipped, which in CI is a failure."""
    return find_program(name) or pytest.skip(f"{name} is not installed; run `make servers`")
