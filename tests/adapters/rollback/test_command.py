import asyncio
import json
import sys

import pytest
from pydantic import ValidationError

from adapters.rollback.command import CommandRollback
from adapters.rollback.executor import ExecutionError, NotAuthorizedError, Rollback, system_user
from rules.domain.changes import Deployment

RECORD = [sys.executable, "-c", "import sys, json; print(json.dumps(sys.argv[1:]), file=open('calls', 'a'))"]


def deployment(version):
    return Deployment("d", "checkout", version, 0, revision="41")


def executor(folder, **settings):
    return CommandRollback.model_validate(settings, context={"folder": folder})


def back_to(version):
    return Rollback("checkout", deployment("v2"), deployment(version), "key-1")


def execute(rollback, version="v1"):
    asyncio.run(rollback.execute(back_to(version)))


def calls(folder):
    return [json.loads(line) for line in (folder / "calls").read_text().splitlines()]


def test_it_runs_beside_the_settings_with_placeholders_filled_and_no_shell(tmp_path):
    words = ["{service}", "--to={version}", "{revision}", "{key}", "$HOME; two words"]
    execute(executor(tmp_path, command=[*RECORD, *words]), "1.2+config.0a1b2c")
    assert calls(tmp_path) == [["checkout", "--to=1.2+config.0a1b2c", "41", "key-1", "$HOME; two words"]]


def test_a_dry_run_shows_the_command_and_needs_the_program(tmp_path):
    rollback = executor(tmp_path, command=["./deploy", "{service}", "back to {version}", "{key}"])
    with pytest.raises(ExecutionError, match=r"cannot run \./deploy"):
        asyncio.run(rollback.dry_run(back_to("v1")))
    (tmp_path / "deploy").touch(0o755)
    assert asyncio.run(rollback.dry_run(back_to("v1"))) == "./deploy checkout 'back to v1' key-1"


@pytest.mark.parametrize(
    "version", ["--force", "-v", "", "v1 v2", "v1;true", "$(true)", "{key}", "v1\n", "a/../b"]
)
def test_an_outside_version_cannot_become_an_option_or_a_second_word(tmp_path, version):
    rollback = executor(tmp_path, command=[*RECORD, "{version}"])
    with pytest.raises(ExecutionError, match="not safe"):
        asyncio.run(rollback.dry_run(back_to(version)))
    with pytest.raises(ExecutionError, match="not safe"):
        execute(rollback, version)
    assert not (tmp_path / "calls").exists()


@pytest.mark.parametrize("command", [[], "deploy v1", ["{version}"], ["deploy", "{verison}"]])
def test_a_command_that_cannot_be_right_is_a_settings_error(tmp_path, command):
    with pytest.raises(ValidationError):
        executor(tmp_path, command=command)


def test_a_failure_is_reported_and_not_retried(tmp_path):
    failing = [*RECORD[:2], RECORD[2] + "; sys.exit('no such release')"]
    with pytest.raises(ExecutionError, match="status 1: no such release"):
        execute(executor(tmp_path, command=failing))
    assert calls(tmp_path) == [[]]


def test_a_command_that_hangs_is_stopped_and_a_missing_one_is_named(tmp_path):
    with pytest.raises(ExecutionError, match="may have acted in part"):
        execute(executor(tmp_path, command=["sleep", "600"], timeout="50ms"))
    with pytest.raises(ExecutionError, match=r"cannot run \./deploy"):
        execute(executor(tmp_path, command=["./deploy"]))


def test_only_allowed_users_may_whatever_the_environment_says(tmp_path, monkeypatch):
    def authorize(**settings):
        return asyncio.run(executor(tmp_path, command=["true"], **settings).authorize("checkout"))

    user = system_user()
    monkeypatch.setenv("USER", "release-bot")
    monkeypatch.setenv("LOGNAME", "release-bot")
    assert authorize() == authorize(allowed_users=[user]) == user
    for allowed in (["release-bot"], []):
        with pytest.raises(NotAuthorizedError, match=user):
            authorize(allowed_users=allowed)


@pytest.mark.parametrize(
    ("check", "answer"),
    [
        ([], None),
        (["test", "{version}", "=", "v1"], True),
        (["test", "{version}", "=", "v2"], False),
        (["sh", "-c", "exit 2"], None),
        (["./missing"], None),
    ],
)
def test_only_a_check_can_tell_what_happened(tmp_path, check, answer):
    rollback = executor(tmp_path, command=["true"], check=check)
    assert asyncio.run(rollback.happened(back_to("v1"))) is answer
