"""Against a fake GitHub, which answers from a real repository."""

import asyncio

import pytest

from adapters.code import github
from adapters.code.git import GitRepository
from adapters.source import SourceError
from rules.domain.changes import Deployment, Rollouts
from tests.support.fake_http import Response, serve
from tests.support.queries import START, query
from tests.support.repositories import github_serving, shop


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    clone = shop(tmp_path_factory.mktemp("github") / "shop")
    clone.commit("Drop a column", {"shop/migrations/0002_drop.py": "drop()\n"}, "v3")
    return clone


def on_github(answer, work, name="acme/shop"):
    with serve(answer) as server:
        return asyncio.run(work(github.GitHubRepository(repository=name, url=server.url)))


async def release(repository):
    commits = [await repository.commit_of(version, "shop") for version in ("v1", "v2")]
    return await repository.read_release(*commits, "shop")


def migration(answer, old, new):
    rollouts = Rollouts(
        (Deployment("1", "checkout", old, START - 9000), Deployment("2", "checkout", new, START))
    )
    return on_github(answer, lambda one: one.annotate(rollouts, query())).deployments[1]


def test_it_gives_what_a_clone_gives(clone):
    remote = on_github(github_serving(clone), release, "acme/{service}")
    local = asyncio.run(release(GitRepository(repository=clone.folder)))
    remote_changes, local_changes = (
        [(commit, [file.hunks for file in files]) for commit, files in diff.commits]
        for diff in (remote, local)
    )
    assert (remote_changes, remote.paths, remote.gap) == (local_changes, local.paths, "")


def test_commits_past_the_limit_are_counted_and_leave_the_release_incomplete(clone, monkeypatch):
    monkeypatch.setattr(github, "MAX_COMMITS", 1)
    diff = on_github(github_serving(clone), release)
    assert (len(diff.commits), diff.commit_count, diff.is_complete) == (1, 3, False)


def test_a_rate_limit_keeps_what_was_read(clone):
    def limited(request):
        if request.path.endswith(clone.guilty):
            return Response({"message": "rate limit"}, 429, {"Retry-After": "600"})
        return github_serving(clone)(request)

    diff = on_github(limited, release)
    assert (len(diff.commits), diff.is_complete) == (2, False)


def test_a_private_repository_is_named_with_the_token(clone):
    with pytest.raises(SourceError, match=r"is private.*GITHUB_TOKEN"):
        on_github(github_serving(clone), release, "acme/other")


@pytest.mark.parametrize("versions", [("v2", "v3"), ("v3", "v2")])
def test_a_migration_is_seen_in_either_direction(clone, versions):
    assert migration(github_serving(clone), *versions).migration == "unclassified"


def test_a_list_of_files_that_may_be_cut_clears_no_deployment(clone, monkeypatch):
    assert migration(github_serving(clone), "v3", "v3").migration == "none"
    monkeypatch.setattr(github, "MAX_FILES", 0)
    assert migration(github_serving(clone), "v3", "v3").migration == "unknown"
