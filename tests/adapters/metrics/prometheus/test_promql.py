import re

from hypothesis import given
from hypothesis import strategies as st

from adapters.metrics.prometheus.promql import Matcher, any_of, parse_matchers, written


@given(st.lists(st.builds(Matcher, st.just("label"), st.sampled_from(["=", "!="]), st.text())))
def test_any_value_survives_being_written(matchers):
    assert list(parse_matchers(written(matchers))) == matchers


@given(st.lists(st.text(r"ab.*+?()[]{}|^$\-"), min_size=1), st.text(r"ab.*\-"))
def test_a_pattern_of_names_matches_those_names_alone(names, other):
    assert all(re.fullmatch(any_of(names), name) for name in names)
    assert bool(re.fullmatch(any_of(names), other)) == (other in names)


def test_matchers_may_be_pasted_with_braces_and_spaces():
    assert written(parse_matchers('{ a = "b" , c!~"d,e", }')) == 'a="b",c!~"d,e"'
