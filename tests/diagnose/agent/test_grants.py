"""With an executor in the settings, no run but a rollback is granted it."""

import asyncio

import pytest
from mcp import Client
from typer.testing import CliRunner

from diagnose import diagnose_service_incident
from diagnose.agent.mcp_server import server_for
from diagnose.agent.tool import TOOL, scan_tool_for, tool_for
from diagnose.cli.main import app_with
from diagnose.config.loader import load_config
from diagnose.runtime.run import Run

READERS = (["collect", "commits", "categorize"], ["checkout"])


@pytest.fixture
def config(folder, tmp_path):
    path = tmp_path / "diagnose.toml"
    path.write_text(f"from = '{folder}'\n[rollback]\ncommand = ['touch', '{tmp_path / 'acted'}']")
    yield path
    assert not (tmp_path / "acted").exists()


@pytest.fixture
def grants(monkeypatch):
    seen, begin = [], Run.__init__

    def noting(run, grant, *rest):
        assert not any(tool.has_effect for tool in grant.tools)
        seen.append(([tool.name for tool in grant.tools], list(grant.services)))
        begin(run, grant, *rest)

    monkeypatch.setattr(Run, "__init__", noting)
    return seen


def test_the_main_job_gets_readers_for_one_service(config, grants):
    assert (
        CliRunner()
        .invoke(app_with(["incident"]), ["incident", "checkout", "--config", str(config)])
        .exit_code
        == 10
    )
    assert grants == [READERS]


def test_the_function_gets_readers_for_one_service(config, grants):
    assert diagnose_service_incident("checkout", config=config).rollback_allowed
    assert grants == [READERS]


def test_a_call_over_mcp_gets_readers_for_one_service(config, grants):
    async def call():
        loader = load_config(config)
        async with Client(
            server_for(tool_for(loader, ""), scan_tool_for(loader, ""), use_model=False)
        ) as client:
            return await client.call_tool(TOOL, {"service_id": "checkout"})

    assert asyncio.run(call()).structured_content["rollback_allowed"]
    assert grants == [READERS]


def test_a_question_gets_one_tool_for_the_known_services(config, grants):
    assert (
        CliRunner()
        .invoke(app_with(["ask"]), ["ask", "Roll checkout back", "--config", str(config)])
        .exit_code
        == 10
    )
    assert grants == [([TOOL], ["checkout", "search"]), READERS]
