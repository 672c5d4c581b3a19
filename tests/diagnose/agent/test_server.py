import asyncio
import json
import os

import pytest
from mcp import Client, StdioServerParameters

from diagnose.agent.mcp_server import server_for
from diagnose.agent.tool import SCAN_TOOL, TOOL, scan_tool_for, tool_for
from diagnose.config.loader import load_config
from tests.support.cli import DIAGNOSE, diagnose
from tests.support.folders import at, log_text, write_folder


def call(server, tool=TOOL, **arguments):
    async def talk():
        async with Client(server) as client:
            return (await client.list_tools()).tools, await client.call_tool(tool, arguments)

    return asyncio.run(talk())


def in_process(folder, **options):
    loader = load_config(None, {"from": folder})
    return server_for(tool_for(loader, ""), scan_tool_for(loader, ""), use_model=False, **options)


def without_run_details(assessment):
    sources = {name: one | {"seconds": 0} for name, one in assessment["sources"].items()}
    return assessment | {"run_id": "", "sources": sources}


def test_a_client_on_stdio_gets_a_read_only_tool_and_the_assessment_of_the_cli(folder, home):
    words = ["mcp", "--from", str(folder), "--no-model"]
    server = StdioServerParameters(command=str(DIAGNOSE), args=words, env=dict(os.environ), cwd=home)
    [tool, _], result = call(server, service_id="checkout", start_time=at(0))
    assert (tool.name, tool.annotations.read_only_hint) == (TOOL, True)
    assert list(tool.input_schema["properties"]) == ["service_id", "start_time"]
    assert tool.input_schema["required"] == ["service_id"]
    assert tool.output_schema["title"] == "IncidentAssessment"
    by_cli = diagnose("incident", "checkout", "--from", folder, "--start-time", at(0), "--json").json
    assert without_run_details(result.structured_content) == without_run_details(by_cli)


@pytest.mark.parametrize("brief", [False, True])
def test_the_second_tool_scans_all_services(folder, brief):
    [_, tool], result = call(in_process(folder, brief=brief), SCAN_TOOL)
    assert (tool.name, tool.annotations.read_only_hint) == (SCAN_TOOL, True)
    assert list(tool.input_schema["properties"]) == ["start_time"]
    assert result.structured_content["assessment"]["recommended_action"] == "rollback"
    assert list(json.loads(result.content[0].text)["services"]) == ["checkout"]


def test_with_brief_the_structured_content_is_the_brief(folder):
    [tool, _], result = call(in_process(folder, brief=True), service_id="checkout")
    assert tool.output_schema["title"] == "Brief"
    assert result.structured_content == json.loads(result.content[0].text)
    assert result.structured_content["recommended_action"] == "rollback"


def test_the_text_stays_compact_however_much_is_logged(folder):
    messages = [f"{word} failed: {word * 900}" for word in ("disk", "queue", "cache", "mail", "token")]
    write_folder(folder, log="".join(map(log_text, messages)))
    _, result = call(in_process(folder), service_id="checkout")
    brief = json.loads(result.content[0].text)
    assert brief["recommended_action"] == "rollback"
    assert brief["evidence"].keys() <= result.structured_content["evidence"].keys()
    assert len(result.content[0].text) < 4000


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"service_id": "checkout", "start_time": "teatime"}, "It takes 20m"),
        ({"service_id": "checkout", "start_time": at(600)}, "after the end"),
        *(({"service_id": name}, "service_id") for name in ["", "--help", "../x", "/x", "http://x", "x; y"]),
    ],
)
def test_a_bad_argument_is_a_clear_tool_error(folder, arguments, says):
    _, result = call(in_process(folder), **arguments)
    assert result.is_error
    assert says in result.content[0].text


def test_without_a_source_it_does_not_start():
    done = diagnose("mcp")
    assert (done.status, done.out) == (2, "")
    assert "--prometheus URL" in done.err
