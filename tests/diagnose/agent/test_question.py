from datetime import UTC, datetime

import pytest

from diagnose.agent.question import services_in, time_in
from diagnose.pipeline.request import parse_time

KNOWN = ["cart", "cart-api", "mailservice", "Shop.Web", "team/billing"]


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("Cart's errors rose.", ["cart"]),
        ("Did cart-api break cart, or cart itself?", ["cart-api", "cart"]),
        ("the cart API is slow", ["cart-api"]),
        ("Is the mail service down? And shop.web?", ["mailservice", "Shop.Web"]),
        ("team/billing fails on GET /cart", ["team/billing"]),
        ("cart-worker and carton are down", []),
    ],
)
def test_services_are_found_by_their_whole_names(question, named):
    assert services_in(question, KNOWN) == named


@pytest.mark.parametrize(
    ("question", "seconds_ago"),
    [
        ("it rose 20 minutes ago.", 1200),
        ("over the last 2h", 7200),
        ("failing for 1h 30m now", 5400),
        ("since an hour ago", 3600),
        ("in the past hour", 3600),
        ("half an hour ago", 1800),
        ("since 11:30 UTC?", 1800),
        ("at 2026-03-01T12:00:00+01:00, I think", 3600),
    ],
)
def test_a_time_is_given_as_the_main_job_takes_it(question, seconds_ago):
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()
    assert parse_time(time_in(question), noon, None) == noon - seconds_ago


@pytest.mark.parametrize(
    "question", ["500s on 10.0.0.1:8080 for 3 minor routes", "5m requests, 2 days of work"]
)
def test_other_numbers_are_no_time(question):
    assert time_in(question) is None
