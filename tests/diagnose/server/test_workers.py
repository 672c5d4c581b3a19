import asyncio
import os
import time
from functools import partial
from types import SimpleNamespace

import pytest

from diagnose.server import workers
from diagnose.server.workers import JobError, in_worker
from evals.processes import wait_until
from tests.support.server import is_running, spin

pytestmark = pytest.mark.slow


def test_work_that_never_yields_is_killed_when_its_time_is_up(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "STOP_SECONDS", 0.1)

    async def run():
        job = asyncio.create_task(in_worker(partial(spin, tmp_path / "pid"), 600))
        await asyncio.to_thread(wait_until, (tmp_path / "pid").exists, "the job to start")
        monkeypatch.setattr(workers, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 600))
        await job

    with pytest.raises(JobError, match="ran out of time"):
        asyncio.run(run())
    wait_until(lambda: not is_running(int((tmp_path / "pid").read_text())), "the job to be killed", 30)


@pytest.mark.parametrize(
    ("job", "message"),
    [(partial(os._exit, 1), "ended early"), (partial(int, "secret"), "^unexpected ValueError;")],
)
def test_a_crash_is_an_error_that_quotes_nothing(job, message):
    with pytest.raises(JobError, match=message):
        asyncio.run(in_worker(job, 60))
