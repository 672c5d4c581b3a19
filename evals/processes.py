"""Starting real servers on loopback, for the lab and the tests."""

import functools
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx

SERVERS = Path(os.environ.get("DIAGNOSE_SERVERS", "/opt/diagnose-servers"))
"""Where `make servers` puts what Debian does not have: one folder for each server."""

# Loading them costs far more CPU than a probe does, and probes come ten times a second.
_authorities = functools.cache(httpx.create_ssl_context)


def find_program(name: str) -> Path | None:
    folders = [*map(str, sorted(SERVERS.glob("*/bin"))), os.environ.get("PATH", "")]
    found = next(filter(None, (shutil.which(name, path=folder) for folder in folders)), None)
    return Path(found) if found else None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def answers(url: str) -> bool:
    try:
        return httpx.get(url, timeout=2, verify=_authorities()).is_success
    except httpx.HTTPError:
        return False


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:.0f} s for {what}")
        time.sleep(0.1)


@contextmanager
def running(
    words: Sequence[object],
    log: Path,
    ready: Callable[[], bool],
    environment: Mapping[str, str] | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """A server that is ready on entry and gone on exit. It runs in the folder of its log."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            [str(word) for word in words],
            cwd=log.parent,
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        wait_until(lambda: process.poll() is not None or ready(), f"{words[0]} to start", seconds=300)
        if process.poll() is not None:
            raise RuntimeError(f"{words[0]} ended at start-up:\n{log.read_text(errors='replace')[-2000:]}")
        yield process
    finally:
        process.terminate()
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
