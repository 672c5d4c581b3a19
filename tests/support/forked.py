"""Runs the CLI in a process forked from one that has already done the slow imports.

Importing takes most of a short run's time, and several seconds with the model's SDK.
"""

import multiprocessing
import os
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.support.preload"])


def run_forked(words, environment, cwd, stdin, timeout):
    """The exit status, standard output and standard error of `diagnose WORDS`."""
    with TemporaryDirectory() as name:
        streams = [Path(name, stream) for stream in ("stdin", "stdout", "stderr")]
        streams[0].write_text(stdin, encoding="utf-8")
        process = _PROCESSES.Process(target=_main, args=(words, environment, Path(cwd).absolute(), streams))
        with chdir(Path(__file__).parents[2]):  # Where the first start finds the module to preload.
            process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise TimeoutError(f"diagnose {' '.join(words)} did not end in {timeout} s")
        return process.exitcode, *(path.read_text(encoding="utf-8") for path in streams[1:])


def _main(words, environment, cwd, streams):
    from diagnose.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(cwd)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115 (it lives as long as the process)
    sys.argv = ["diagnose", *words]
    sys.modules["__main__"].__package__ = None  # Or usage lines would say `python -m pytest`.
    sys.exit(main())
