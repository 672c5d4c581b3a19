import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.deployments.history import distinct_versions, mark_rollbacks, recent
from rules.domain.changes import Deployment, release_of

MARKS = {"succeeded": "", "rolled_back": "-", "in_progress": "?", "failed": "!"}


def history(text):
    statuses = {mark: status for status, mark in MARKS.items() if mark}
    return [
        Deployment(
            str(time), "checkout", word.rstrip("-?!"), time, status=statuses.get(word[-1], "succeeded")
        )
        for time, word in enumerate(text.split())
    ]


def told(deployments):
    return " ".join(each.version + MARKS[each.status] for each in deployments)


@pytest.mark.parametrize(
    ("given_", "meant"),
    [
        ("a b b c", "a b c"),
        ("a b c a", "a b- c- a"),
        ("a b a b", "a b- a b"),
        ("a b a b a", "a b- a b- a"),
        ("a b? c", "a b- c"),
        ("a b? c!", "a b? c!"),
        ("a b? b", "a b- b"),
        ("a b a!", "a b a!"),
        ("a b a+config.0a1b2c", "a b- a+config.0a1b2c"),
        ("a a+config.0a1b2c a", "a a+config.0a1b2c- a"),
    ],
)
def test_repeats_are_dropped_and_withdrawals_are_marked(given_, meant):
    assert told(mark_rollbacks(history(given_))) == meant


def test_recent_reaches_back_to_a_good_version_before_the_window():
    assert told(recent(history("a b c- d! e"), since=4)) == "b c- d! e"


@given(st.lists(st.tuples(st.sampled_from(["v1", "v2", "1.0+build"]), st.sampled_from("xyz"))))
def test_versions_are_equal_exactly_when_name_and_configuration_are(releases):
    versions = distinct_versions(releases)
    assert len(set(versions)) == len(set(releases)) == len(set(zip(versions, releases, strict=True)))
    assert [release_of(version) for version in versions] == [name for name, _ in releases]
