from evals.cause.builders import BEFORE, START, released
from tests.support.ranking import assessed, first, names
from tests.support.spans import requests

DEPLOYED = released("web", -2)
CHAIN = ("web", "orders", "stock")
USUAL = requests(30, BEFORE, *CHAIN)


def test_traces_like_those_before_give_no_suspect():
    assert names(spans=USUAL + requests(30, START, *CHAIN)) == []


def test_the_deepest_failure_is_blamed_and_a_trace_of_it_cited():
    failing = requests(30, START, *CHAIN, failing="stock")
    assessment = assessed(spans=USUAL + failing)
    (suspect,) = assessment.suspects
    assert (suspect.service, suspect.reasons[0].text) == (
        "stock",
        "30 of 30 traced calls from orders fail here",
    )
    assert assessment.evidence["trace-1"].text == "orders → stock GET /: boom"
    assert assessment.evidence["trace-1"].place == f"trace {failing[-1].trace_id}"


def test_failures_without_a_baseline_still_count():
    assert names(spans=requests(30, START, "web", peer="postgres", failing="postgres")) == ["postgres"]


def test_a_callee_that_fails_for_one_caller_only_does_not_clear_its_deployment():
    spans = requests(30, BEFORE, "web", "stock") + requests(30, START, "web", "stock", failing="stock")
    assert names(spans=spans, deployments=DEPLOYED) == ["stock", "web"]
    assert names(spans=spans + requests(30, START, "billing", "stock"), deployments=DEPLOYED) == [
        "web",
        "stock",
    ]


def test_own_time_is_blamed_and_waiting_for_it_is_not():
    spans = USUAL + requests(30, START, *CHAIN, own={"orders": 400})
    assert names(spans=spans) == ["orders"]
    assert first(spans=spans)[1] == "its own time per call rose from 5 to 400 ms"


def test_a_slow_way_to_one_service_blames_that_service():
    spans = USUAL + requests(30, START, *CHAIN, transit={"stock": 900})
    assert first(spans=spans) == ("stock", "time to reach it from orders rose from 1 to 900 ms")


def test_slow_ways_to_all_its_callees_blame_the_caller():
    spans = []
    for callee in ("stock", "media", "ledger"):
        spans += requests(30, BEFORE, "web", callee) + requests(
            30, START, "web", callee, transit={callee: 200}
        )
    assert names(spans=spans) == ["web"]


def test_more_calls_to_a_slow_operation_are_no_slowdown():
    spans = []
    for time, quick, slow in ((BEFORE, 50, 5), (START, 5, 50)):
        spans += requests(quick, time, "web") + requests(slow, time, "web", name="GET /pdf", own={"web": 900})
    assert names(spans=spans) == []


def test_a_call_that_vanished_or_appeared_points_to_the_caller():
    short = ("web", "orders")
    assert first(spans=USUAL + requests(30, START, *short)) == ("orders", "stopped calling stock")
    longer = requests(30, BEFORE, *short) + requests(30, START, *CHAIN)
    assert first(spans=longer) == ("orders", "began calling stock")


def test_a_few_requests_prove_no_change():
    assert names(spans=USUAL + requests(2, START, "web", "orders", own={"orders": 400})) == []


def test_a_database_that_only_a_freshly_deployed_caller_sees_failing_comes_second():
    def calls(caller):
        usual = requests(30, BEFORE, caller, peer="postgres")
        return usual + requests(30, START, caller, peer="postgres", failing="postgres")

    assert names(spans=calls("web")) == ["postgres"]
    assert names(spans=calls("web"), deployments=DEPLOYED) == ["web", "postgres"]
    assert names(spans=calls("web") + calls("billing"), deployments=DEPLOYED)[0] == "postgres"
