from tests.support.queries import START
from tests.support.scenes import first, names, traffic

CHAIN = ["web>orders", "orders>stock", "web>media"]


def test_errors_are_followed_to_where_no_callee_accounts_for_them():
    metrics = (*(traffic(name, errors=80) for name in ("web", "orders", "stock")), traffic("media"))
    assert first(onset=START, metrics=metrics, calls=CHAIN) == ("stock", "its errors rose from 0.10% to 8.0%")


def test_waiting_is_followed_likewise():
    metrics = (traffic("web", latency=300), traffic("orders", latency=290), traffic("stock"))
    assert first(onset=START, metrics=metrics, calls=CHAIN) == (
        "orders",
        "its latency rose from 50 to 290 ms",
    )


def test_a_slowdown_that_is_over_is_not_averaged_away():
    metrics = tuple(traffic(name, latency=75, minutes=2) for name in ("web", "orders"))
    assert first(metrics=metrics, calls=CHAIN) == ("orders", "its latency rose from 50 to 75 ms")


def test_a_callee_too_small_to_account_for_the_rise_comes_second():
    metrics = (traffic("web", errors=200), traffic("orders", errors=190), traffic("media", 10, requests=10))
    assert names(onset=START, metrics=metrics, calls=CHAIN)[:2] == ["orders", "media"]


def test_blame_does_not_pass_through_a_well_service():
    metrics = (traffic("web", errors=80), traffic("orders"), traffic("stock", errors=80))
    assert names(onset=START, metrics=metrics, calls=CHAIN) == ["web"]


def test_blame_passes_through_a_service_without_metrics():
    metrics = (traffic("web", errors=80), traffic("stock", errors=80))
    assert names(onset=START, metrics=metrics, calls=CHAIN)[0] == "stock"


def test_callees_that_were_not_measured_are_not_called_well():
    metrics = (traffic("web", errors=80), traffic("media"))
    assert first(onset=START, metrics=metrics, calls=CHAIN) == ("web", "its errors rose from 0.10% to 8.0%")


def test_a_failing_caller_is_no_suspect():
    metrics = (traffic("edge", errors=80), traffic("web", errors=80))
    assert names(onset=START, metrics=metrics, calls=["edge>web"]) == ["web"]
