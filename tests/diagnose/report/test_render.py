import os
import pty
import subprocess
from pathlib import Path

import pytest

from diagnose.cli.options import Format
from tests.support.cli import DIAGNOSE, diagnose, incident
from tests.support.folders import (
    TIMES,
    at,
    deployments_csv,
    healthy_folder,
    log_text,
    metrics_csv,
    write_folder,
)

HOSTILE = "\x1b[2J\x9b\u202e[bold red]x[/] ``` <img src=x> [a](http://e.example) *b* | @all"


def hostile_folder(folder):
    return write_folder(
        folder,
        metrics=metrics_csv().replace("POST /pay", HOSTILE),
        deployments=deployments_csv().replace("v2", HOSTILE).replace("dep-2", HOSTILE),
        flags=f'time,flag,new\n{at(0)},"{HOSTILE}\r\n# x",on\n',
        log=log_text(f"{HOSTILE}\rfailed"),
    )


@pytest.mark.parametrize(
    ("make", "first"),
    [
        (write_folder, "ROLLBACK  checkout  v2 → v1"),
        (healthy_folder, "HOLD  checkout"),
        (hostile_folder, "ESCALATE"),
    ],
)
def test_the_screen_fits_80_by_24_with_the_verdict_first(tmp_path, make, first):
    lines = incident(make(tmp_path)).out.splitlines()
    assert lines[0].startswith(first)
    assert (max(map(len, lines)) <= 80, len(lines) < 24) == (True, True)
    assert "MISSING   not set up: traces, runbooks" in lines


def test_the_screen_has_the_numbers_to_check_by_hand(tmp_path):
    out = incident(write_folder(tmp_path)).out
    assert "15.0× the baseline since 10:00 UTC" in out
    assert "POST /pay: 0.33% → 5.0% (900 of 18,000)" in out
    assert "QueuePool limit of size 5" in out


@pytest.mark.parametrize("words", [[], ["-v"], *(["--format", one] for one in Format if one != "text")])
def test_control_codes_never_come_out(tmp_path, words):
    out = incident(hostile_folder(tmp_path), *words).out
    assert out.replace("\n", "").isprintable()
    assert "bold red" in out


def test_markup_stays_text_on_the_screen(tmp_path):
    assert "[bold red]x[/]" in incident(hostile_folder(tmp_path)).out


@pytest.mark.parametrize(
    "env", [{"PYTHONIOENCODING": "ascii"}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}]
)
def test_an_ascii_locale_gets_ascii(tmp_path, env):
    done = incident(write_folder(tmp_path, log=log_text("échec → failed")), env=env)
    assert (done.status, done.out.isascii(), "v2 > v1" in done.out) == (10, True, True)


def test_a_narrow_terminal_still_gets_the_verdict(tmp_path):
    lines = incident(write_folder(tmp_path), env={"COLUMNS": "30"}).out.splitlines()
    assert lines[0].startswith("ROLLBACK")
    assert [line for line in lines if len(line) > 30] == ["next      roll checkout back to v1"]


@pytest.mark.parametrize(
    ("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_a_terminal_gets_progress_and_only_the_colour_that_it_wants(tmp_path, env, coloured):
    ours, theirs = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    words = [DIAGNOSE, "incident", "checkout", "--from", write_folder(tmp_path)]
    with subprocess.Popen(words, stdout=theirs, stderr=theirs, env=plain | {"TERM": "xterm"} | env):
        seen = b""
        while b"QueuePool" not in seen:
            seen += os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert (b"reading  metrics" in seen, b"31m" in seen) == (True, coloured)


@pytest.mark.parametrize("words", [[], ["--json"]])
def test_a_closed_pipe_keeps_the_exit_status(tmp_path, words):
    reading, writing = os.pipe()
    os.close(reading)
    command = [DIAGNOSE, "incident", "checkout", "--from", write_folder(tmp_path), *TIMES, *words]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (10, b"")


def test_a_full_disk_behind_the_output_is_one_line_and_a_failure():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([DIAGNOSE, "demo"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "diagnose: cannot write the result: No space left on device\n",
    )


def test_the_shell_completes_commands():
    env = {"_DIAGNOSE_COMPLETE": "complete_bash", "COMP_WORDS": "diagnose repl", "COMP_CWORD": "1"}
    assert diagnose(env=env).out.split() == ["replay"]


def test_one_log_is_grouped_with_the_first_line_of_each_event():
    log = "INFO served 1\nERROR pool exhausted\n  at Db.get(Db.java:1)\nINFO served 2\n"
    groups = diagnose("logs", "-", "--json", stdin=log).json["groups"]
    assert [(group["count"], group["lines"]) for group in groups] == [(1, [2]), (2, [1, 4])]
    assert "line 2: pool exhausted" in diagnose("logs", "-", stdin=log).out


@pytest.mark.parametrize(
    ("output", "start"), [("html", "<!doctype html>"), ("slack", '{\n  "text": "ROLLBACK')]
)
def test_stored_runs_have_every_format(tmp_path, output, start):
    incident(write_folder(tmp_path))
    for command in (["replay", "latest"], ["history", "show", "latest"]):
        out = diagnose(*command, "--format", output).out
        assert out.startswith(start)
        assert out.rstrip().endswith(("</html>", "}"))


@pytest.mark.parametrize("output", Format)
def test_a_format_1_run_is_shown_with_its_chart(output):
    runs = Path(__file__).parent.parent / "store/format-1-home/runs"
    done = diagnose("history", "show", runs / "0daeacec.json.gz", "--format", output)
    chart = {"html": "<rect", "json": '"rates"', "slack": "\\u2581"}.get(output, "▁")
    assert (done.status, chart in done.out) == (0, True)
