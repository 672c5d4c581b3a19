import json
from pathlib import Path

import pytest

from rules.logs.classify.signatures import categorize, says_unreachable

LABELLED = Path(__file__).parents[3] / "evals" / "categories" / "v1.jsonl"


@pytest.mark.parametrize(
    ("text", "category"),
    [
        ("redis: i/o timeout", "database"),
        ("connect ECONNREFUSED 10.0.0.7:5432", "database"),
        ("connect ECONNREFUSED 10.0.0.7:8080", "dependency"),
        ("mysql: Access denied for user 'app'", "database"),
        ("postgres error: No space left on device", "database"),
        ("upload: No space left on device", "resource"),
        ("error: POSTGRES_PASSWORD is not set", "configuration"),
        ("upstream returned 504", "timeout"),
        ("upstream returned 503", "dependency"),
        ("upstream returned 401", "auth"),
    ],
)
def test_the_first_category_that_fits_wins(text, category):
    assert categorize(text) == category


@pytest.mark.parametrize("text", ["TimedOutError", "call_timed_out", "call TIMED OUT", "call timed-out"])
def test_spelling_does_not_matter(text):
    assert categorize(text) == "timeout"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "it failed",
        "database backup done, errors=0",
        "started with read_timeout=30",
        "request 3db4-00db1 failed",
        "client received 503 bytes",
        "room booked",
        "database connection restored after an error",
    ],
)
def test_it_abstains_on_what_is_vague_or_harmless(text):
    assert categorize(text) == "unknown"


@pytest.mark.parametrize(
    "frame",
    [
        "\n\tat com.zaxxer.hikari.Pool.timeout(Pool.java:1)",
        '\n  File "/app/redis/timeout.py", line 3, in get',
        "\n/gems/activerecord/lib/timeout.rb:18:in call",
    ],
)
def test_stack_frames_do_not_decide(frame):
    assert categorize(f"error: index out of range{frame}") == "application"


@pytest.mark.parametrize("filler", ["A", "a ", "at a(", "\n ", "status ", "A_", "timeout", "\x00", "语"])
def test_the_final_cause_of_a_huge_event_is_still_read(filler):
    assert categorize(f"{filler * 1_000_000}\nCaused by: OutOfMemoryError") == "resource"


def test_the_labelled_set_is_mostly_right_and_seldom_misnamed():
    cases = [json.loads(line) for line in LABELLED.read_text().splitlines()]
    answers = [(categorize(case["text"]), case["category"]) for case in cases]
    named = [(got, right) for got, right in answers if got != "unknown"]
    assert sum(got == right for got, right in answers) / len(answers) >= 0.9
    assert sum(got == right for got, right in named) / len(named) >= 0.95


@pytest.mark.parametrize(
    ("text", "unreachable"),
    [
        ("dial tcp 10.0.0.7:5432: connection refused", True),
        ("lookup stock.shop.svc: no such host", True),
        ("redis: connection reset by peer", True),
        ("client connection reset by peer", False),
        ("could not connect to postgres: too many clients already", False),
        ("context deadline exceeded", False),
    ],
)
def test_an_unreachable_host_is_told_from_a_limit_or_a_deadline(text, unreachable):
    assert says_unreachable(text) is unreachable
