"""The example plug-in of the docs, built and installed as a package."""

import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from adapters.registry import BUILT_IN
from tests.support.cli import diagnose, incident
from tests.support.fake_http import serve
from tests.support.folders import at, write_folder

EXAMPLE = Path(__file__).parents[2] / "docs/examples/plugin"
EVENTS = {"events": [{"at": at(0), "flag": "fast-pay", "value": "on"}], "more": False}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, EXAMPLE], check=True
    )
    return {"PYTHONPATH": str(site)}


def test_a_plugin_works_from_the_settings_and_from_its_option(installed, tmp_path):
    with serve(lambda _: EVENTS) as server:
        (path := tmp_path / "own.toml").write_text(f'[flags]\nbackend = "switchboard"\nurl = "{server.url}"')
        for words in (["--config", path], ["--switchboard", server.url]):
            done = incident(write_folder(tmp_path), "--json", *words, env=installed)
            assert (done.status, done.json["related_flags"]) == (11, ["fast-pay"])


def test_help_and_init_know_a_plugin(installed, tmp_path):
    assert "--switchboard URL" in diagnose("doctor", "--help", env=installed).out
    assert diagnose("init", "--switchboard", "http://127.0.0.1:1", cwd=tmp_path, env=installed).status == 0
    text = (tmp_path / "diagnose.toml").read_text()
    assert '# timeout = "30s"' in text
    assert "SWITCHBOARD_TOKEN" in text


@pytest.mark.parametrize("target", ["no_such_module:BACKEND", "os:sep"])
def test_a_broken_plugin_is_named_but_only_by_a_run_that_needs_plugins(tmp_path, target):
    (info := tmp_path / "site/broken-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[diagnose.backends]\nbroken = {target}\n")
    (tmp_path / "own.toml").write_text('flags.backend = "broken"')
    env = {"PYTHONPATH": str(info.parent)}
    assert incident(write_folder(tmp_path), "--json", env=env).status == 10
    done = incident(tmp_path, "--config", tmp_path / "own.toml", env=env)
    assert (done.status, target in done.err) == (2, True)


@pytest.mark.parametrize("backend", BUILT_IN, ids=lambda backend: f"{backend.section}.{backend.name}")
def test_every_option_and_hint_names_a_setting_of_its_backend(backend):
    named = {option.key for option in backend.options} | {hint.split()[0] for hint in backend.hints}
    assert named <= resolve_name(backend.settings_class).model_fields.keys()
