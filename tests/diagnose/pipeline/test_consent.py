"""Log text reaches a model only when the user asks for that."""

import threading

import pytest
from typer.testing import CliRunner

from diagnose import SettingsError, diagnose_service_incident
from diagnose.cli.main import app_with
from prompts.client import call
from tests.support.fake_anthropic import fake_anthropic
from tests.support.fake_http import Response, serve
from tests.support.folders import write_folder

ON, OFF = "[model]\nenabled = true", "[model]\nenabled = false"


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A key in the environment, and evidence in the working folder."""
    monkeypatch.chdir(write_folder(tmp_path))
    with fake_anthropic() as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server


def run(*words, variable=None):
    return CliRunner().invoke(
        app_with([words[0]]), words, env={"DIAGNOSE_USE_MODEL": variable}, catch_exceptions=False
    )


def incident(*words, **how):
    return run("incident", "checkout", "--from", ".", *words, **how)


def logs(*words, **how):
    return run("logs", "logs/checkout.log", *words, **how)


@pytest.fixture(params=[incident, logs])
def command(request):
    return request.param


@pytest.mark.parametrize(
    ("options", "variable", "settings", "requests"),
    [
        ([], None, "", 0),
        (["--use-model"], None, "", 1),
        ([], "1", "", 1),
        ([], None, ON, 1),
        ([], "0", ON, 0),
        (["--use-model"], "0", OFF, 1),
        (["--use-model", "--no-model"], "1", ON, 0),
    ],
)
def test_only_consent_sends_a_request(server, tmp_path, command, options, variable, settings, requests):
    (tmp_path / "mine.toml").write_text(settings)
    command("--config", "mine.toml", *options, variable=variable)
    assert len(server.requests) == requests


def test_a_file_that_is_merely_in_the_folder_gives_consent_only_once_trusted(server, tmp_path, command):
    (tmp_path / "diagnose.toml").write_text(ON)
    assert "diagnose trust" in command().stderr
    assert not server.requests
    run("trust")
    command()
    assert len(server.requests) == 1


def test_a_key_without_consent_gives_one_line_on_the_screen(server, tmp_path, command):
    assert command().stdout.count("--use-model") == 1
    (tmp_path / "off.toml").write_text(OFF)
    for options in (["--json"], ["--no-model"], ["--config", "off.toml"]):
        assert "--use-model" not in command(*options).output


def test_consent_without_a_key_is_reported_and_the_rules_answer(server, monkeypatch, command):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    done = command("--use-model", "--json")
    assert "ANTHROPIC_API_KEY is not set" in done.stderr
    assert ('"origin": "rules"' in done.stdout, server.requests) == (True, [])


def test_a_variable_that_is_neither_on_nor_off_is_a_settings_error(server):
    with pytest.raises(SettingsError, match="1 or 0"):
        incident(variable="maybe")


def test_eval_needs_consent_too(server, tmp_path):
    (tmp_path / "one.jsonl").write_text('{"text": "deadlock detected", "category": "database"}')
    run("eval", "--categories", "one.jsonl")
    assert not server.requests
    run("eval", "--categories", "one.jsonl", "--use-model")
    assert len(server.requests) == 1


def test_the_python_function_needs_consent_too(server):
    assert diagnose_service_incident("checkout", evidence=".").model_calls == ()
    assert diagnose_service_incident("checkout", evidence=".", use_model=True).model_calls
    assert len(server.requests) == 1


def test_the_sdk_starts_loading_before_the_sources_have_answered(server, monkeypatch):
    loading, overlapped = threading.Event(), []
    monkeypatch.setattr(call, "load_sdk", loading.set)

    def slow_source(request):
        overlapped.append(loading.wait(10))
        return Response(status=403)

    with serve(slow_source) as source:
        incident("--use-model", "--jaeger", source.url)
    assert overlapped[0]
