import json
from datetime import UTC

import pytest

from rules.logs.frames.exception import MAX_FRAMES, root_exception
from rules.logs.parse.events import EventReader, exception_of
from rules.logs.parse.stamps import Clock
from rules.text.redaction import Redactor
from tests.support.stack_traces import TRACES

HEADER = "2026-03-01 10:01:05.120 ERROR "
WELL = "2026-03-01 10:01:09.000 INFO served"
LAYOUTS = {
    "after a header": lambda trace: (HEADER + trace).split("\n"),
    "in a JSON field": lambda trace: [json.dumps({"level": "error", "msg": "failed", "stack": trace})],
}


def events_of(lines):
    return list(EventReader(Redactor(), Clock(UTC, None)).events(lines))


@pytest.mark.parametrize("language", TRACES)
def test_the_root_exception_and_the_innermost_own_frame(language):
    trace, exception, frame = TRACES[language]
    found = root_exception(trace)
    assert (str(found), str(found.own_frame)) == (exception, frame)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("language", TRACES)
def test_a_logged_trace_is_one_event_with_its_exception(language, layout):
    trace, exception, frame = TRACES[language]
    events = events_of([*LAYOUTS[layout](trace), WELL])
    found = exception_of(events[0][3], Redactor())
    assert (len(events), str(found), str(found.own_frame)) == (2, exception, frame)


@pytest.mark.parametrize("header", [HEADER, f"{HEADER}shop.rpc ", "Mar  1 10:01:05 web1 shop[41]: "])
@pytest.mark.parametrize("language", ["python", "python, in a handler"])
def test_a_traceback_with_a_header_on_every_line_is_one_event(language, header):
    trace, exception, frame = TRACES[language]
    events = events_of([header + line for line in ["request failed", *trace.split("\n"), "", "next one"]])
    found = exception_of(events[0][3], Redactor())
    assert (len(events), str(found), str(found.own_frame)) == (2, exception, frame)


@pytest.mark.parametrize("header", [HEADER, "Mar  1 10:01:05 web1 shop[41]: "])
@pytest.mark.parametrize("language", ["java", "typescript", "dotnet", "elixir"])
def test_other_traces_with_a_header_on_every_line_are_one_event(language, header):
    trace, exception, _ = TRACES[language]
    events = events_of([header + line for line in ["request failed", *trace.split("\n"), "next one"]])
    assert (len(events), exception_of(events[0][3], Redactor()).type) == (2, exception.partition(":")[0])


def test_an_exception_without_frames_does_not_join_the_error_before_it():
    events = events_of([f"{HEADER}request failed", f"{HEADER}KeyError: 'basket'", WELL])
    assert [(number, kind.template) for number, _, kind, _ in events][:2] == [
        (1, "request failed"),
        (2, "KeyError: 'basket'"),
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_another_function_makes_another_group_and_another_line_number_does_not(layout):
    trace = TRACES["typescript"][0]
    traces = [trace, trace.replace("12:7", "15:7"), trace.replace("discount", "tax")]
    lines = [line for each in traces for line in LAYOUTS[layout](each)]
    first, shifted, other = (kind.template for _, _, kind, _ in events_of(lines))
    assert first == shifted != other


def test_a_deep_library_does_not_hide_the_own_frame():
    library = [f'  File "/x/site-packages/orm/q.py", line {n}, in run\n    run()' for n in range(3000)]
    trace = ["Traceback (most recent call last):", '  File "/app/a.py", line 1, in f', *library, "OSError: x"]
    [event] = events_of("\n".join(trace).split("\n"))
    found = exception_of(event[3], Redactor())
    assert (str(found), str(found.own_frame), len(found.frames)) == (
        "OSError: x",
        "/app/a.py:1 in f",
        MAX_FRAMES,
    )


@pytest.mark.parametrize(
    "text",
    [
        'Exception in thread "main" java.lang.Error: no\nsuch cart\n\tat shop.A.main(A.java:3)',
        f"{HEADER}no\nTraceback (most recent call last):\n"
        '  File "a.py", line 1\nValueError: 1 error\ncents\n  is required',
        f"{HEADER}no\na.SendError: 1\nThe first was:\na.LinkError: x\n\tat shop.A.f(A.java:3)",
    ],
)
def test_a_message_of_several_lines_stays_in_its_event(text):
    assert len(events_of([*text.split("\n"), WELL])) == 2


def test_the_message_is_redacted():
    [event] = events_of(["Error: bad password=hunter2", "    at f (/app/a.js:1:2)"])
    assert exception_of(event[3], Redactor()).message == "bad password=[redacted]"


def test_text_without_frames_has_no_exception():
    assert root_exception("query failed\n  at least twice\nValueError: no") is None
