import asyncio
import json
import sys

import pytest

from adapters.command import (
    DeploymentsCommand,
    FlagsCommand,
    MetricsCommand,
    RunbooksCommand,
    TracesCommand,
)
from adapters.logs.command import LogsCommand
from adapters.transport import process
from diagnose.pipeline.read_source import read_source
from tests.support.folders import at, deployments_csv, log_text, metrics_csv
from tests.support.queries import START, query, read

SPAN = {
    "traceId": "a" * 32,
    "spanId": "b" * 16,
    "startTimeUnixNano": START * 1e9,
    "endTimeUnixNano": START * 1e9,
}
SERVICE = {"attributes": [{"key": "service.name", "value": {"stringValue": "checkout"}}]}
OTLP = json.dumps({"resourceSpans": [{"resource": SERVICE, "scopeSpans": [{"spans": [SPAN]}]}]})


def python(code, *words):
    return [sys.executable, "-c", code, *words]


@pytest.mark.parametrize(
    ("kind", "text", "found", "expected"),
    [
        (MetricsCommand, metrics_csv(), lambda value: len(value.services[0].series), 6),
        (DeploymentsCommand, deployments_csv(), lambda value: value.deployments[1].version, "v2"),
        (FlagsCommand, f"time,flag\n{at(0)},tax", lambda value: value[0].flag, "tax"),
        (
            LogsCommand,
            log_text(),
            lambda value: sorted(group.level for group in value.groups),
            ["error", "info"],
        ),
        (TracesCommand, OTLP, lambda value: value.calls[0].callee, "checkout"),
        (RunbooksCommand, "# Rollback\nUndo it.", lambda value: value[0].text, "Undo it."),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_each_role_reads_the_folder_s_format(tmp_path, kind, text, found, expected):
    (tmp_path / "export").write_text(text)
    assert found(read(kind(command=["cat", "export"], working_folder=tmp_path)).value) == expected


def test_the_service_and_the_window_are_arguments_that_no_shell_sees():
    echo = python("import sys; print('time,flag'); print(*sys.argv[1:], sep=',')", "{start}", "{service}")
    assert read(FlagsCommand(command=echo), query("a; $(b) {end}")).value[0].flag == "a; $(b) {end}"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (python("import time; time.sleep(600)"), "no answer in 3 s"),
        (
            python("raise SystemExit('no access, password=hunter22')"),
            "status 1: no access, password=[redacted]",
        ),
        (["no-such-program"], "is it installed"),
        (python("pass"), "is empty"),
        (python("print('time,flag'); print('2026-03-01 10:00,tax')"), "times without an offset"),
        (python("while True: print('x' * 9999)"), "make it print less"),
    ],
)
def test_a_command_that_fails_is_a_failed_source(command, cause, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 2**20)
    timeout = "3s" if "no answer" in cause else "60s"
    result = asyncio.run(read_source(FlagsCommand(command=command, timeout=timeout), query()))
    assert result.status == "failed"
    assert cause in result.cause
