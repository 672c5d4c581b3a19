"""Against real git."""

import asyncio
import os

import pytest

from adapters.code.git import GitRepository
from rules.domain.changes import Deployment, Rollouts
from tests.support.queries import START, query
from tests.support.repositories import Clone


class Repository(Clone):
    def release(self, tag, *files):
        return self.commit(tag, dict.fromkeys(files, tag), tag)


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "shop")
    repository.first = repository.release("v1", "app.py", "shop/migrations/0001_initial.py")
    return repository


def shipped(version, minutes, service="checkout", **more):
    return Deployment(f"d{minutes}", service, version, START + 60 * minutes, **more)


def annotate(folder, *deployments, **settings):
    migrations = GitRepository(repository=folder, **settings)
    return asyncio.run(migrations.annotate(Rollouts(deployments), query())).deployments


def judge(folder, old="v1", new="v2", migration="unknown", **settings):
    return annotate(folder, shipped(old, -900), shipped(new, 0, migration=migration), **settings)[1]


@pytest.mark.parametrize(
    ("framework", "path"),
    [
        ("alembic", "alembic/versions/3f2a_drop.py"),
        ("django", "orders/migrations/0002_drop.py"),
        ("rails", "db/migrate/20260301_drop.rb"),
        ("flyway", "sql/V2__drop.sql"),
        ("liquibase", "src/main/resources/db/changelog/2.yaml"),
        ("prisma", "prisma/migrations/20260301_drop/migration.sql"),
    ],
)
def test_a_touched_migration_file_is_unclassified_and_named(repository, framework, path):
    repository.release("v2", "app.py", path)
    for settings in ({}, {"patterns": [framework]}):
        result = judge(repository.folder, **settings)
        assert (result.migration, result.migration_note) == ("unclassified", f"changed since v1: {path}")


@pytest.mark.parametrize(
    ("before", "untouched", "touched"),
    [
        ("unknown", "none", "unclassified"),
        ("none", "none", "unclassified"),
        ("compatible", "none", "compatible"),
        ("breaking", "breaking", "breaking"),
        ("running", "running", "running"),
        ("unclassified", "unclassified", "unclassified"),
    ],
)
def test_what_the_files_show_meets_what_was_known(repository, before, untouched, touched):
    repository.release("v2", "app.py")
    repository.release("v3", "shop/migrations/0002_drop.py")
    assert judge(repository.folder, new="v2", migration=before).migration == untouched
    assert judge(repository.folder, new="v3", migration=before).migration == touched


def test_patterns_that_match_nothing_clear_nothing(repository):
    repository.release("v2", "app.py")
    result = judge(repository.folder, patterns=["rails", "schema/*.sql"])
    assert result.migration == "unknown"
    assert "set patterns" in result.migration_note


def test_in_a_shared_repository_only_the_services_files_count(repository):
    repository.release("checkout-v2", "checkout/migrations/1.sql")
    repository.release("checkout-v3", "billing/migrations/1.sql", "checkout/app.py")
    versions = {"old": "2", "new": "3", "tag_prefix": "{service}-"}
    assert judge(repository.folder, **versions).migration == "unclassified"
    assert judge(repository.folder, patterns=["{service}/migrations"], **versions).migration == "none"
    assert judge(repository.folder / "checkout", **versions).migration == "none"


def test_each_is_compared_with_the_one_that_served_before_it(repository):
    repository.release("v2", "shop/migrations/0002_drop.py")
    repository.release("v3", "app.py")
    repository.release("v4", "app.py")
    deployments = (
        shipped("v4", 0),
        shipped("v2", -30, status="failed"),
        shipped("v1", -900),
        shipped("v3", -20),
        shipped("v3", -10, service="billing"),
    )
    states = [each.migration for each in annotate(repository.folder, *deployments)]
    assert states == ["none", "unclassified", "unknown", "unclassified", "unknown"]


def test_removed_and_oddly_named_files_count_and_many_are_summed_up(repository):
    (repository.folder / "shop/migrations/0001_initial.py").unlink()
    repository.release("v2", *(f"shop/migrations/größe {number}.py" for number in range(4)))
    note = judge(repository.folder).migration_note
    assert note.endswith("0001_initial.py, shop/migrations/größe 0.py, shop/migrations/größe 1.py and 2 more")


@pytest.mark.parametrize(
    "form", ["{}", "{:.7}", "sha-{:.7}", "main-{:.12}", "1.0-4-g{:.8}", "2", "v2+config.0a1b2c"]
)
def test_usual_image_tags_lead_to_their_commit(repository, form):
    commit = repository.release("v2", "app.py")
    assert judge(repository.folder, new=form.format(commit)).migration == "none"


def test_a_pattern_finds_the_commit_in_any_other_tag(repository):
    commit = repository.release("v2", "app.py")
    versions = f"{repository.first[:8]}-amd64", f"{commit[:8]}-amd64"
    assert judge(repository.folder, *versions).migration == "unknown"
    assert judge(repository.folder, *versions, version_pattern="(.+)-amd64").migration == "none"


@pytest.mark.parametrize(
    "version",
    [
        "v9",
        "HEAD",
        "latest",
        "release-2",
        "abcdef1",
        "v2~1",
        "v2^",
        "v1..v2",
        "v2@{0}",
        ":/v2",
        "--output=x1",
        "v2\0",
    ],
)
def test_branches_expressions_and_options_are_not_versions(repository, version):
    repository.release("v2", "app.py")
    repository.git("tag", "latest")
    repository.git("branch", "release-2")
    repository.git("branch", "abcdef1")
    result = judge(repository.folder, new=version)
    assert result.migration == "unknown"
    assert "is no tag or commit" in result.migration_note
    assert repository.git("status", "--porcelain") == ""


def test_a_shallow_clone_that_lacks_the_old_version_cannot_tell(repository, tmp_path):
    repository.release("v2", "app.py")
    repository.git("clone", "--depth=1", f"file://{repository.folder}", str(tmp_path / "shallow"))
    result = judge(tmp_path / "shallow", migration="compatible")
    assert result.migration == "compatible"
    assert "v1 is no tag or commit" in result.migration_note


def test_a_failure_of_git_leaves_the_state_and_gives_the_cause(tmp_path, monkeypatch):
    result = judge(tmp_path / "nowhere", migration="none")
    assert (result.migration, "nowhere" in result.migration_note) == ("none", True)

    hanging = tmp_path / "git"
    hanging.write_text("#!/bin/sh\nsleep 600\n")
    hanging.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert "did not answer" in judge(tmp_path, timeout="50ms").migration_note
