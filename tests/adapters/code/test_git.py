"""Reading commits, against real git."""

import asyncio

import pytest

from adapters.code.git import GitRepository
from adapters.code.history import web_address
from adapters.source import SourceError
from tests.support.repositories import shop


@pytest.fixture
def clone(tmp_path):
    return shop(tmp_path / "shop")


def release(folder, old="v1", new="v2", service="checkout"):
    async def read(repository):
        commits = [await repository.commit_of(version, service) for version in (old, new)]
        return await repository.read_release(*commits, service)

    return asyncio.run(read(GitRepository(repository=folder)))


def changes(diff):
    return [(commit.subject, [file.path for file in files]) for commit, files in diff.commits]


@pytest.mark.parametrize("bare", [False, True])
def test_it_reads_the_commits_newest_first_without_their_docs(clone, tmp_path, bare):
    clone.git("clone", *["--bare"] * bare, ".", tmp_path / "copy")
    assert changes(release(tmp_path / "copy")) == [
        ("Describe the shop", []),
        ("Simplify coupons (#7)", ["shop/totals.py"]),
        ("Raise the tax", ["shop/totals.py"]),
    ]


def test_a_merged_commit_has_its_pull_request_and_a_link_without_the_login(clone):
    clone.git("remote", "add", "origin", "https://ci:hunter2@github.com/acme/shop.git")
    clone.git("checkout", "-b", "topic")
    sha = clone.commit("Add tips", {"shop/tips.py": "TIP = 1\n"})
    clone.git("checkout", "main")
    clone.git("merge", "--no-ff", "-m", "Merge pull request #12 from acme/topic", "topic")
    clone.git("tag", "v3")
    [(commit, _)] = release(clone.folder, "v2", "v3").commits
    assert (commit.pull_request, commit.link) == (12, f"https://github.com/acme/shop/commit/{sha}")


@pytest.mark.parametrize(
    ("remote", "page"),
    [
        ("git@gitlab.example.com:acme/team/shop.git", "https://gitlab.example.com/acme/team/shop"),
        ("ssh://git@github.com:22/acme/shop", "https://github.com/acme/shop"),
        ("/srv/git/shop.git", ""),
        ("javascript:alert(1)", ""),
    ],
)
def test_the_page_of_a_remote(remote, page):
    assert web_address(remote) == page


@pytest.mark.parametrize("setting", ["services/{service}", "."])
def test_a_monorepo_is_read_in_the_services_folder_only(tmp_path, setting):
    clone = shop(tmp_path / "all", inside="services/checkout/")
    clone.commit("Add stock", {"services/stock/requirements.txt": "", "services/stock/a.py": "a = 1\n"}, "v3")
    diff = release(clone.folder / setting, new="v3")
    assert (diff.commit_count, changes(diff)[1][1]) == (3, ["services/checkout/shop/totals.py"])


def test_a_service_name_cannot_lead_to_another_repository(clone):
    with pytest.raises(SourceError, match="cannot be the name of a folder"):
        release(clone.folder / "shop" / "{service}", service="..")


def test_a_shallow_clone_says_what_it_lacks(clone, tmp_path):
    clone.git("clone", "--depth=2", clone.folder.as_uri(), tmp_path / "copy")
    with pytest.raises(SourceError, match="v1 is no tag or commit"):
        release(tmp_path / "copy")
    clone.git("-C", tmp_path / "copy", "fetch", "--depth=1", "origin", "tag", "v1")
    diff = release(tmp_path / "copy")
    assert (diff.is_complete, "shallow" in diff.gap) == (False, True)


def test_a_partial_clone_fetches_nothing_and_says_what_it_lacks(clone, tmp_path):
    clone.git("config", "uploadpack.allowFilter", "true")
    clone.git("clone", "--bare", "--filter=blob:none", clone.folder.as_uri(), tmp_path / "copy")
    diff = release(tmp_path / "copy")
    assert (diff.commit_count, diff.is_complete) == (3, False)
    assert "shop/totals.py could not be read" in diff.gap


def test_versions_in_the_wrong_order_are_named_as_such(clone):
    with pytest.raises(SourceError, match="behind"):
        release(clone.folder, "v2", "v1")


def test_nothing_that_the_repository_configures_is_run(clone, tmp_path):
    (clone.folder / ".gitattributes").write_text("* diff=x filter=x\n")
    keys = ["diff.external", "diff.x.textconv", "diff.x.command", "core.fsmonitor", "core.pager"]
    for key in [*keys, "filter.x.clean", "filter.x.smudge", "gpg.program"]:
        clone.git("config", key, f"touch {tmp_path}/ran; false")
    texts = asyncio.run(GitRepository(repository=clone.folder).read_files("v2", ["no", "shop/totals.py"], ""))
    assert (release(clone.folder).commit_count, list(texts)) == (3, ["shop/totals.py"])
    assert not (tmp_path / "ran").exists()
