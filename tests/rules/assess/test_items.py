import pytest

from rules.assess.items import log_items
from rules.domain.logs import LogGroup


@pytest.mark.parametrize(
    ("template", "is_access"),
    [
        ('"POST /path" 500', True),
        ("POST <*> status=500 duration_ms=<*>", True),
        ("POST <*> status=500 error=timeout", False),
        ("POST <*> failed: no such table", False),
        ("ERROR 500", False),
    ],
)
def test_only_a_line_that_repeats_the_metrics_is_marked_as_access(template, is_access):
    group = LogGroup("log-1", "checkout", template, "error", (), 1, ())
    assert (log_items([group], [])["log-1"].values.get("kind") == "access") is is_access
