import pytest

from rules.text.names import is_typo_of


@pytest.mark.parametrize("slip", ["chekout", "checkouts", "chekcout", "checkour", "Check-out", "heckout"])
def test_one_slip_is_found_either_way_round(slip):
    assert is_typo_of("checkout", slip)
    assert is_typo_of(slip, "checkout")


@pytest.mark.parametrize(
    "names",
    [
        ("checkout", "CHECKOUT"),
        ("checkout", "chekot"),
        ("shard-1", "shard-2"),
        ("api", "app"),
        ("web", "web2"),
    ],
)
def test_other_names_are_no_slip(names):
    assert not is_typo_of(*names)
