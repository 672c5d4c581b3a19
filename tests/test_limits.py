"""Input past a limit, or made to be slow, under a cap on memory and on CPU time that ends a runaway."""

import gzip
import json
import os
import resource
import subprocess

import pytest

from tests.support.cli import DIAGNOSE
from tests.support.folders import TIMES, at, write_folder

pytestmark = pytest.mark.slow

MEMORY = 2**30
CPU_SECONDS = 60


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def sources_with(folder, name, content):
    write_folder(folder, **({"metrics": None} if name.startswith("metrics") else {}))
    if isinstance(content, int):
        (folder / name).touch()
        os.truncate(folder / name, content)
    else:
        (folder / name).write_bytes(content)
    words = [DIAGNOSE, "incident", "checkout", "--from", folder, *TIMES, "--json"]
    done = subprocess.run(words, capture_output=True, cwd=folder, preexec_fn=cap)
    assert (done.returncode in (10, 11), done.stderr) == (True, b"")
    return json.loads(done.stdout)["sources"]


def bomb():
    return gzip.compress(b"{}\n" * 2**22) * 400


def words():
    """Too many to keep, and too unlike to merge."""
    messages = (f"{n:b}".replace("0", "a ").replace("1", "b, ") for n in range(15_000))
    return "".join(f"{at(1)} ERROR {message}\n" for message in messages).encode()


@pytest.mark.parametrize(
    ("name", "make", "role", "cause"),
    [
        ("logs/checkout.2.log", lambda: 300 * 2**20, "logs", "lines cut"),
        ("logs/checkout.2.log", words, "logs", "too many kinds of line"),
        ("logs/checkout.log.gz", bomb, "logs", "too much to read in time"),
        ("traces.jsonl.gz", bomb, "traces", "unpacks to over"),
        ("traces.jsonl", lambda: 300 * 2**20, "traces", "is over 64 MiB"),
        ("traces.jsonl", lambda: b"[" * 10**6, "traces", "not OTLP"),
        ("metrics.csv", lambda: 300 * 2**20, "metrics", "is over 256 MiB"),
        ("metrics.csv", lambda: b"time,service,requests,errors\n" + b"1,a,1,1\n" * 2**22, "metrics", "rows"),
        ("metrics.json", lambda: b'{"a":' * 10**6, "metrics", "nested too deeply"),
    ],
)
def test_input_past_a_limit_is_named(tmp_path, name, make, role, cause):
    assert cause in sources_with(tmp_path, name, make())[role]["cause"]


def test_no_pattern_is_slow_on_a_long_repetitive_line(tmp_path):
    pieces = [*"a0 .:=@-/\"'\\([{<_%,", "a.", "1.", "a=", "a:", "a b", "a@a.", "://", "1 ", "aA", "a-"]
    pieces += ["password", "password=", "token: ", "Bearer ", "eyJ", "at a(", "-----BEGIN ", '{"a":', "\x1b["]
    heads = ["", f"{at(1)} ERROR connection refused "]
    log = "".join(f"{head}{piece * (100_000 // len(piece))}!\n" for piece in pieces for head in heads)
    assert sources_with(tmp_path, "logs/checkout.2.log", log.encode())["logs"]["status"] == "complete"
