"""Runs each job in a process of its own.

A long analysis then blocks no request, its memory is returned, and it can be stopped when its time is up.
"""

import asyncio
import multiprocessing
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar, cast

from adapters.transport.threads import in_thread
from diagnose.errors import DiagnoseError
from diagnose.server.telemetry import configure_logging

T = TypeVar("T")

STOP_SECONDS = 2.0
"""How long a job has to stop the programs that it started, before it is killed."""

_CONTEXT = multiprocessing.get_context("forkserver")


class JobError(Exception):
    """A job gave no result. The message is fit for a user."""


def prepare_workers(modules: Sequence[str]) -> None:
    """Starts the process that workers are forked from, so that no job pays for importing these modules."""
    _CONTEXT.set_forkserver_preload(list(modules))
    first = _CONTEXT.Process()
    first.start()
    first.join()


async def in_worker(job: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Returns the job's result, or raises `JobError`. The job and its result must be picklable."""
    cancelled = threading.Event()
    try:
        return await in_thread(lambda: _supervise(job, time.monotonic() + seconds, cancelled))
    finally:
        cancelled.set()


def stop_workers() -> None:
    for process in multiprocessing.active_children():
        _stop(process)


def _supervise(job: Callable[[], Awaitable[T]], deadline: float, cancelled: threading.Event) -> T:

    try:
        receiver, sender = _CONTEXT.Pipe(duplex=False)
        process = _CONTEXT.Process(target=_work, args=(job, sender))
        with sender:
            process.start()
    except (OSError, EOFError) as error:
        raise JobError(
            "no process could be started for it; check the limits on processes and memory"
        ) from error
    try:
        while not receiver.poll(0.05):
            if cancelled.is_set() or time.monotonic() > deadline:
                raise JobError("it ran out of time; check the sources, or raise the timeout under [serve]")
        result = receiver.recv()
    except (OSError, EOFError) as error:
        raise JobError("its process ended early; check the limit on memory") from error
    finally:
        receiver.close()
        threading.Thread(target=_stop, args=(process,), daemon=True).start()  # The answer does not wait.
    if isinstance(result, JobError):
        raise result
    return cast(T, result)


def _stop(process: multiprocessing.process.BaseProcess) -> None:
    process.terminate()
    process.join(STOP_SECONDS)
    process.kill()
    process.join()


def _work(job: Callable[[], Awaitable[object]], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the server decides.
    configure_logging()
    with suppress(asyncio.CancelledError, BrokenPipeError):
        sender.send(asyncio.run(_result_of(job)))


async def _result_of(job: Callable[[], Awaitable[object]]) -> object:
    """Returns the result or a `JobError`. SIGTERM or the server's death cancels the job and its programs."""
    loop, task, server = asyncio.get_running_loop(), asyncio.current_task(), multiprocessing.parent_process()
    if task and server:
        loop.add_signal_handler(signal.SIGTERM, task.cancel)
        loop.add_reader(server.sentinel, lambda: loop.remove_reader(server.sentinel) and task.cancel())
    try:
        return await job()
    except DiagnoseError as error:
        return JobError(str(error))
    except Exception as error:  # noqa: BLE001 (its text may quote evidence that is not redacted)
        return JobError(f"unexpected {type(error).__name__}; please report this")
