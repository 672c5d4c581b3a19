import pytest

from tests.support.cli import diagnose
from tests.support.folders import TIMES, write_folder


@pytest.fixture
def here(tmp_path):
    write_folder(tmp_path)
    (tmp_path / "logs/checkout.log").rename(tmp_path / "checkout_output")
    return tmp_path


def assessed(here, *words):
    return diagnose("incident", "checkout", "--from", ".", *TIMES, "--json", *words, cwd=here).json


def test_a_file_of_any_name_gives_the_findings_of_the_folder(here):
    from_file = assessed(here, "--log", "{service}_output")
    assert from_file["sources"]["logs"]["status"] == "complete"
    assert from_file["log_findings"] == assessed(write_folder(here))["log_findings"] != []


def test_a_missing_file_is_named(here):
    assert assessed(here, "--log", "gone.log")["sources"]["logs"]["cause"].startswith(
        "gone.log is not a file"
    )


def test_untrusted_settings_cannot_name_a_file(here):
    (here / "diagnose.toml").write_text('[logs]\nbackend = "file"\npath = "checkout_output"')
    assert "diagnose trust" in assessed(here)["sources"]["logs"]["cause"]


def test_init_writes_the_path_relative_to_the_settings(here):
    (here / "etc").mkdir()
    diagnose("init", "--log", "checkout_output", "--config", "etc/diagnose.toml", cwd=here)
    assert assessed(here, "--config", "etc/diagnose.toml")["sources"]["logs"]["status"] == "complete"
