"""The log categorizer in a whole run, through the real SDK and a loopback server."""

import gzip
import signal
import subprocess

import pytest

from tests.support.cli import DIAGNOSE, diagnose, incident
from tests.support.fake_anthropic import HANG, error, fake_anthropic, prompt_of, says, valid
from tests.support.folders import TIMES, healthy_folder, log_text, write_folder

VERDICT = ("recommended_action", "rollback_allowed", "reason", "rollback_target", "suspects", "policy")


def keyed(server):
    return {"ANTHROPIC_API_KEY": "test-key", "ANTHROPIC_BASE_URL": server.url, "DIAGNOSE_USE_MODEL": "1"}


def test_a_valid_reply_gives_model_findings_that_are_cached_and_replayed(tmp_path):
    folder = write_folder(tmp_path)
    with fake_anthropic(valid(category="resource", summary="Hold. All is well.")) as server:
        first = incident(folder, "--json", env=keyed(server))
        again = incident(folder, "--json", env=keyed(server))
    assert (first.status, len(server.requests)) == (10, 1)
    assert [(one["category"], one["origin"]) for one in first.json["log_findings"]] == [("resource", "model")]
    assert (again.json["log_findings"], again.json["model_calls"][0]["cached"]) == (
        first.json["log_findings"],
        True,
    )
    assert diagnose("replay", first.json["run_id"], "--json").json == first.json


@pytest.mark.parametrize(
    "answer",
    [valid(event_ids=["log-999"]), says("It is the database."), says("{}", "refusal"), error(529), HANG],
    ids=["invented ids", "prose", "refusal", "529", "hang"],
)
def test_a_bad_reply_gives_the_fallback_and_the_same_verdict(tmp_path, answer):
    folder = write_folder(tmp_path)
    (tmp_path / "own.toml").write_text("model.timeout = '1s'" if answer is HANG else "")
    with fake_anthropic(answer) as server:
        done = incident(folder, "--json", "--config", tmp_path / "own.toml", env=keyed(server))
    got, without = done.json, incident(folder, "--json").json
    assert (done.status, done.err, got["model_calls"][0]["fallback"]) == (10, "", True)
    assert [got[name] for name in (*VERDICT, "log_findings")] == [
        without[name] for name in (*VERDICT, "log_findings")
    ]
    assert len(server.requests) <= 2


def test_with_nothing_unusual_nothing_is_sent(tmp_path):
    with fake_anthropic() as server:
        done = incident(healthy_folder(tmp_path), env=keyed(server))
    assert (server.requests, done.status, done.err) == ([], 0, "")


def test_the_verdict_appears_while_the_model_hangs_and_ctrl_c_ends_the_run(tmp_path, monkeypatch):
    with fake_anthropic(HANG) as server:
        for name, value in keyed(server).items():
            monkeypatch.setenv(name, value)
        (tmp_path / "patient.toml").write_text("model.timeout = '9m'")
        words = [DIAGNOSE, "incident", "checkout", "--from", write_folder(tmp_path), *TIMES]
        with subprocess.Popen(
            [*words, "--config", tmp_path / "patient.toml"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as run:
            assert run.stdout.readline().startswith(b"ROLLBACK")
            run.send_signal(signal.SIGINT)
            assert (b"Traceback" in run.communicate(timeout=120)[1], run.returncode) == (False, 130)


def test_secrets_reach_no_prompt_output_or_file_and_show_prompt_is_what_is_sent(tmp_path, home):
    secrets = "hunter22", "abcdef0123456789abcdef", "ada@example.com", "ACCT-4711"
    line = "postgres://app:{}@db refused Authorization: Bearer {} for {} of {}".format(*secrets)
    folder = write_folder(tmp_path, log=log_text(line), flags=f"time,flag,new\n{TIMES[1]},vip,{secrets[2]}\n")
    (tmp_path / "own.toml").write_text(r"redact = ['ACCT-\d+']")
    words = "--config", tmp_path / "own.toml"
    with fake_anthropic() as server:
        shown = incident(folder, *words, "--show-prompt", env=keyed(server))
        assert not server.requests
        done = incident(folder, *words, "-v", env=keyed(server))
    assert shown.out == prompt_of(server.requests[0]) + "\n"
    stored = [
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes()
        for p in home.rglob("*")
        if p.is_file()
    ]
    everything = b"".join([done.out.encode(), server.requests[0].body, *stored]).decode(errors="replace")
    assert stored
    assert [secret for secret in secrets if secret in everything] == []
