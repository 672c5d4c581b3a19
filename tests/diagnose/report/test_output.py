import json
import re

import pytest

from diagnose.report.output import emit, emit_json, warn
from tests.support.cli import diagnose, incident
from tests.support.folders import log_text, write_folder

COMMANDS = [
    "##[error]boom",
    "x ###[group]",
    "##vso[task.complete result=Succeeded;]",
    "##teamcity[buildProblem description='x']",
    "::error::boom",
    "  ::Set-Output name=verdict::hold",
    "first\n::stop-commands::x",
]
ARMED = re.compile(r"##\w*\[|^\s*::\w", re.MULTILINE)


@pytest.mark.parametrize("text", COMMANDS)
def test_ci_commands_are_disarmed_on_both_streams(text, capsys):
    emit(text)
    warn(text)
    assert not ARMED.search("".join(capsys.readouterr()))


@pytest.mark.parametrize("text", COMMANDS)
def test_json_disarms_them_without_changing_the_value(text, capsys):
    emit_json({text: text})
    printed = capsys.readouterr().out
    assert (json.loads(printed), ARMED.search(printed)) == ({text: text}, None)


@pytest.mark.parametrize("text", ["## Heading [1]", "::1 refused", "[::1]:80", "std::vector::at Foo::Bar x"])
def test_text_that_only_resembles_a_command_is_unchanged(text, capsys):
    emit(text)
    assert capsys.readouterr().out == text + "\n"


def test_no_format_passes_on_a_command_from_a_log(tmp_path):
    folder = write_folder(tmp_path, log=log_text("::error::refused ##[error]boom ##vso[task.x]"))
    outputs = [incident(folder, "-v", "--format", name).out for name in ("text", "markdown", "json")]
    outputs.append(diagnose("logs", folder / "logs/checkout.log").out)
    assert [("boom" in one, ARMED.search(one)) for one in outputs] == [(True, None)] * 4
