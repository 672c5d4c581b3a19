import time

import pytest
from pydantic import ValidationError

from adapters.deployments.github import MAX_REQUESTS, GitHub
from adapters.source import SourceError
from tests.support.fake_github import FakeGitHub
from tests.support.fake_http import Response, serve
from tests.support.queries import START, read

DAY = 86400
OLD, NEW, NEWER = "a" * 40, "b" * 40, "c" * 40


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up-token")


@pytest.fixture
def github():
    github = FakeGitHub()
    github.add(OLD, START - DAY, *shipped(START - DAY), ("inactive", START))
    return github


def shipped(began, end="success"):
    return ("in_progress", began), (end, began + 60)


def read_rollouts(answer, **settings):
    with serve(answer) as server:
        return read(GitHub(**{"repository": "shop/checkout", **settings}, url=server.url))


def statuses(result):
    return [(each.version[0], each.status) for each in result.value.deployments]


def test_times_come_from_the_statuses_and_inactive_hides_no_success(github):
    github.add(NEW, START - 1200, ("queued", START - 1100), *shipped(START))
    result = read_rollouts(github)
    old, new = result.value.deployments
    assert statuses(result) == [("a", "succeeded"), ("b", "succeeded")]
    assert (new.time, new.finished, new.migration, result.gap) == (START, START + 60, "unknown", "")
    assert old.rollback_command == "deploy commit aaaaaaaaaaaa of shop/checkout to production again"


def test_it_only_reads_sends_the_token_and_stops_at_a_good_version_before_the_window(github):
    for days in range(2, 300):
        github.add(f"{days:040x}", START - days * DAY, *shipped(START - days * DAY))
    with serve(github) as server:
        result = read(GitHub(repository="shop/checkout", url=server.url))
    assert (statuses(result), result.gap) == ([("a", "succeeded")], "")
    sent = [(each.method, each.headers["Authorization"]) for each in server.requests]
    assert sent == [("GET", "Bearer made-up-token")] * 2


def test_one_that_waited_days_for_approval_counts_from_when_it_shipped(github):
    github.add(NEW, START - 3 * DAY, *shipped(START))
    assert statuses(read_rollouts(github)) == [("a", "succeeded"), ("b", "succeeded")]


def test_a_failed_one_stays_a_suspect_and_never_becomes_a_rollback_target(github):
    github.add(NEW, START - 600, *shipped(START - 600, "failure"))
    result = read_rollouts(github)
    assert statuses(result)[-1] == ("b", "in_progress")
    assert "may have shipped in part" in result.note
    github.add(NEWER, START, *shipped(START))
    assert statuses(read_rollouts(github))[1:] == [("b", "rolled_back"), ("c", "succeeded")]


def test_a_rejected_approval_never_served_and_ran_no_migration(github):
    rejected = ("waiting", START - 600), ("failure", START)
    github.add(NEW, START - 600, *rejected)
    github.add(NEW, START - 600, *rejected, task="deploy:migrations")
    result = read_rollouts(github)
    assert statuses(result) == [("a", "succeeded"), ("b", "failed")]
    assert [each.migration for each in result.value.deployments] == ["unknown", "unknown"]
    assert "shipped nothing" in result.note


@pytest.mark.parametrize("age", [600, DAY / 2])
def test_a_cancelled_deployment_is_no_rollback_target(github, age):
    github.add(NEW, START - age, ("inactive", START - age + 30))
    github.add(NEWER, START, *shipped(START))
    result = read_rollouts(github)
    assert (statuses(result), result.gap) == ([("a", "succeeded"), ("c", "succeeded")], "")


def test_a_version_that_served_until_its_statuses_expired_is_a_rollback_target():
    github = FakeGitHub()
    github.add(OLD, START - 100 * DAY, ("inactive", START + 60))
    github.add(NEW, START, *shipped(START))
    assert statuses(read_rollouts(github)) == [("a", "succeeded"), ("b", "succeeded")]


def test_it_reads_back_past_a_version_that_was_withdrawn(github):
    github.add(NEW, START - DAY / 2, *shipped(START - DAY / 2))
    github.add(OLD, START, *shipped(START))
    assert statuses(read_rollouts(github)) == [("a", "succeeded"), ("b", "rolled_back"), ("a", "succeeded")]


def test_a_request_that_has_not_begun_and_what_follows_the_end_time_are_left_out(github):
    github.add(NEW, START, ("in_progress", START), ("success", START + DAY))
    github.add(NEWER, START + 60)
    github.add(NEWER, START + DAY, *shipped(START + DAY))
    result = read_rollouts(github)
    assert statuses(result) == [("a", "succeeded"), ("b", "in_progress")]
    assert "has not begun" in result.note


def test_without_in_progress_the_request_time_is_not_taken_for_the_start(github):
    github.add(NEW, START - 3600, ("success", START))
    result = read_rollouts(github)
    assert (result.value.deployments[-1].time, "only its end is known" in result.note) == (START, True)


def test_missing_statuses_are_a_gap_unless_they_are_from_before_the_window():
    github = FakeGitHub()
    github.add(NEW, START - 60)
    assert "no deployment has a status" in read_rollouts(github).gap
    github.add(OLD, START - 200 * DAY, ("inactive", START + 100 * DAY))
    result = read_rollouts(github)
    assert (statuses(result), result.gap) == ([("a", "succeeded")], "")
    github.add(NEWER, START, ("inactive", START + 100 * DAY))
    assert "have been deleted" in read_rollouts(github).gap


@pytest.mark.parametrize(
    ("payload", "migration"),
    [
        ({"migration": "compatible"}, "compatible"),
        ('{"migration": "none"}', "none"),
        ({"migration": True}, "unclassified"),
        ("just words", "unknown"),
        ("[]", "unknown"),
    ],
)
def test_the_payload_is_an_object_or_a_string(github, payload, migration):
    github.add(NEW, START, *shipped(START), payload=payload)
    assert read_rollouts(github).value.deployments[-1].migration == migration


def test_a_migration_task_is_a_migration_and_no_version(github):
    github.add(NEW, START - 300, *shipped(START - 300), task="deploy:migrations")
    github.add(NEW, START, *shipped(START), payload={"migration": "none"})
    result = read_rollouts(github, task="deploy")
    assert [each.migration for each in result.value.deployments] == ["unknown", "unclassified"]
    assert result.value.running_migration == ""
    number = github.add(NEWER, START + 120, ("in_progress", START + 120), task="deploy:migrations")
    assert read_rollouts(github).value.running_migration == f"deploy:migrations {number}"
    assert read_rollouts(github, migration_tasks="ignore").value.running_migration == ""


def test_it_pages_through_other_services_and_says_when_it_gave_up():
    github = FakeGitHub()
    github.add(OLD, START - DAY, *shipped(START - DAY), payload={"app": "checkout"}, task="deploy:checkout")
    for second in range(250):
        github.add(NEW, START - second, *shipped(START), payload={"app": "billing"})
    for settings in ({"service_key": "app"}, {"task": "deploy:{service}"}):
        result = read_rollouts(github, **settings)
        assert (statuses(result), result.gap) == ([("a", "succeeded")], "")
    for second in range(250):
        github.add(NEW, START - second, *shipped(START), payload={"app": "billing"})
    assert "not every deployment was read" in read_rollouts(github, service_key="app").gap


def test_too_many_in_the_window_are_a_gap_and_the_newest_are_kept(github):
    for minute in range(MAX_REQUESTS + 1):
        github.add(f"{minute:x}".ljust(40, "f"), START - 60 * minute, *shipped(START - 60 * minute))
    result = read_rollouts(github)
    assert (result.value.deployments[-1].time, "not every deployment" in result.gap) == (START, True)


def test_the_order_of_the_list_is_not_relied_on(github):
    for days in range(2, 150):
        github.add(f"{days:040x}", START - days * DAY, *shipped(START - days * DAY))
    github.add(NEW, START, *shipped(START))
    github.deployments.reverse()
    assert statuses(read_rollouts(github)) == [("a", "succeeded"), ("b", "succeeded")]


def test_statuses_are_paged_too(github):
    github.add(
        NEW, START, *(("in_progress", START + second) for second in range(150)), ("success", START + 200)
    )
    assert read_rollouts(github).value.deployments[-1].time == START


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"environment": "prod"}, "did you mean production"),
        ({"task": "ship"}, "check task"),
        ({"repository": "shop/private"}, "does not exist or is private.*GITHUB_TOKEN"),
    ],
)
def test_a_wrong_name_is_not_a_quiet_day(github, settings, cause):
    with pytest.raises(SourceError, match=cause):
        read_rollouts(github, **settings)


def test_a_repository_that_does_not_use_deployments_says_so():
    with pytest.raises(SourceError, match="never recorded"):
        read_rollouts(FakeGitHub())


def test_a_rate_limit_with_status_403_is_not_pressed():
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 1800)}
    with serve(lambda _: Response({"message": "API rate limit exceeded"}, 403, headers)) as server:
        with pytest.raises(SourceError, match="rate limited"):
            read(GitHub(repository="shop/checkout", url=server.url))
        assert len(server.requests) == 1


def test_a_renamed_repository_is_followed_but_a_link_elsewhere_is_not(github):
    def renamed(request):
        moved = {"Location": request.path.replace("/shop/cart/", "/shop/checkout/")}
        return Response("", 301, moved) if "/shop/cart/" in request.path else github(request)

    assert statuses(read_rollouts(renamed, repository="shop/cart")) == [("a", "succeeded")]
    with serve(github) as elsewhere, pytest.raises(SourceError, match="not followed"):
        read_rollouts(lambda _: Response([], headers={"Link": f'<{elsewhere.url}/next>; rel="next"'}))
    assert elsewhere.requests == []


@pytest.mark.parametrize("repository", ["checkout", "shop/..", "../user", "shop/checkout?x=1", "a/b/c"])
def test_a_repository_is_an_owner_and_a_name(repository):
    with pytest.raises(ValidationError):
        GitHub(repository=repository)
