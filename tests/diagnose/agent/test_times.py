from datetime import UTC, datetime

import pytest

from diagnose.agent.times import UnreadableTimeError, start_time_in
from diagnose.pipeline.request import parse_time

WEDNESDAY_NOON = datetime(2026, 3, 4, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("question", "start"),
    [
        ("it rose 20 minutes ago.", "Wed 11:40"),
        ("over the last 2h", "Wed 10:00"),
        ("failing for 1h 30m now", "Wed 10:30"),
        ("since an hour ago", "Wed 11:00"),
        ("in the past hour", "Wed 11:00"),
        ("half an hour ago", "Wed 11:30"),
        ("the last half hour", "Wed 11:30"),
        ("Errors rose three hours ago", "Wed 09:00"),
        ("forty-five mins ago", "Wed 11:15"),
        ("an hour and a half ago", "Wed 10:30"),
        ("two and a half hours ago", "Wed 09:30"),
        ("2 hours and 10 minutes ago", "Wed 09:50"),
        ("a couple of hours back", "Wed 10:00"),
        ("a few minutes ago", "Wed 11:45"),
        ("down for about 40 min", "Wed 11:20"),
        ("two days ago", "Mon 12:00"),
        ("since 11:30 UTC?", "Wed 11:30"),
        ("at 2026-03-04T12:00:00+01:00, I think", "Wed 11:00"),
        ("at 9am", "Wed 09:00"),
        ("around 9.15 A.M.", "Wed 09:15"),
        ("at nine this morning", "Wed 09:00"),
        ("at 10:00+02:00", "Wed 08:00"),
        ("since midnight", "Wed 00:00"),
        ("at 12am", "Wed 00:00"),
        ("since yesterday evening", "Tue 17:00"),
        ("since yesterday", "Tue 00:00"),
        ("yesterday at 9am", "Tue 09:00"),
        ("at 14:30 yesterday", "Tue 14:30"),
        ("at 8 o'clock yesterday evening", "Tue 20:00"),
        ("since last night", "Tue 18:00"),
        ("last night at 11pm", "Tue 23:00"),
        ("last night at 2am", "Wed 02:00"),
        ("this morning", "Wed 00:00"),
        ("earlier today", "Wed 00:00"),
        ("since Monday noon", "Mon 12:00"),
        ("on Friday afternoon", "Fri 12:00"),
        ("fine yesterday, but failing for 10 minutes", "Wed 11:50"),
    ],
)
def test_the_usual_wordings_are_read(question, start):
    time = parse_time(start_time_in(question), WEDNESDAY_NOON, UTC)
    assert f"{datetime.fromtimestamp(time, UTC):%a %H:%M}" == start


@pytest.mark.parametrize(
    "question",
    [
        "a while ago",
        "a few hours ago",
        "two weeks ago",
        "2-3 hours ago",
        "failing for hours",
        "since lunch",
        "since last week",
        "over the weekend",
        "at 9",
        "at 9 o'clock",
        "at half past nine",
        "at 0930",
        "at 9am PST",
        "at 14:00 Berlin time",
        "on March 3rd at 9am",
        "since 2026-03-01",
        "on 3/1",
        "two days ago at 9am",
        "the day before yesterday",
        "it broke earlier",
    ],
)
def test_a_time_that_could_be_misread_is_an_error(question):
    with pytest.raises(UnreadableTimeError, match="write it like"):
        start_time_in(question)


@pytest.mark.parametrize(
    "question",
    [
        "500s on 10.0.0.1:8080 for 3 minor routes",
        "5m requests, 2 days of work",
        "paged for 502s, errors at 5% on one pod",
        "errors since the last deploy",
        "broken since 2.41, go back to the earlier version?",
        "Is checkout OK right now?",
        "a second pod is failing",
    ],
)
def test_other_numbers_are_not_times(question):
    assert start_time_in(question) is None
