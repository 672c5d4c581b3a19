from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.traces.jaeger import Jaeger
from adapters.traces.sampling import slices_of
from rules.domain.window import Window


@given(before=st.integers(60, 86400), after=st.integers(60, 86400))
def test_slices_are_alike_on_both_sides_and_never_overlap(before, after):
    slices = sorted(slices_of(Window(since=-before, start=0, end=after, resolution=60)))
    assert [part.until - part.since for part in slices] == pytest.approx([slices[0].until + before] * 10)
    assert [part.since < 0 for part in slices] == [True] * 5 + [False] * 5
    assert all(one.until <= other.since + 1e-6 for one, other in pairwise(slices))
    assert slices[-1].until == pytest.approx(after)


@pytest.mark.parametrize(
    ("template", "name", "service"),
    [
        ("{service}.shop", "cart.shop", "cart"),
        ("{service}.shop", "db", "db"),
        ("fixed", "fixed-db", "fixed-db"),
    ],
)
def test_other_services_follow_the_name_template(template, name, service):
    assert Jaeger(url="http://127.0.0.1", name=template).service_of(name) == service
