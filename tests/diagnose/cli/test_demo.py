import pytest

from tests.support.cli import diagnose


@pytest.mark.parametrize(
    ("words", "action"),
    [([], "ROLLBACK"), (["good-deployment"], "HOLD"), (["dependency-outage"], "ESCALATE")],
)
def test_a_demo_fits_the_screen_exits_0_and_stores_nothing(words, action, home):
    done = diagnose("demo", *words)
    lines = done.out.splitlines()
    assert (done.status, lines[0].split()[0], list(home.iterdir())) == (0, action, [])
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80


def test_an_unknown_demo_lists_the_known_ones():
    done = diagnose("demo", "worse-deployment")
    assert (done.status, "good-deployment" in done.err) == (2, True)


def test_the_scan_demo_finds_the_dependency_that_the_outage_demo_suspects():
    suspect = diagnose("demo", "dependency-outage", "--json").json["suspects"][0]["service"]
    done = diagnose("demo", "scan", "--json")
    assert (done.status, done.json["assessment"]["service_id"]) == (0, suspect)
    assert len(done.json["services"]) > 1
