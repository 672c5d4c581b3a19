import pytest
from hypothesis import given
from hypothesis import strategies as st

from rules.domain.changes import Crash, Deployment, FlagChange, Rollouts
from tests.support.queries import START
from tests.support.scenes import DEPLOYED, first, line, names, rank, routine, traffic

REFUSED = "POST http://ledger:8080/entries: connection refused"


def test_no_evidence_no_suspect():
    assert names() == []


def test_a_healthy_service_has_no_suspect_whatever_happens_around_it():
    metrics = (traffic("web"), traffic("ledger", errors=200))
    lines = [line("web", REFUSED)]
    assert names(metrics=metrics, calls=["web>ledger"], deployments=DEPLOYED, lines=lines) == []


def test_a_deployment_is_no_clue_unless_something_went_wrong():
    assert names(deployments=DEPLOYED, lines=[routine("web")]) == []


def test_a_bad_deployment_with_well_dependencies_makes_the_service_first():
    metrics = (traffic("web", errors=100), traffic("ledger"))
    lines = [line("web", REFUSED)]
    ranking = rank(onset=START, metrics=metrics, calls=["web>ledger"], deployments=DEPLOYED, lines=lines)
    assert ranking.suspects[0].service == "web"
    assert [(reason.text, reason.evidence_ids) for reason in ranking.suspects[0].reasons] == [
        ("v2 was deployed 2 min before the onset", ("dep-2",)),
        ("its errors rose from 0.10% to 10%, but its callees are well", ("service-1",)),
    ]
    assert ranking.items["service-1"].values["errors"] == 1500


def test_a_dependency_that_fails_for_all_beats_a_coinciding_deployment():
    metrics = (traffic("web", errors=100), traffic("ledger", errors=200), traffic("billing", errors=100))
    calls = ["web>ledger", "billing>ledger"]
    assert names(onset=START, metrics=metrics, calls=calls, deployments=DEPLOYED)[0] == "ledger"


@pytest.mark.parametrize(
    ("deployment", "counts"),
    [
        (Deployment("d", "web", "v2", START - 3600), False),
        (Deployment("d", "web", "v2", START - 3600, finished=START - 60), True),
        (Deployment("d", "web", "v2", START - 3600, status="in_progress"), True),
        (Deployment("d", "web", "v2", START + 30), True),
        (Deployment("d", "web", "v2", START + 300), False),
        (Deployment("d", "web", "v2", START - 60, status="failed"), False),
    ],
)
def test_only_a_rollout_that_the_onset_follows_counts(deployment, counts):
    assert names(onset=START, deployments=Rollouts((deployment,))) == ["web"] * counts


def test_a_change_elsewhere_counts_only_in_a_dependency():
    rollouts = Rollouts((Deployment("d", "media", "v2", START - 60),))
    assert names(onset=START, deployments=rollouts) == []
    assert names(onset=START, deployments=rollouts, calls=["web>media"]) == ["media"]


def test_a_flag_for_any_service_counts_against_the_one_asked_about():
    flags = (FlagChange(START - 60, "fast-path", old="off", new="on"), FlagChange(START + 300, "later"))
    assert first(onset=START, flags=flags) == ("web", "flag fast-path changed 1 min before the onset")


def test_a_crashing_dependency_is_a_suspect_and_a_crash_elsewhere_is_not():
    crashes = tuple(Crash(START, service, "OOMKilled") for service in ("ledger", "reports"))
    calls = ["web>ledger", "cron>reports"]
    assert names(onset=START, calls=calls, deployments=Rollouts((), crashes=crashes)) == ["ledger"]


def test_there_are_at_most_five_suspects_and_only_their_evidence():
    crashes = tuple(Crash(START, f"worker-{n}", "Error" * 50) for n in range(9))
    ranking = rank(deployments=Rollouts((), crashes=crashes))
    assert len(ranking.suspects) == len(ranking.items) == 5


LINES = [line("web", REFUSED), line("ledger", "KeyError: 'sku'"), line("media", "KeyError: 'id'")]


@given(st.permutations(LINES))
def test_the_order_of_the_evidence_changes_nothing(lines):
    assert rank(lines=lines) == rank(lines=LINES)


services = st.sampled_from(["web", "ledger", "media"])
amounts = st.sampled_from([0, 0.5, 1, 40, 1000])


@given(
    st.lists(st.builds(traffic, services, amounts, st.none() | amounts, amounts), max_size=3),
    st.lists(st.builds("{}>{}".format, services, services)),
    st.lists(st.builds(line, services, st.text(), before=st.integers(0, 9), since=st.integers(0, 99))),
    st.sampled_from([None, START - 7200, START, START + 7200]),
)
def test_any_evidence_gives_distinct_suspects_with_reasons(metrics, calls, lines, onset):
    suspects = rank(onset=onset, metrics=tuple(metrics), calls=calls, lines=lines).suspects
    assert len({suspect.service for suspect in suspects if suspect.reasons}) == len(suspects)
